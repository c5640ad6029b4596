// Lays out the report of `berth top`. `?` is a figure that is not known, and `-` one that does not apply.
import { GIB } from '../../libs/model/index.js';
import { type Cell, decimal, listing, percent, shortened, since } from '../layout.js';
import type { ForeignRow, GpuRow, HolderRow, Report, Totals } from '../top/report.js';

/** Without `lines` the text is as long as its rows need, and without `columns` it is fitted as any table is. */
export interface Room {
  /** Each table has at most this many rows. */
  rows: number;
  lines?: number;
  columns?: number;
}

interface Table<Row> {
  title: string;
  columns: Record<string, (row: Row) => Cell>;
  /** A narrow window loses these columns, in this order. */
  spare: string[];
}

interface Section {
  count: number;
  render: (rows: number) => string[];
}

const UNKNOWN = '?';
const NAME_CHARS = 24;
/** Besides its rows, a table has an empty line, a title and headings. */
const TABLE_LINES = 3;

const figure = (value: number | undefined, digits: number): string =>
  value === undefined ? UNKNOWN : decimal(value, digits);
const gib = (bytes: number | undefined): string => figure(bytes && bytes / GIB, 1);
const name = (text: string | undefined): string => shortened(text ?? UNKNOWN, NAME_CHARS);

/** Gives `3.2/8`, or nothing for a resource that is neither booked nor measured. */
function usedOfBooked(used: number | undefined, booked: number | undefined, unit = 1): Cell {
  if (used === undefined && booked === undefined) return undefined;
  return `${figure(used && used / unit, 1)}/${booked === undefined ? '-' : decimal(booked / unit, 1)}`;
}

const ifBooked = ({ waste }: HolderRow | GpuRow, cell: Cell): Cell => (waste.booked > 0 ? cell : undefined);
const wasted = (row: HolderRow | GpuRow): Cell => ifBooked(row, figure(row.waste.wasted, 2));
const vram = ({ use, booked }: HolderRow | GpuRow): string => `${gib(use.vram)}/${gib(booked.vram)}`;
const utilization = ({ use }: HolderRow | GpuRow): string => percent(use.gpuUtilization) ?? UNKNOWN;

const WHO: Table<HolderRow>['columns'] = {
  ID: ({ id }) => id,
  NAME: (row) => name(row.name),
  PRINCIPAL: ({ principal }) => name(principal),
  ENVIRONMENT: ({ environment }) => name(environment),
  WHERE: ({ where }) => name(where),
};

const HOLDERS: Table<HolderRow> = {
  title: 'Holders',
  columns: {
    ...WHO,
    GPUS: (row) => ifBooked(row, decimal(row.waste.booked, 2)),
    WASTED: wasted,
    UTIL: (row) => ifBooked(row, utilization(row)),
    VRAM: (row) => ifBooked(row, vram(row)),
    IDLE: (row) => ifBooked(row, row.use.gpuUtilization === undefined ? UNKNOWN : since(row.use.idleSince)),
    CPU: ({ use, booked }) => usedOfBooked(use.cpu, booked.cpu),
    RAM: ({ use, booked }) => usedOfBooked(use.ram, booked.ram, GIB),
  },
  spare: ['ENVIRONMENT', 'RAM', 'CPU', 'WHERE', 'GPUS', 'PRINCIPAL', 'NAME'],
};

const GPUS: Table<GpuRow> = {
  title: 'GPUs',
  columns: {
    NODE: ({ node }) => name(node),
    GPU: ({ id, state }) => (state === 'ok' ? id : `${id} (${state})`),
    MODEL: ({ model }) => name(model),
    BOOKED: ({ waste }) => percent(waste.booked),
    WASTED: wasted,
    UTIL: utilization,
    VRAM: vram,
    FOREIGN: ({ foreign }) => gib(foreign),
    MEMORY: ({ memory }) => gib(memory),
    HOLDERS: ({ holders }) => (holders.length > 1 ? `${holders[0]} and others` : holders[0]),
  },
  spare: ['MODEL', 'HOLDERS', 'MEMORY', 'FOREIGN'],
};

const OVERUSING: Table<HolderRow> = {
  title: 'Slices over their VRAM',
  columns: { ...WHO, VRAM: vram, 'OVER BY': ({ overBy }) => figure(overBy && overBy / GIB, 2) },
  spare: ['ENVIRONMENT', 'WHERE', 'PRINCIPAL', 'NAME'],
};

const FOREIGN: Table<ForeignRow> = {
  title: 'Foreign processes',
  columns: {
    NODE: ({ node }) => name(node),
    GPU: ({ gpu }) => gpu,
    PID: ({ pid }) => pid,
    USER: ({ user }) => name(user),
    PROGRAM: ({ program }) => name(program),
    VRAM: (row) => gib(row.vram),
  },
  spare: ['GPU'],
};

function sectionOf<Row>(table: Table<Row>, all: Row[], { columns }: Room): Section {
  const fitting = { spare: table.spare, width: columns };
  const render = (rows: number): string[] => {
    const title = rows < all.length ? `${table.title}, the first ${rows} of ${all.length}:` : `${table.title}:`;
    return rows === 0 ? [] : ['', title, ...listing(all.slice(0, rows), table.columns, fitting).split('\n')];
  };
  return { count: all.length, render };
}

/** Deals out the lines a row at a time, so that a short table leaves the rest of its share to the others. */
function shareLines(wanted: number[], lines: number): number[] {
  const given = wanted.map(() => 0);
  let left = lines;
  for (let round = 0; round < Math.max(...wanted) && left > 0; round++) {
    const cost = round === 0 ? TABLE_LINES + 1 : 1;
    for (const [index, rows] of wanted.entries()) {
      if (given[index] !== round || rows <= round || left < cost) continue;
      given[index] = round + 1;
      left -= cost;
    }
  }
  return given;
}

function summary({ gpus, holders, idle, overusing, unknown, foreignProcesses, vram, waste }: Totals): string[] {
  const wastedGpus = waste.booked > 0 ? figure(waste.wasted, 2) : '0';
  return [
    `GPUs:     ${gpus} in view, ${decimal(waste.booked, 2)} booked, ${wastedGpus} wasted`,
    `VRAM:     ${gib(vram.booked)} GiB booked, ${gib(vram.used)} used, ${gib(vram.foreign)} foreign` +
      (foreignProcesses > 0 ? ` (${foreignProcesses} ${foreignProcesses === 1 ? 'process' : 'processes'})` : ''),
    `Holders:  ${holders}, of which ${idle} idle, ${overusing} over their VRAM, ${unknown} of unknown GPU use`,
    'Figures are used/booked, in GiB and cores. WASTED counts GPUs. ? is not known.',
  ];
}

export function renderTop(report: Report, room: Room): string {
  const head = summary(report.totals);
  const sections = [
    sectionOf(HOLDERS, report.holders, room),
    sectionOf(GPUS, report.gpus, room),
    sectionOf(OVERUSING, report.overusing, room),
    sectionOf(FOREIGN, report.foreignProcesses, room),
  ];
  const wanted = sections.map(({ count }) => Math.min(count, room.rows));
  const given = shareLines(wanted, (room.lines ?? Infinity) - head.length);
  return [...head, ...sections.flatMap(({ render }, index) => render(given[index]!))].join('\n');
}

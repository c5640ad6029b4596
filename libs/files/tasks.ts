import {
  field,
  type FieldPath,
  InvalidField,
  MILLI,
  parseDurationMs,
  parseTimeMs,
  type Request,
  type RequestDocument,
  requestDocument,
} from '../model/index.js';
import { FILE_LIMITS } from './limits.js';
import { validateRow } from './row.js';
import { readSource, type Source } from './source.js';
import { type Columns, findHeader, parseTable, type Row } from './table.js';

export interface Task {
  request: Request;
  document: RequestDocument;
  /** The time counts from the start of the table, which is the earliest date where `submit` holds dates. */
  submitMs?: number;
  /** A task with a start is a booking. In a simulation the time counts as `submitMs` does. */
  startMs?: number;
  /** A simulation runs the task for this long, which may be 0. Only the column `duration` also limits the request. */
  durationMs?: number;
  line: number;
}

const COLUMNS: Columns = {
  name: { kind: 'text', also: ['task', 'job'] },
  cpu: { kind: 'amount', also: ['cpus', 'cores'] },
  ram: { kind: 'amount', also: ['memory'] },
  disk: { kind: 'amount' },
  gpu: { kind: 'amount', also: ['gpus', 'num_gpu'] },
  vram: { kind: 'amount', also: ['gpu_memory'] },
  gpu_model: { kind: 'text', also: ['gpu_spec', 'gpu_models'] },
  environment: { kind: 'text', also: ['env'] },
  submit: { kind: 'amount' },
  start: { kind: 'amount' },
  duration: { kind: 'amount' },
  // The Alibaba trace.
  cpu_milli: { kind: 'whole', gives: 'cpu', unit: 'm' },
  memory_mib: { kind: 'whole', gives: 'ram', unit: 'MiB' },
  gpu_milli: { kind: 'whole' },
  creation_time: { kind: 'whole', gives: 'submit' },
  deletion_time: { kind: 'whole' },
  scheduled_time: { kind: 'ignored' },
  qos: { kind: 'ignored' },
  pod_phase: { kind: 'ignored' },
};

const isDate = (text: string): boolean => /^\d{4}-\d\d-\d\d/.test(text);
const amount = field.decimal;
const thousandths = field.count(MILLI);
const span = field.duration;
const moment = field.parsed((value) => (isDate(`${value}`) ? parseTimeMs(`${value}`, 0) : parseDurationMs(value)));

/** Reads a table of tasks. */
export function readTasks(file: string): Task[] {
  return parseTasks(readSource(file, FILE_LIMITS.tableBytes));
}

export const hasTaskHeader = (source: Source): boolean => findHeader(source, COLUMNS) !== undefined;

export function parseTasks(source: Source): Task[] {
  let dated: boolean | undefined;
  const tasks = parseTable(source, COLUMNS, (row) => {
    for (const column of ['submit', 'start']) {
      const cell = row.cells[column];
      if (cell === undefined || isDate(cell) === (dated ??= isDate(cell))) continue;
      throw new InvalidField([row.heading(column)], 'mixes dates with times from the start; use one of the two');
    }
    return readTask(row);
  });
  if (!dated) return tasks;
  const firstMs = tasks.reduce((least, task) => Math.min(least, task.submitMs ?? task.startMs ?? Infinity), Infinity);
  const fromFirst = (timeMs?: number): number | undefined => (timeMs === undefined ? undefined : timeMs - firstMs);
  return tasks.map((task) => ({ ...task, submitMs: fromFirst(task.submitMs), startMs: fromFirst(task.startMs) }));
}

function readTask(row: Row): Task {
  const { name, environment, cpu, ram, disk, start } = row.cells;
  const time = (column: string, schema = span): number | undefined =>
    row.cells[column] === undefined ? undefined : validateRow(row, schema, row.cells[column], () => column);
  const submitMs = time('submit', moment);
  const startMs = time('start', moment);
  const limitMs = time('duration');
  const deletionMs = time('deletion_time');
  const durationMs = limitMs ?? (deletionMs === undefined ? undefined : deletionMs - (submitMs ?? 0));
  if ((durationMs ?? 0) < 0) throw new InvalidField(['deletion_time'], `is before ${row.heading('submit')}`);
  const gpu = readGpu(row);
  const document: RequestDocument = {
    ...(name && { name }),
    ...(environment && { environment }),
    resources: { ...(cpu && { cpu }), ...(ram && { ram }), ...(disk && { disk }) },
    ...(gpu && { gpu }),
    ...(start && { start: isDate(start) ? start : `+${startMs}ms` }),
    ...(limitMs && { duration: `${limitMs}ms` }),
  };
  const request = validateRow(row, requestDocument, document, columnOf);
  return { request, document, submitMs, startMs, durationMs, line: row.line };
}

function columnOf([first, second]: FieldPath): string {
  if (first === 'resources' || second === 'vram') return String(second);
  return second === 'models' ? 'gpu_model' : String(first);
}

function readGpu(row: Row): RequestDocument['gpu'] {
  const { gpu, gpu_model: spec = '', gpu_milli: milli } = row.cells;
  const vram = parseFloat(row.cells.vram ?? '0') === 0 ? undefined : row.cells.vram;
  const named = spec.split(/[|;,]/).filter((model) => !/^\s*(-|n\/a|none|any)?\s*$/i.test(model));
  const models = [...new Map(named.map((model) => [model.trim().toLowerCase(), model.trim()])).values()];
  const each = milli === undefined ? 0 : validateRow(row, thousandths, milli, () => 'gpu_milli') / MILLI;
  const asked = validateRow(row, amount, gpu ?? (vram || each || models.length > 0 ? 1 : 0), () => 'gpu');
  if (asked === 0 && vram) throw new InvalidField([row.heading('vram')], `is given, but ${row.heading('gpu')} is 0`);
  if (asked === 0) return undefined;
  const share = asked < 1 ? asked : each % 1;
  return { count: Math.max(1, asked), ...(share && { share }), ...(vram && { vram }), ...(models[0] && { models }) };
}

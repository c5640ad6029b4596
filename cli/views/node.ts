import { formatBytes, type GpuView, isBytes, type NodeView } from '../../libs/model/index.js';
import { amount, clock, decimal, facts, listing, pairs, paragraphs, size } from '../layout.js';
import { describeMaintenance } from './drain.js';
import { renderForeignProcesses } from './use.js';

export function renderNodes(nodes: NodeView[]): string {
  if (nodes.length === 0) return 'No nodes. `berth agent` adds a machine.';
  const { compare } = new Intl.Collator('en', { numeric: true });
  const byName = nodes.toSorted((a, b) => compare(a.name, b.name));
  return listing(
    byName,
    {
      NAME: (node) => node.name,
      STATE: (node) => node.state,
      CPU: (node) => bookedOfTotal(node, 'cpu'),
      RAM: (node) => bookedOfTotal(node, 'ram'),
      GPUS: (node) => bookedOfTotal(node, 'gpu'),
      'FREE GPUS': freeGpus,
      MODEL: (node) => [...new Set(node.gpus.map(({ model }) => model))].join(', '),
      'VRAM BOOKED': (node) => vram(node, 'booked'),
      MEASURED: (node) => vram(node, 'measured'),
      FOREIGN: (node) => vram(node, 'foreign'),
      HOLDERS: (node) => node.reservations,
      ID: (node) => node.id,
      NOTE: remarks,
    },
    { spare: ['ID', 'MEASURED', 'HOLDERS', 'VRAM BOOKED', 'FOREIGN'] },
  );
}

/** Counts the GPUs that could be had whole: no one has booked any of them, and no foreign process uses them. */
function freeGpus({ gpus, state }: NodeView): number | undefined {
  if (gpus.length === 0) return undefined;
  return state === 'online' ? gpus.filter((gpu) => gpu.state === 'ok' && !gpu.bookedShare && !gpu.foreign).length : 0;
}

function bookedOfTotal(node: NodeView, id: string): string | undefined {
  const pool = node.resources[id];
  if (!pool) return undefined;
  if (!isBytes(id)) return `${decimal(pool.booked)}/${decimal(pool.total)}`;
  return `${pool.booked ? formatBytes(pool.booked) : 0}/${formatBytes(pool.total)}`.replaceAll(' ', '');
}

/** Sums the memory over the GPUs for which it is known. */
function vram({ gpus }: NodeView, kind: 'booked' | 'measured' | 'foreign'): string | undefined {
  const known = gpus.flatMap((gpu) => gpu[kind] ?? []);
  const total = known.reduce((sum, bytes) => sum + bytes, 0);
  if (known.length === 0) return undefined;
  return total === 0 ? '0' : formatBytes(total).replace(' ', '');
}

function remarks(node: NodeView): string {
  const { simulated, reason, gpus, problems, commandProblem } = node;
  const maintenance = node.maintenance && `maintenance ${describeMaintenance(node)}`;
  const faulty = gpus.filter(({ state }) => state !== 'ok').map(({ id, state }) => `${id} ${state}`);
  const troubles = [commandProblem && 'takes no commands', problems.length > 0 && 'has problems'];
  return [reason, maintenance, ...faulty, ...troubles, simulated && 'simulated'].filter(Boolean).join(', ');
}

export function renderNode(node: NodeView): string {
  const described = facts({
    name: node.name,
    id: node.id,
    state: node.state + (node.synced ? '' : ' (its agent has not yet said what it holds)'),
    reason: node.reason,
    'drain deadline': clock(node.drainDeadline),
    maintenance: describeMaintenance(node),
    since: clock(node.since),
    principal: node.principal,
    address: node.address,
    platform: [node.os, node.architecture].filter(Boolean).join('/'),
    labels: pairs(node.labels),
    runtimes: pairs(node.runtimes),
    executors: node.executors.join(', '),
    features: node.features.join(', '),
    ports: `${node.ports.first}-${node.ports.last}`,
    'vram budget': node.vramBudget,
    commands: node.allowExec ? 'allowed' : 'not allowed',
    'run as': node.runAs && pairs(node.runAs),
    reservations: node.reservations + (node.slots === undefined ? '' : ` of ${node.slots} slots`),
  });
  const noCommands = node.commandProblem ? [`it takes no commands: ${node.commandProblem}`] : [];
  const problems = [...node.problems, ...noCommands].map((problem) => `Problem: ${problem}`).join('\n');
  return paragraphs(described, renderPool(node), renderGpus(node.gpus), renderForeignProcesses(node.gpus), problems);
}

function renderPool(node: NodeView): string {
  return listing(Object.entries(node.resources), {
    RESOURCE: ([id]) => id,
    TYPE: ([, { type, shareable }]) => type + (shareable ? ' (shareable)' : ''),
    TOTAL: ([id, { total }]) => amount(id, total),
    BOOKED: ([id, { booked }]) => amount(id, booked),
    'MEASURED FREE': ([, { measuredFree }]) => size(measuredFree),
  });
}

function renderGpus(gpus: GpuView[]): string {
  return listing(
    gpus,
    {
      GPU: (gpu) => gpu.id,
      MODEL: (gpu) => gpu.model,
      STATE: (gpu) => gpu.state + (gpu.reason ? ` (${gpu.reason})` : ''),
      MEMORY: (gpu) => size(gpu.memory),
      FREE: (gpu) => size(gpu.free),
      BOOKED: (gpu) => `${decimal(gpu.bookedShare * 100, 1)}%${gpu.booked ? ` (${formatBytes(gpu.booked)})` : ''}`,
      MEASURED: (gpu) => size(gpu.measured),
      FOREIGN: (gpu) => size(gpu.foreign)?.concat(gpu.foreignEstimated ? ' (estimate)' : ''),
      RESERVED: (gpu) => size(gpu.reserved),
      HOLDERS: (gpu) => gpu.holders.length,
      UUID: (gpu) => gpu.uuid,
      UTILIZATION: ({ utilization }) => (utilization === undefined ? undefined : `${decimal(utilization, 0)}%`),
    },
    { spare: ['RESERVED', 'UUID', 'HOLDERS', 'MEMORY'] },
  );
}

export function renderState({ name, state, gpus }: NodeView): string {
  const cordoned = gpus.filter((gpu) => gpu.state === 'cordoned').map(({ id }) => id);
  return `${name} is ${state}${cordoned.length > 0 ? `, with ${cordoned.join(', ')} cordoned` : ''}.`;
}

import type { DocumentOf, JobDocument, RequestDocument } from '../../../libs/model/index.js';

export const TEAMS = ['training', 'inference', 'ci', 'lab'] as const;
export type Team = (typeof TEAMS)[number];

/** The demo keeps one reservation of each alive: when it ends, another is asked for. */
export interface Workload {
  team: Team;
  request: RequestDocument;
}

/** A simulated node makes up a holder's use by this tag. */
const tags = (project: string, habit = 'busy'): Record<string, string> => ({ project, 'simulated-use': habit });

const model = (name: string, more: RequestDocument): Workload => ({
  team: 'inference',
  request: { name, environment: 'serving', tags: tags('chat'), ttl: 'none', ...more },
});

const slice = (name: string, vram: string, duration: string, habit?: string): Workload => ({
  team: 'inference',
  request: { name, environment: 'serving', tags: tags('search', habit), gpu: { vram }, nodes: ['l4-1'], duration },
});

const training = (name: string, count: number, duration: string): Workload => ({
  team: 'training',
  request: {
    name,
    environment: 'research',
    tags: tags('search'),
    gpu: { count, models: ['A100', 'H100'] },
    resources: { cpu: 4 * count, ram: `${32 * count}GiB` },
    duration,
    wait: '10m',
  },
});

const batch = (name: string, cpu: number, duration: string): Workload => ({
  team: 'ci',
  request: { name, environment: 'batch', nodes: ['cpu-1'], resources: { cpu, ram: `${2 * cpu}GiB` }, duration },
});

export const WORKLOADS: Workload[] = [
  // This needs more than either A100 node has, so it spans the two.
  model('chat-large', {
    model: { name: 'llama-405b-int8', vram: '420GB', layers: 126, split: 'cluster' },
    nodes: ['a100-1', 'a100-2'],
    resources: { ports: 1 },
  }),
  // This needs more than the workstation's GPU has, so some layers go to RAM.
  model('chat-offloaded', {
    model: { name: 'llama-70b-int4', vram: '40GB', layers: 80, offload: true },
    nodes: ['workstation'],
  }),
  // Someone has forgotten this one.
  model('chat-staging', { gpu: 1, nodes: ['l4-1'], tags: tags('chat', 'idle') }),
  training('finetune', 2, '25s'),
  training('ablation', 2, '40s'),
  training('pretrain', 4, '30s'),
  training('evaluate', 1, '15s'),
  slice('embed', '6GiB', '20s'),
  slice('rerank', '10GiB', '35s', 'overuse'),
  {
    team: 'training',
    request: {
      name: 'paper-deadline',
      environment: 'research',
      tags: tags('search'),
      gpu: { count: 4, models: ['H100'] },
      start: '+20h',
      duration: '12h',
    },
  },
  batch('build', 16, '12s'),
  batch('etl', 32, '45s'),
];

/** The lab submits this job again whenever it has ended. */
export const SWEEP: JobDocument = {
  name: 'lr-sweep',
  environment: 'sweeps',
  tags: tags('search'),
  gpu: { vram: '10GiB' },
  array: '0-199',
  maxParallel: 4,
  command: ['sleep', '12'],
};

/** The lab deploys one version after another, so there is often a rolling change to watch. */
export const deploymentOf = (version: number): DocumentOf<'deploy'> => ({
  deployments: [
    {
      name: 'summarize',
      environment: 'serving',
      tags: tags('chat'),
      replicas: 2,
      gpu: { vram: '10GiB' },
      command: ['serve', '--version', String(version)],
    },
  ],
});

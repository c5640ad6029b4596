import { formatBytes } from '../../libs/model/index.js';
import type { CardFacts, Diagnosis } from '../../services/agent/diagnosis.js';
import { amounts, facts, listing, pairs, paragraphs } from '../layout.js';
import { safe } from '../output.js';

export interface NatsCheck {
  reachable: boolean;
  message: string;
}

const size = (bytes: number | null): string => (bytes === null ? 'unknown' : formatBytes(bytes));

const CARD_COLUMNS: Record<string, (card: CardFacts) => string | undefined> = {
  GPU: ({ id }) => id,
  MODEL: ({ model, vendor }) => model ?? vendor,
  MEMORY: ({ memoryTotalBytes, unified }) => size(memoryTotalBytes) + (unified ? ' (unified)' : ''),
  FREE: ({ memoryFreeBytes }) => size(memoryFreeBytes),
  DRIVER: ({ driverVersion }) => driverVersion ?? undefined,
  COMPUTE: ({ computeCapability }) => computeCapability ?? undefined,
  NVLINK: ({ linkGroup }) => linkGroup?.toString(),
  MIG: ({ mig }) => mig?.length.toString(),
  ID: ({ uuid, pciAddress }) => uuid ?? pciAddress ?? undefined,
};

export function renderDiagnosis(found: Diagnosis & { nats: NatsCheck }): string {
  const { ports, devices, problems, nats, containers: engine } = found;
  const describe = ({ source, message, advice }: Diagnosis['problems'][number]): string =>
    `- ${safe(`${source}: ${message}`)}${advice ? `\n  ${advice}` : ''}`;
  return paragraphs(
    facts({
      Name: found.name,
      Address: found.address,
      System: `${found.os} ${found.architecture}`,
      Capability: found.capability,
      Resources: amounts(found.resources),
      'Free now': `ram ${size(found.ramAvailableBytes)}, disk ${size(found.diskFreeBytes)}`,
      'GPUs offered': devices.map(({ id, state }) => (state === 'ok' ? id : `${id} (${state})`)).join(', ') || 'none',
      Ports: `${ports.first}-${ports.last}${ports.inUse ? `, ${ports.inUse.length} in use` : ''}`,
      Runtimes: pairs(found.runtimes),
      Executors: found.executors.join(', '),
      Features: found.features.join(', '),
      Containers: engine ? `${engine.program} ${engine.version}` : 'none',
      Labels: pairs(found.labels),
    }),
    listing(found.gpus, CARD_COLUMNS, { spare: ['MIG', 'NVLINK', 'COMPUTE', 'DRIVER'] }) || 'No GPU was detected.',
    renderEnforcement(found.enforcement),
    problems.length > 0 ? ['Problems:', ...problems.map(describe)].join('\n') : 'Nothing failed to be read.',
    `NATS: ${nats.reachable ? 'reachable' : 'not reachable'}. ${safe(nats.message)}`,
  );
}

const WAYS = { systemd: 'in a scope of systemd', cgroup: "below the agent's own cgroup" };

function renderEnforcement({ enabled, possible, through, obstacles }: Diagnosis['enforcement']): string {
  const held = `to their RAM, CPU, cores and devices, ${WAYS[through]}. A local \`berth run\` is never held.`;
  if (possible && enabled) return `Enforce: on. Commands are held ${held}`;
  if (possible) return `Enforce: off. With \`enforce: true\` and \`allowExec\`, commands would be held ${held}`;
  const verdict = enabled ? 'on, but not possible, so the node would take no commands' : 'off, and not possible';
  return [`Enforce: ${verdict}.`, ...obstacles.map(({ message, advice }) => `- ${safe(message)}\n  ${advice}`)].join(
    '\n',
  );
}

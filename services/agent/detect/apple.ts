import type { DetectedGpu } from './facts.js';
import type { Host } from './host.js';
import { outputOf } from './tool.js';
import { modelName } from './values.js';

/** Every Apple silicon machine has one GPU, named after its chip, that shares the RAM. */
export async function readAppleGpu(host: Host): Promise<DetectedGpu | undefined> {
  if (host.platform !== 'darwin' || host.architecture !== 'arm64') return undefined;
  const chip = await host.run(await host.findTool('sysctl', ['/usr/sbin']), ['-n', 'machdep.cpu.brand_string']);
  return { vendor: 'apple', index: 0, model: modelName(outputOf(chip)) ?? 'Apple GPU', memory: {}, unified: true };
}

/** What new programs can use on macOS, where the free figure leaves out memory that is only caching. */
export async function readAppleAvailableBytes(host: Host): Promise<number | undefined> {
  const output = outputOf(await host.run(await host.findTool('vm_stat', ['/usr/bin']), []));
  const pages = (kind: string): number => Number(new RegExp(`^Pages ${kind}: +(\\d+)`, 'm').exec(output)?.[1]);
  const pageBytes = Number(/page size of (\d+) bytes/.exec(output)?.[1]);
  const bytes = (pages('free') + pages('inactive') + pages('speculative')) * pageBytes;
  return Number.isSafeInteger(bytes) ? bytes : undefined;
}

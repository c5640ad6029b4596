import fs from 'node:fs/promises';
import { formatBytes } from '../../libs/model/units.js';

/** Room for the releases and events of a large fleet, and for Redis to rewrite its log. */
const DEFAULT_MIN_FREE_BYTES = 256 * 2 ** 20;

/** Gives the function that says why the disk of `dir` should take no new work, if so. */
export function diskPressure(dir: string, minFreeBytes = DEFAULT_MIN_FREE_BYTES): () => Promise<string | undefined> {
  const problem = `Berth's data disk has less than ${formatBytes(minFreeBytes)} free. Free some space on it.`;
  return async () => {
    const disk = await fs.statfs(dir).catch(() => undefined);
    // Some file systems report no size at all.
    return disk && disk.blocks > 0 && disk.bavail * disk.bsize < minFreeBytes ? problem : undefined;
  };
}

import { statfs } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';

export interface Disk {
  totalBytes: number;
  freeBytes: number;
}

/** The filesystem that holds `path`, or that will once it is created. Blocks kept for root do not count as free. */
export async function readDisk(path: string): Promise<Disk> {
  for (let folder = resolve(path); ; folder = dirname(folder)) {
    try {
      const { bsize, blocks, bavail } = await statfs(folder);
      const bytes = (count: number): number => Math.min(count * bsize, Number.MAX_SAFE_INTEGER);
      return { totalBytes: bytes(blocks), freeBytes: bytes(bavail) };
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT' || folder === dirname(folder)) throw error;
    }
  }
}

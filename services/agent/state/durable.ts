import { open, rename } from 'node:fs/promises';
import { dirname } from 'node:path';

/** After a crash or a power cut the file is whole, and once this resolves it is the new one. */
export async function writeDurably(file: string, content: string | Uint8Array): Promise<void> {
  const draft = await open(`${file}.new`, 'w', 0o600);
  try {
    await draft.writeFile(content);
    await draft.sync();
  } finally {
    await draft.close();
  }
  await rename(`${file}.new`, file);
  await syncFolder(dirname(file));
}

export async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, 'r');
  await folder.sync().finally(() => folder.close());
}

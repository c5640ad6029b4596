import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { z } from 'zod';
import { BerthError, messageOf, validate } from '../../../libs/model/index.js';
import { tryLockFile } from '../../../libs/runtime/file-lock.js';

export const STATE_FORMAT = 1;

/** Takes a state folder for this agent alone. Each cluster has a subfolder, so one never hears of another's work. */
export function openStateDir(stateDir: string, cluster: string, lockName: string): { folder: string; unlock(): void } {
  const folder = join(stateDir, cluster);
  let unlock: (() => void) | undefined;
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    unlock = tryLockFile(join(folder, lockName));
  } catch (error) {
    throw new BerthError('invalid', `Cannot use ${stateDir} for the agent's state: ${messageOf(error)}`);
  }
  if (unlock) return { folder, unlock };
  const pid = readFileSync(join(folder, lockName), 'utf8').trim();
  throw new BerthError(
    'conflict',
    `Another agent (process ${pid}) is using ${stateDir}. Stop it, or give this one its own --state-dir.`,
  );
}

export function readIfPresent(file: string): Buffer | undefined {
  try {
    return readFileSync(file);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw unreadable(file, messageOf(error));
  }
}

/** Reads a JSON document that states its format. */
export function parseState<T>(file: string, text: string, schema: z.ZodType<T>): T {
  try {
    const document = JSON.parse(text) as { format?: unknown } | null;
    const format = Number(document?.format);
    if (format > STATE_FORMAT) throw new Error(`it has format ${format}, from a newer Berth; upgrade this one`);
    return validate(schema, document);
  } catch (error) {
    // JSON.parse quotes the text, which may hold a command's variables.
    throw unreadable(file, error instanceof SyntaxError ? 'it is damaged' : messageOf(error));
  }
}

export function unreadable(file: string, cause: string): BerthError {
  return new BerthError('invalid', `Cannot read ${file}: ${cause}. Restore it, or remove it to start afresh.`, {
    file,
  });
}

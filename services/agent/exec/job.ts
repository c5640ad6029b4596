// What an agent and a supervisor tell each other. Like all that a supervisor loads, it needs no package.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { constants } from 'node:os';
import { dirname, join } from 'node:path';
import { writeDurably } from '../state/durable.js';
import type { ProcessId } from './processes.js';

export interface Job {
  argv: string[];
  cwd: string;
  env: Record<string, string>;
  user?: { name: string; uid: number; gid: number };
  mark: string;
  /** 0 for no limit. */
  durationMs: number;
  graceMs: number;
}

export interface Outcome {
  exitCode?: number;
  message: string;
}

/** The files in a command's folder, beside its log. */
interface Notes {
  /** By the agent, before the supervisor is given the job. */
  launched: { supervisor: ProcessId; mark: string };
  /** By the supervisor. */
  started: { first?: ProcessId };
  /** Once every process is gone. */
  ended: Outcome;
  /** By the agent, once Berth has the outcome. */
  reported: true;
}

export function readNote<Name extends keyof Notes>(folder: string, name: Name): Notes[Name] | undefined {
  try {
    return JSON.parse(readFileSync(join(folder, `${name}.json`), 'utf8')) as Notes[Name];
  } catch {
    return undefined;
  }
}

export function writeNote<Name extends keyof Notes>(folder: string, name: Name, note: Notes[Name]): Promise<void> {
  return writeDurably(join(folder, `${name}.json`), JSON.stringify(note));
}

/** Found from the package's root, so that it is the built script even when the caller runs from source. */
export function builtScript(path: string): string {
  return join(dirname(createRequire(import.meta.url).resolve('berth-scheduler/package.json')), 'dist', path);
}

/** As a shell gives it. */
export function exitCodeOf(code: number | null, signal: NodeJS.Signals | null): number {
  return code ?? 128 + (signal ? constants.signals[signal] : 0);
}

/** A shell's code and words for a program that could not be started. */
export function startFailure(error: NodeJS.ErrnoException): Required<Outcome> {
  if (error.code === 'ENOENT') return { exitCode: 127, message: 'the program or its folder was not found' };
  return { exitCode: 126, message: `the program could not be started (${error.code})` };
}

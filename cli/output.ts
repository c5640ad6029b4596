// Results go to stdout, and everything else to stderr.
import { BerthError, ERROR_CODES, type ErrorCode, type ErrorView, messageOf } from '../libs/model/index.js';
import { Interrupted } from '../libs/process/interrupted.js';
import { withCommandLine } from './invocation.js';
import { inLocalTime } from './time-zone.js';

const UNSAFE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

let json = false;
let printed = false;

export const isJson = (): boolean => json;

export function setJson(wanted: boolean): void {
  json = wanted;
}

const escape = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Makes one line of text that cannot drive a terminal. */
export const safe = (text: string): string => text.replace(UNSAFE, escape);

const safeLines = (text: string): string => text.replace(UNSAFE, (char) => (char === '\n' ? char : escape(char)));

/** Prints a command's one result: `value` with --json, else the text that `render` makes of it. */
export function print<T>(value: T, render: (value: T) => string): void {
  printed = true;
  printText(json ? JSON.stringify(value, null, 2) : withCommandLine(render(value)));
}

/** Prints one item of a stream: with --json, as one line. */
export function printItem<T>(value: T, render: (value: T) => string): void {
  printText(json ? JSON.stringify(value) : render(value));
}

/** The escapes are JSON's own, so JSON means the same after them. */
function printText(text: string): void {
  if (text !== '') process.stdout.write(`${safeLines(text)}\n`);
}

/** Prints progress or advice. */
export function note(text: string): void {
  process.stderr.write(`${safeLines(withCommandLine(text))}\n`);
}

export function warn(warnings: string[]): void {
  for (const warning of warnings) note(`Warning: ${warning}`);
}

export interface ErrorDocument {
  error: Omit<ErrorView, 'code'> & { code: ErrorCode | 'interrupted' | 'internal' };
}

export function errorDocument(error: unknown): ErrorDocument {
  if (error instanceof BerthError) return error.toJSON();
  return { error: { code: error instanceof Interrupted ? 'interrupted' : 'internal', message: messageOf(error) } };
}

/** Prints what a command threw, and returns the exit code that goes with it. */
export function printError(error: unknown): number {
  if (json && !printed) printItem(errorDocument(error), String);
  else note(`berth: ${inLocalTime(messageOf(error))}`);
  if (error instanceof BerthError) return ERROR_CODES[error.code].exit;
  if (error instanceof Interrupted) return error.exitCode;
  if (error instanceof Error && process.env.BERTH_LOG_LEVEL === 'debug') note(error.stack ?? '');
  return 1;
}

/** Resolves when a slow reader has taken what was printed. */
export async function flushOutput(): Promise<void> {
  const flush = (stream: NodeJS.WriteStream): Promise<unknown> => new Promise((resolve) => stream.write('', resolve));
  await Promise.all([process.stdout, process.stderr].filter((stream) => stream.writableLength > 0).map(flush));
}

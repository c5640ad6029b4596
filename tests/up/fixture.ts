import { execFile } from 'node:child_process';
import fs from 'node:fs';
import { promisify } from 'node:util';
import { onTestFinished } from 'vitest';
import { CLI } from '../agent/support/cli.js';
import { startUp, tempHome, type Up, type UpOptions } from '../support/up.js';

/** A folder that is removed after the test. */
export function home(): string {
  const dir = tempHome();
  onTestFinished(() => fs.rmSync(dir, { recursive: true, force: true, maxRetries: 5 }));
  return dir;
}

/** A `berth up` that is stopped after the test. */
export async function up(options?: UpOptions): Promise<Up> {
  const running = await startUp(options);
  onTestFinished(async () => void (await running.stop()));
  return running;
}

/** `berth token create LINE`. It works outside a test too. */
export async function createToken({ env }: Pick<Up, 'env'>, line: string) {
  const args = [CLI, 'token', 'create', ...line.split(' '), '--json'];
  const withOutput = (error) => Promise.reject(new Error(error.message + error.stdout));
  return JSON.parse((await promisify(execFile)(process.execPath, args, { env }).catch(withOutput)).stdout);
}

export const SMALL = { resources: { cpu: 0.05 } };

import fs from 'node:fs';
import { onTestFinished } from 'vitest';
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

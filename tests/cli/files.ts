import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { tempDir } from '../infra/helpers.js';

export const example = (name) => fileURLToPath(new URL(`../../examples/${name}`, import.meta.url));

export const exampleText = (name) => fs.readFileSync(example(name), 'utf8');

/** Writes a file that lasts until the test ends. */
export function saved(name, content) {
  const file = path.join(tempDir(), name);
  fs.writeFileSync(file, content);
  return file;
}

/** The error document of what `work` throws. */
export function faultOf(work) {
  try {
    work();
  } catch (error) {
    if (error.details) return error.details;
    throw error;
  }
  throw new Error('It was accepted.');
}

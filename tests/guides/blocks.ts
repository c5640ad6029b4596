import fs from 'node:fs';
import path from 'node:path';

export const ROOT = path.resolve(import.meta.dirname, '../..');

/** Gives the shell blocks of a page, each with the heading that it stands under. */
export function blocksOf(page) {
  const text = fs.readFileSync(path.join(ROOT, page), 'utf8');
  return [...text.matchAll(/^```sh\n([^]*?)^```$/gm)].map(({ 1: script, index }) => ({
    heading: [...text.slice(0, index).matchAll(/^## (.*)/gm)].at(-1)?.[1],
    script,
  }));
}

export const scriptOf = (blocks) => blocks.map(({ script }) => script).join('\n');

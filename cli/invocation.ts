// Advice names this program as the user started it, so that the advice can be pasted.
import fs from 'node:fs';
import path from 'node:path';
import { quoted } from './shell-words.js';

const NAME = 'berth';

/** npm and npx put folders on PATH that the user's own shell lacks. */
function isOnPath(script: string): boolean {
  const folders = (process.env.PATH ?? '').split(path.delimiter).filter((folder) => !folder.includes('node_modules'));
  const files = folders.map((folder) => path.join(folder, NAME)).filter((file) => fs.existsSync(file));
  return files.some((file) => fs.realpathSync(file) === fs.realpathSync(script));
}

function fromHere(script: string): string {
  const relative = path.relative(process.cwd(), script);
  return quoted(relative.startsWith('..') ? script : `./${relative}`);
}

/** Says how to run this same program from another shell, in this folder. */
export function commandLine(): string {
  const script = process.argv[1] ?? '';
  if (isOnPath(script)) return NAME;
  if (path.basename(script) !== NAME) return `node ${fromHere(script)}`;
  return script.includes('node_modules') ? `npx ${NAME}` : fromHere(script);
}

/** Rewrites each `berth …` in backquotes. Where a script starts Node with the program's file, the plain name stays. */
export function withCommandLine(text: string): string {
  const wasRunByName = path.basename(process.argv[1] ?? '') === NAME;
  return wasRunByName ? text.replaceAll(`\`${NAME} `, () => `\`${commandLine()} `) : text;
}

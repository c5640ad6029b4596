import { FILE_LIMITS } from './limits.js';
import { readSource, type Source } from './source.js';
import { hasTaskHeader, parseTasks, type Task } from './tasks.js';
import { parseTree, type Tree } from './yaml.js';

/** Reads what `-f` of a request names: a table, or one document, which flags may still complete. */
export function readRequests(file: string): { tasks: Task[] } | { tree: Tree } {
  const source = readSource(file, FILE_LIMITS.tableBytes);
  return isTable(source) ? { tasks: parseTasks(source) } : { tree: parseTree(source) };
}

function isTable(source: Source): boolean {
  if (/\.(csv|tsv)$/i.test(source.file)) return true;
  if (/\.(ya?ml|json)$/i.test(source.file)) return false;
  const firstLine = /^[ \t]*([^#\s].*)/m.exec(source.text)?.[1] ?? '';
  const opensDocument = /^([{[]|---|[a-z]\w*:(\s|$))/.test(firstLine);
  return !opensDocument && hasTaskHeader(source);
}

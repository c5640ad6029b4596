import type { z } from 'zod';
import { InvalidField, validate } from '../model/index.js';
import { FILE_LIMITS } from './limits.js';
import { fileError, readSource, type Source } from './source.js';
import { isMapping, parseTree, type Tree } from './yaml.js';

const CONTAINERS = ['object', 'record', 'array'];

/** Reads a YAML or JSON file, or standard input for `-`. A fault is `invalid`, with the file, line and field. */
export function readDocument<T>(file: string, schema: z.ZodType<T>): T {
  return parseDocument(readSource(file, FILE_LIMITS.documentBytes), schema).value;
}

/** Parses a document, and also gives it as it was written, which is the form that the SDK takes. */
export function parseDocument<T, Written>(
  source: Source,
  schema: z.ZodType<T, Written>,
): { value: T; written: Written } {
  return checkTree(source.file, parseTree(source), schema);
}

export function checkTree<T, Written>(
  file: string,
  tree: Tree,
  schema: z.ZodType<T, Written>,
): { value: T; written: Written } {
  // `$schema` is only there for editors.
  if (isMapping(tree.value)) delete tree.value.$schema;
  const issues = schema.safeParse(tree.value).error?.issues ?? [];
  for (const issue of issues) dropOwnKeys(tree.value, issue, []);
  for (const issue of issues) coerce(tree.value, issue, []);
  try {
    return { value: validate(schema, tree.value), written: tree.value as Written };
  } catch (error) {
    if (!(error instanceof InvalidField)) throw error;
    const blank = valueAt(tree.value, error.fieldPath) === null;
    const message = blank ? `${error.details.path} has no value; give it one, or leave it out` : error.message;
    throw fileError(file, tree.lineOf(error.fieldPath), message, error.details.path);
  }
}

/** A key that starts with `x-` is the writer's own, for anchors. Among labels or tags it is an ordinary name, and stays. */
function dropOwnKeys(root: unknown, issue: z.core.$ZodIssue, above: PropertyKey[]): void {
  const path = [...above, ...issue.path];
  if (issue.code === 'invalid_union') for (const inner of issue.errors.flat()) dropOwnKeys(root, inner, path);
  if (issue.code !== 'unrecognized_keys') return;
  const mapping = valueAt(root, path);
  for (const key of issue.keys) if (key.startsWith('x-') && isMapping(mapping)) delete mapping[key];
}

/** Reads `yes` as true, `1.0` as a number and an empty heading as absent, but only where the schema leaves no doubt. */
function coerce(root: unknown, issue: z.core.$ZodIssue, above: PropertyKey[]): void {
  const path = [...above, ...issue.path];
  if (issue.code === 'invalid_union') for (const inner of issue.errors.flat()) coerceScalar(root, inner, path);
  coerceScalar(root, issue, above);
  const isHeading = issue.code === 'invalid_type' && CONTAINERS.includes(issue.expected);
  const key = path.at(-1);
  if (isHeading && typeof key === 'string' && valueAt(root, path) === null)
    Reflect.deleteProperty(valueAt(root, path.slice(0, -1)) as object, key);
}

function coerceScalar(root: unknown, issue: z.core.$ZodIssue, above: PropertyKey[]): void {
  const path = [...above, ...issue.path];
  const value = valueAt(root, path);
  const key = path.at(-1);
  if (issue.code !== 'invalid_type' || typeof value !== 'string' || !key) return;
  Reflect.set(valueAt(root, path.slice(0, -1)) as object, key, readAs(issue.expected, value));
}

function readAs(kind: string, text: string): unknown {
  if (kind === 'boolean' && /^(true|yes|on)$/i.test(text)) return true;
  if (kind === 'boolean' && /^(false|no|off)$/i.test(text)) return false;
  return kind === 'number' && /^[+-]?\d{1,20}(\.\d{1,20})?$/.test(text) ? Number(text) : text;
}

function valueAt(root: unknown, path: readonly PropertyKey[]): unknown {
  let value = root;
  for (const key of path) value = typeof value === 'object' && value !== null ? Reflect.get(value, key) : undefined;
  return value;
}

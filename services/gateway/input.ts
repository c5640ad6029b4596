// Turns an HTTP request into the document that its verb reads.
import type { FastifyRequest } from 'fastify';
import { BerthError, InvalidField, messageOf } from '../../libs/model/index.js';
import type { Route } from './routes.js';

export type Document = Record<string, unknown>;

/** Query parameters that may be repeated as KEY=VALUE, and the field that collects them. */
export const PAIR_PARAMETERS: Readonly<Record<string, string>> = { tag: 'tags', label: 'labels' };
const FLAGS = ['force', 'dryRun', 'fromNow'];
const JSON_TYPE = /^application\/([\w.-]+\+)?json$/;
const YAML_TYPE = /^(application|text)\/(x-)?yaml$/;

export function readToken({ headers }: FastifyRequest): string {
  const token = /^Bearer\s+(\S+)\s*$/i.exec(headers.authorization ?? '')?.[1];
  if (token) return token;
  throw new BerthError('unauthenticated', 'Send a token in the header `Authorization: Bearer <token>`.');
}

export async function readDocument(request: FastifyRequest, route: Route): Promise<Document> {
  const path = request.params as Document;
  const query = readQuery(request.query as Record<string, string | string[]>);
  const body = await readBody(request, route);
  const misplaced = route.hasBody && Object.keys(query).find((name) => !route.alsoInQuery?.includes(name));
  if (misplaced) throw new InvalidField([misplaced], 'is not a query parameter here; fields go in the body');
  for (const [name, value] of Object.entries(path)) {
    if ((body[name] ?? query[name] ?? value) !== value) throw new InvalidField([name], 'differs from the path');
  }
  return { ...body, ...query, ...path };
}

function readQuery(query: Record<string, string | string[]>): Document {
  const entries = Object.entries(query).flatMap(([name, given]): [string, unknown][] => {
    const values = [given].flat();
    if (FLAGS.includes(name) && given === '') return [[name, true]];
    if (given === '') return [];
    if (Object.hasOwn(PAIR_PARAMETERS, name)) return [[PAIR_PARAMETERS[name]!, readPairs(name, values)]];
    if (name === 'by') return [[name, values.flatMap((value) => value.split(','))]];
    if (values.length > 1) throw new InvalidField([name], 'is given more than once');
    return [[name, FLAGS.includes(name) ? readFlag(given) : given]];
  });
  return Object.fromEntries(entries);
}

const readFlag = (text: unknown): unknown => (text === 'true' ? true : text === 'false' ? false : text);

function readPairs(name: string, values: string[]): Document {
  const pairs = values.map((pair) => {
    const at = pair.indexOf(pair.includes('=') ? '=' : ':');
    if (at < 1) throw new InvalidField([name], 'must be KEY=VALUE');
    return [pair.slice(0, at), pair.slice(at + 1)] as const;
  });
  if (new Set(pairs.map(([key]) => key)).size < pairs.length) throw new InvalidField([name], 'repeats a key');
  return Object.fromEntries(pairs);
}

async function readBody({ body, headers }: FastifyRequest, route: Route): Promise<Document> {
  if (!Buffer.isBuffer(body) || body.length === 0) return {};
  const type = (headers['content-type'] ?? '').split(';', 1)[0]!.trim().toLowerCase();
  if (!JSON_TYPE.test(type) && !YAML_TYPE.test(type)) {
    const got = type ? `, not ${type.slice(0, 64)}` : '';
    throw new BerthError('invalid', `The Content-Type must be application/json or application/yaml${got}.`);
  }
  const text = decode(body);
  const value = JSON_TYPE.test(type) ? parseJson(text) : await parseYaml(text, route);
  if (typeof value === 'object' && value !== null && !Array.isArray(value)) return value as Document;
  throw new BerthError('invalid', 'The body must be a mapping of fields.');
}

function decode(body: Buffer): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(body);
  } catch {
    throw new BerthError('invalid', 'The body is not UTF-8.');
  }
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new BerthError('invalid', `The body is not valid JSON: ${messageOf(error)}.`);
  }
}

/** Read as the CLI reads a file. A body that is the whole document also gets the line of a field at fault. */
async function parseYaml(text: string, { path, input }: Route): Promise<unknown> {
  const source = { file: 'body', text: text.replace(/\r\n?/g, '\n') };
  if (path.includes(':id')) return (await import('../../libs/files/yaml.js')).parseTree(source).value;
  return (await import('../../libs/files/document.js')).parseDocument(source, input).written;
}

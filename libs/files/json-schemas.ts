import type { z } from 'zod';
import {
  deploymentsDocument,
  environmentsDocument,
  jobDocument,
  nodeConfigDocument,
  requestDocument,
} from '../model/index.js';
import { portableSchema } from './portable-schema.js';

const DOCUMENTS: [name: string, title: string, schema: z.ZodType][] = [
  ['request', 'A Berth request', requestDocument],
  ['job', 'A Berth job', jobDocument],
  ['deployments', "Berth's deployments", deploymentsDocument],
  ['node', "A Berth node's config", nodeConfigDocument],
  ['environments', "Berth's environments", environmentsDocument],
];

/**
 * Gives editors the fields and their kinds. Units, and rules that span fields, are checked only when a file is read.
 */
export function jsonSchemas(): Record<string, object> {
  const entries = DOCUMENTS.map(([name, title, schema]): [string, object] => {
    const { $schema, properties, ...rest } = portableSchema(schema, 'draft-7');
    const withOwn = { properties: { $schema: { type: 'string' }, ...properties }, patternProperties: { '^x-': {} } };
    return [name, { $schema, title, ...rest, ...withOwn }];
  });
  return Object.fromEntries(entries);
}

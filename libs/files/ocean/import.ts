import type { z } from 'zod';
import { environmentDocument } from '../../model/environment-document.js';
import type { EnvironmentDefinition } from '../../model/environment-view.js';
import { kindOf, nodeConfigDocument, type NodeConfigDocument, resourceWarnings } from '../../model/node-config.js';
import { InvalidField, validate } from '../../model/validate.js';
import { checkTree } from '../document.js';
import { fileError } from '../source.js';
import { convertEnvironment } from './environment.js';
import { locateConnections } from './locate.js';
import { convertResource } from './pool.js';
import { type Remark, Remarks } from './remarks.js';
import * as ocean from './schema.js';

export type { Remark };

export interface OceanOptions {
  /** Machines are named `prefix-1`, `prefix-2`, … */
  prefix: string;
  benchmark: boolean;
}

export interface OceanImport {
  nodes: NodeConfigDocument[];
  environments: EnvironmentDefinition[];
  dropped: Remark[];
  warnings: Remark[];
}

const BENCHMARK = 'benchmark';

/** Converts an Ocean Node's compute configuration: a node for each Docker connection, with its environments. */
export function importOcean(file: string, options: OceanOptions): OceanImport {
  const { tree, otherSettings } = locateConnections(file);
  const connections = checkTree(file, tree, ocean.connections).value;
  const remarks = new Remarks();
  const result: OceanImport = { nodes: [], environments: [], dropped: remarks.dropped, warnings: remarks.warnings };
  try {
    connections.forEach((connection, index) => {
      addMachine(result, `${options.prefix}-${index + 1}`, connection, options, remarks.at(index));
    });
  } catch (error) {
    throw error instanceof InvalidField
      ? fileError(file, tree.lineOf(error.fieldPath), error.message, error.details.path)
      : error;
  }
  for (const name of otherSettings) remarks.at(name).drop('it is not about compute');
  return result;
}

function addMachine(
  { nodes, environments }: OceanImport,
  name: string,
  connection: ocean.Connection,
  { benchmark }: OceanOptions,
  remarks: Remarks,
): void {
  const { resources: pool, environments: written } = remarks.known(connection, ocean.connection);
  const node = { name, resources: pool.map((entry, index) => convertResource(entry, remarks.at('resources', index))) };
  const { resources } = checked(nodeConfigDocument, node, remarks);
  for (const warning of resourceWarnings(resources)) remarks.at('resources').warn(warning);
  nodes.push(node);

  const add = (wanted: string, rules: Omit<EnvironmentDefinition, 'id'>, here: Remarks): void => {
    const id = freeId(wanted, name, environments);
    if (id !== wanted) here.warn(`the environment ${wanted} is named ${id}`);
    if (id === 'default') here.warn("it replaces Berth's own default environment, and has only this machine");
    const environment = { id, nodes: { names: [name] }, ...rules };
    checked(environmentDocument, environment, here);
    environments.push(environment);
  };
  written.forEach((environment, index) => {
    const { id } = environment;
    const here = remarks.at('environments', index);
    if (id && written.findIndex((other) => other.id === id) < index) {
      throw new InvalidField([...here.path, 'id'], `repeats an earlier entry: ${id}`);
    }
    add(id || `${name}-env-${index + 1}`, convertEnvironment(environment, pool, here), here);
  });
  if (benchmark) {
    const devices = resources.filter((resource) => kindOf(resource) === 'discrete').map(({ id }) => ({ id }));
    // Open to all, it would be a way round the prices and access lists of the others.
    add(BENCHMARK, { resources: [{ id: 'cpu' }, ...devices], maxJobDuration: '180s', access: [BENCHMARK] }, remarks);
  }
}

/** Ids are per machine in Ocean and may be any text; in Berth they are per cluster. */
function freeId(wanted: string, machine: string, taken: EnvironmentDefinition[]): string {
  const plain = wanted.replace(/[^\w./-]+/g, '-').replace(/^[^a-z0-9]+/i, '') || 'env';
  let id = plain.slice(0, 64);
  for (let tries = 0; taken.some((environment) => environment.id === id); tries++) {
    id = `${plain.slice(0, 20)}-${machine}${tries > 0 ? `-${tries}` : ''}`;
  }
  return id;
}

/** What is written must be what Berth reads. Its lists keep Ocean's order, so a fault's path is Ocean's too. */
function checked<T>(schema: z.ZodType<T>, document: object, { path }: Remarks): T {
  try {
    return validate(schema, JSON.parse(JSON.stringify(document)));
  } catch (error) {
    throw error instanceof InvalidField ? new InvalidField([...path, ...error.fieldPath], error.problem) : error;
  }
}

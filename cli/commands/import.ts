import fs from 'node:fs';
import path from 'node:path';
import { stringify } from 'yaml';
import { importOcean, type OceanImport, type Remark } from '../../libs/files/ocean/import.js';
import { BerthError, field, fields, messageOf, validate } from '../../libs/model/index.js';
import type { BerthCommand } from '../command.js';
import { listing, paragraphs } from '../layout.js';
import { print } from '../output.js';

interface Flags {
  out: string;
  name: string;
  benchmark?: boolean;
  force?: boolean;
}

/** `nodes` and `environments` are the files that were written. */
interface Report extends Pick<OceanImport, 'dropped' | 'warnings'> {
  nodes: string[];
  environments: string;
}

export function register(program: BerthCommand): void {
  const examples = [
    'import ocean config.json --out imported',
    'import ocean .env --out imported --name rig --benchmark',
  ];
  program
    .command('import')
    .description("Turn another system's configuration into Berth's files")
    .examples(...examples)
    .command('ocean <file>')
    .description("Convert an Ocean Node's compute configuration: the bare array, config.json or .env. Needs no server")
    .requiredOption('--out <dir>', 'where to write the node configs and environments.yaml')
    .option('--name <prefix>', 'the machines are named PREFIX-1, PREFIX-2, …', 'ocean')
    .option('--benchmark', 'add an environment of 180-second jobs over every discrete device')
    .option('--force', 'replace files that are there and differ')
    .examples(...examples)
    .action((file: string, flags: Flags) => {
      const { name } = validate(fields({ name: field.subjectToken.max(32) }), { name: flags.name });
      print(write(importOcean(file, { prefix: name, benchmark: flags.benchmark ?? false }), flags), renderReport);
    });
}

function write({ nodes, environments, dropped, warnings }: OceanImport, { out, force }: Flags): Report {
  const fileOf = (name: string, document: object): { file: string; text: string } => ({
    file: path.join(out, `${name}.yaml`),
    text: stringify(document, { aliasDuplicateObjects: false }),
  });
  const configs = nodes.map((node) => fileOf(`node-${node.name}`, node));
  const rules = fileOf('environments', { environments });
  try {
    for (const { file, text } of force ? [] : [...configs, rules]) {
      if (!fs.existsSync(file) || fs.readFileSync(file, 'utf8') === text) continue;
      throw new BerthError('conflict', `${file} is there and differs, so nothing was written. --force replaces it.`);
    }
    fs.mkdirSync(out, { recursive: true });
    for (const { file, text } of [...configs, rules]) fs.writeFileSync(file, text);
  } catch (error) {
    if (error instanceof BerthError) throw error;
    throw new BerthError('invalid', `Cannot write to ${out}: ${messageOf(error)}`);
  }
  return { nodes: configs.map(({ file }) => file), environments: rules.file, dropped, warnings };
}

function renderReport({ nodes, environments, dropped, warnings }: Report): string {
  const remarks = (heading: string, list: Remark[]): string =>
    listing(list, { [heading]: ({ path }) => path, WHY: ({ why }) => why }, { prose: 'WHY' });
  const next = [
    ...nodes.map((file) => `  berth agent --config ${file}   # on that machine`),
    `  berth apply -f ${environments}`,
  ];
  return paragraphs(remarks('DROPPED', dropped), remarks('CHECK', warnings), `Written. Next:\n${next.join('\n')}`);
}

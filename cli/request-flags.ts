// The flags that describe a request, for reserve, explain and run.
import { type Command, Option } from 'commander';
import { checkTree } from '../libs/files/document.js';
import { readRequests } from '../libs/files/requests.js';
import { fileError } from '../libs/files/source.js';
import type { Task } from '../libs/files/tasks.js';
import { isMapping } from '../libs/files/yaml.js';
import { BerthError } from '../libs/model/failure.js';
import { requestDocument, type RequestDocument } from '../libs/model/request-document.js';
import { formatPath, InvalidField, validate } from '../libs/model/validate.js';
import { listed, paired } from './flag-values.js';

export interface RequestFlags {
  file?: string;
}

type Fields = Record<string, unknown>;
type Gather = (value: string, earlier?: never) => unknown;

function runtimes(value: string, earlier: Fields[] = []): Fields[] {
  const [, name, versionRange] = /^([^\s<>=^~@]*)[\s@]*(.*)$/s.exec(value) ?? [];
  return [...earlier, { name, versionRange }];
}

const preferred = (value: string, earlier: Fields[] = []): Fields[] => [
  ...earlier,
  { labels: paired(value), weight: 50 },
];

/** Each flag with the field that it sets. */
const FLAGS: [flag: string, field: string, help: string, gather?: Gather][] = [
  ['--name <name>', 'name', 'a name for lists and events'],
  ['--key <key>', 'key', 'makes a retry safe: the same key gives the same reservation'],
  ['--tag <key=value>', 'tags', 'for filters and usage reports; repeatable', paired],
  ['--env <id>', 'environment', "the environment (default: the token's, else default)"],
  ['--free', 'free', "use the environment's free tier"],
  ['--resource <id=amount>', 'resources', 'a declared resource, such as nic0=1; repeatable', paired],
  ['--cpu <cores>', 'resources.cpu', 'such as 4, 0.5 or 500m'],
  ['--ram <size>', 'resources.ram', 'such as 64GiB'],
  ['--disk <size>', 'resources.disk', 'such as 100GB'],
  ['--ports <count>', 'resources.ports', "ports from the node's range"],
  ['--pin-cores', 'pinCores', 'take whole cores that no one else runs on'],
  ['--gpus <count>', 'gpu.count', 'whole GPUs, or a share of one such as 0.5'],
  ['--vram <size>', 'gpu.vram', 'a slice of each GPU, by memory'],
  ['--share <fraction>', 'gpu.share', 'a slice of each GPU, as a fraction'],
  ['--gpu-model <models>', 'gpu.models', 'any of these, such as A100,H100', listed],
  ['--compute-capability <least>', 'gpu.minComputeCapability', 'such as 8.0'],
  ['--linked', 'gpu.linked', 'all GPUs in one NVLink group'],
  ['--model <name>', 'model.name', 'fit a model, in place of --gpus'],
  ['--model-vram <size>', 'model.vram', 'the memory that the whole model needs'],
  ['--layers <count>', 'model.layers', "the model's layers"],
  ['--gpu-layers <count>', 'model.gpuLayers', 'the layers to put on GPUs (default: auto)'],
  ['--split <node|cluster>', 'model.split', 'cluster lets the model span nodes'],
  ['--offload', 'model.offload', 'put the layers that do not fit in RAM'],
  ['--node <names>', 'nodes', 'only these nodes, by name or id', listed],
  ['--label <key=value>', 'placement.required.labels', 'a label that the node must have; repeatable', paired],
  ['--prefer <key=value>', 'placement.preferred', 'a label that the node should have; repeatable', preferred],
  ['--arch <names>', 'placement.required.architectures', 'any of these architectures', listed],
  ['--runtime <name>=version>', 'placement.required.runtimes', "such as 'cuda>=12.4'; repeatable", runtimes],
  ['--feature <names>', 'placement.required.features', 'all of these features', listed],
  ['--members <count>', 'members', 'a gang: this many nodes, each with the amounts asked'],
  ['--same-label <key>', 'sameLabel', "all members share this label's value"],
  ['--strategy <pack|spread>', 'strategy', 'how to choose among nodes (default: pack)'],
  ['--ttl <duration>', 'ttl', 'the renewable lease, or none'],
  ['--duration <duration>', 'duration', 'the fixed upper limit'],
  ['--wait <duration>', 'wait', 'how long it may queue'],
  ['--priority <number>', 'priority', 'higher is served first (default: 0)'],
  ['--preemptible', 'preemptible', 'it may be evicted'],
];

export function addRequestFlags(command: Command): Command {
  command.optionsGroup('Request:').option('-f, --file <file>', 'YAML, JSON or CSV; - is stdin. Flags override it');
  for (const [flag, , help, gather] of FLAGS) {
    const option = new Option(flag, help);
    command.addOption(gather ? option.argParser((value, earlier: unknown) => gather(value, earlier as never)) : option);
  }
  return command.optionsGroup('Options:');
}

/** The one request of `-f` and the flags, checked. `fixed` overrides both: `run` gives its command there. */
export function readRequest(flags: RequestFlags, fixed: RequestDocument = {}): RequestDocument {
  const input = readRequestOrTable(flags, fixed);
  if (Array.isArray(input)) throw fileError(flags.file ?? '', undefined, 'is a table; this command takes one request');
  return input;
}

export function readRequestOrTable(flags: RequestFlags, fixed: RequestDocument = {}): RequestDocument | Task[] {
  const given = overlay(fieldsOf(flags), fixed);
  if (flags.file === undefined) return blamingFlags(flags, () => checked(given));
  const { file } = flags;
  const input = readRequests(file);
  if ('tasks' in input) return blamingFlags(flags, () => input.tasks.map((task) => completed(task, given)));
  const { tree } = input;
  const value = isMapping(tree.value) ? overlay(tree.value, given) : tree.value;
  return blamingFlags(flags, () => checkTree(file, { ...tree, value }, requestDocument).written);
}

function checked(document: Fields): RequestDocument {
  validate(requestDocument, document);
  return document;
}

/** One key for a table stands for one key for each row, so that the whole table can be sent again. */
function completed(task: Task, given: Fields): Task {
  if (Object.keys(given).length === 0) return task;
  const key = typeof given.key === 'string' && given.key ? { key: `${given.key}:${task.line}` } : {};
  const document = overlay(task.document, { ...given, ...key });
  return { ...task, document, request: validate(requestDocument, document) };
}

const valueOf = (flags: RequestFlags, flag: string): unknown => Reflect.get(flags, new Option(flag).attributeName());

function fieldsOf(flags: RequestFlags): Fields {
  let fields: Fields = {};
  for (const [flag, field] of FLAGS) {
    const value = valueOf(flags, flag);
    if (value === undefined) continue;
    const nested = field.split('.').reduceRight((inner: unknown, key) => ({ [key]: inner }), value) as Fields;
    fields = overlay(fields, field === 'gpu.count' ? { gpu: gpuFields(value) } : nested);
  }
  return fields;
}

/** The short form of `gpu`, as fields that others can be added to. */
function gpuFields(gpu: unknown): Fields {
  if (isMapping(gpu)) return gpu;
  return Number(gpu) > 0 && Number(gpu) < 1 ? { count: 1, share: gpu } : { count: gpu };
}

function overlay(below: Fields, above: Fields): Fields {
  const entries = Object.entries(above).map(([key, value]): [string, unknown] => {
    const under = Object.hasOwn(below, key) ? below[key] : undefined;
    if (!isMapping(value) || under === undefined) return [key, value];
    if (key === 'gpu' && (isMapping(under) || !('count' in value))) return [key, { ...gpuFields(under), ...value }];
    return [key, isMapping(under) ? overlay(under, value) : value];
  });
  return { ...below, ...Object.fromEntries(entries) };
}

/** A fault in a field that a flag set is the flag's, and not that of a line of the file. */
function blamingFlags<T>(flags: RequestFlags, read: () => T): T {
  try {
    return read();
  } catch (error) {
    const path = error instanceof BerthError ? error.details.path : undefined;
    if (!(error instanceof BerthError) || path === undefined) throw error;
    const sets = ([flag, field]: (typeof FLAGS)[number]): boolean => {
      const value = valueOf(flags, flag);
      const fields = isMapping(value)
        ? Object.keys(value).map((key) => formatPath([...field.split('.'), key]))
        : [field];
      return value !== undefined && fields.some((set) => path === set || path.startsWith(`${set}[`));
    };
    const flag = FLAGS.findLast(sets)?.[0].split(' ')[0];
    if (!flag) throw error;
    const problem =
      error instanceof InvalidField ? error.message : error.message.slice(error.message.indexOf(`: ${path} `) + 2);
    throw new BerthError('invalid', `${flag}: ${problem}`, { path });
  }
}

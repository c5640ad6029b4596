// The source of a decoder and an encoder for each protobuf message, over the reader and writer in libs/model/wire.
// A decoder builds the final plain object at once. Those of protobuf libraries build class instances that must then be
// copied, which costs several times as much on the path of every request.

const SCALARS = {
  bool: { wireType: 0, empty: 'false', type: 'boolean' },
  uint32: { wireType: 0, empty: '0', type: 'number', packs: true },
  double: { wireType: 1, empty: '0', type: 'number', packs: true },
  string: { wireType: 2, empty: "''", type: 'string' },
  bytes: { wireType: 2, empty: 'NO_BYTES', type: 'Uint8Array' },
};
const DELIMITED = 2;

function describe(field) {
  const { name, id, type, map, repeated, resolvedType, partOf } = field;
  const scalar = SCALARS[type];
  const optional = field.options?.proto3_optional === true;
  const mapIsKnown = field.keyType === 'string' && ['string', 'double'].includes(type);
  const known = map ? mapIsKnown : scalar ? !(repeated && type === 'bool') : resolvedType?.fields;
  if (!known || (partOf && !optional)) throw new Error(`${field.fullName} is of a kind that has no codec yet.`);
  const tag = id * 8 + (scalar && !map ? scalar.wireType : DELIMITED);
  const packedTag = repeated && scalar?.packs ? id * 8 + DELIMITED : undefined;
  return { name, type, map, repeated, optional, scalar, tag, packedTag, message: resolvedType?.name };
}

function emptyOf({ map, repeated, optional, scalar }) {
  if (optional) return undefined;
  if (map) return 'r.frugal ? NO_ENTRIES : {}';
  return repeated ? 'r.frugal ? NO_ITEMS : []' : (scalar?.empty ?? 'null');
}

function readCase({ name, type, map, repeated, scalar, tag, packedTag, message }) {
  if (map)
    return `case ${tag}: r.entry(m.${name} === NO_ENTRIES ? (m.${name} = {}) : m.${name}, ${type === 'string'}); break;`;
  // A message that comes twice is merged.
  const value = scalar ? `r.${type}()` : `read${message}(r, r.open(), ${repeated ? 'undefined' : `m.${name}`})`;
  if (!repeated) return `case ${tag}: m.${name} = ${value}; break;`;
  const add = `{ const item = ${value}; if (m.${name}.length === 0) m.${name} = [item]; else m.${name}.push(item); }`;
  const packed = `case ${packedTag}: { const last = r.open(); while (r.at < last) ${add} r.close(last); break; }`;
  return `case ${tag}: ${add} break;${packedTag ? ` ${packed}` : ''}`;
}

function writeValue({ type, message }, tag, value) {
  if (message) return `{ const mark = w.open(${tag}); write${message}(w, ${value}); w.close(mark); }`;
  return type === 'bool' ? `w.uint32(${tag}, ${value} ? 1 : 0);` : `w.${type}(${tag}, ${value});`;
}

function writeField(field) {
  const { name, type, map, repeated, optional, message, tag, packedTag } = field;
  const value = `m.${name}`;
  if (map) return `w.${type === 'string' ? 'texts' : 'numbers'}(${tag}, ${value});`;
  if (repeated) {
    const each = `for (let i = 0; i < ${value}.length; i++) ${writeValue(field, packedTag ? 0 : tag, `${value}[i]`)}`;
    return `if (${value}?.length) ${packedTag ? `{ const mark = w.open(${packedTag}); ${each} w.close(mark); }` : each}`;
  }
  const isSet = { double: `(${value} ?? 0) !== 0`, bytes: `${value}?.length` }[type] ?? value;
  return `if (${optional || message ? `${value} != null` : isSet}) ${writeValue(field, tag, value)}`;
}

function sourceOf(name, fields) {
  const empties = fields.flatMap((field) => (emptyOf(field) ? `${field.name}: ${emptyOf(field)}` : []));
  return `
function read${name}(r, end, m) {
  m ??= { ${empties.join(', ')} };
  while (r.at < end) {
    const tag = r.size();
    switch (tag) {
      ${fields.map(readCase).join('\n      ')}
      default: r.skip(tag);
    }
  }
  r.close(end);
  return m;
}
function write${name}(w, m) {
  ${fields.map(writeField).join('\n  ')}
}
export const ${name} = { read: read${name}, write: write${name} };`;
}

function typingsOf(name, fields) {
  const typeOf = ({ map, repeated, scalar, message }) => {
    const item = scalar?.type ?? message;
    return map ? `Record<string, ${item}>` : repeated ? `${item}[]` : item;
  };
  const members = fields.map((field) => `${field.name}?: ${typeOf(field)} | null;`);
  return `export interface ${name} { ${members.join(' ')} }\nexport declare const ${name}: Generated<${name}>;`;
}

/** `types` are resolved protobufjs message types. */
export function codecSource(types) {
  const all = (render) => types.map((type) => render(type.name, type.fieldsArray.map(describe))).join('\n');
  return {
    source: `const NO_BYTES = Buffer.alloc(0), NO_ITEMS = [], NO_ENTRIES = {};\n${all(sourceOf)}\n`,
    typings: `import type { Generated } from '../codec.js';\n${all(typingsOf)}\n`,
  };
}

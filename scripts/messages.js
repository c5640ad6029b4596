import fs from 'node:fs';
import path from 'node:path';
import protobuf from 'protobufjs';
import { root } from './tool.js';

/** Every message of berth.v1, as protobufjs reads it. */
export function loadMessages() {
  const schemas = new protobuf.Root();
  schemas.resolvePath = (_, file) => path.join(root, 'proto', file);
  const files = fs.readdirSync(path.join(root, 'proto/berth/v1')).sort();
  schemas.loadSync(files.map((name) => `berth/v1/${name}`)).resolveAll();
  return schemas.lookup('berth.v1').nestedArray;
}

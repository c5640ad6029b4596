// Writes the protobuf codecs and their typings to libs/model/generated.
import fs from 'node:fs';
import path from 'node:path';
import { codecSource } from './codec-source.js';
import { loadMessages } from './messages.js';
import { root } from './tool.js';

const folder = path.join(root, 'libs/model/generated');
const { source, typings } = codecSource(loadMessages());

fs.mkdirSync(folder, { recursive: true });
for (const [name, text] of Object.entries({ 'proto.js': source, 'proto.d.ts': typings })) {
  const file = path.join(folder, name);
  // Tests that are running may be reading it.
  if (!fs.existsSync(file) || fs.readFileSync(file, 'utf8') !== text) fs.writeFileSync(file, text);
}

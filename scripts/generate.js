// Writes the protobuf codecs and their typings to libs/model/generated, when the schemas are newer than they are.
import fs from 'node:fs';
import path from 'node:path';
import { root, runTool } from './tool.js';

const schemaDir = path.join(root, 'proto/berth/v1');
const output = path.join(root, 'libs/model/generated/proto.js');
const schemas = fs.readdirSync(schemaDir).map((name) => path.join(schemaDir, name));
const changedMs = (file) => fs.statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (schemas.some((schema) => changedMs(schema) >= changedMs(output))) {
  fs.mkdirSync(path.dirname(output), { recursive: true });
  runTool('protobufjs-cli/bin/pbjs', [
    ...['-t', 'static-module', '-w', 'esm', '--dts', '-r', 'berth', '-p', path.join(root, 'proto'), '-o', output],
    ...['--no-create', '--no-verify', '--no-delimited', '--no-typeurl', '--no-service'],
    ...schemas,
  ]);
}

// Writes schemas/*.json from the built source. `npm run schemas` builds first.
import fs from 'node:fs';
import path from 'node:path';
import { jsonSchemas } from '../dist/libs/files/json-schemas.js';
import { root } from './tool.js';

for (const [name, schema] of Object.entries(jsonSchemas())) {
  fs.writeFileSync(path.join(root, 'schemas', `${name}.json`), `${JSON.stringify(schema, null, 2)}\n`);
}

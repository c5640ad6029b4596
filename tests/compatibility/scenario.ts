// What a user of the release does with it. Each version must give the same answers.
import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import type { Site } from './site.js';

const ENVIRONMENTS = [{ id: 'lab', resources: [{ id: 'gpu', total: 8 }], prices: { cpu: 0.03, gpu: 2 } }];

export const KEYED_REQUEST = 'reserve --name whole --key whole --gpus 1 --node big --cpu 2 --tag project=a --ttl none';

/** Leaves three live reservations, a waiter, a token, a cordon and some history. Returns each step's answer. */
export async function runScenario(site: Site) {
  fs.writeFileSync(path.join(site.up.home, 'environments.json'), JSON.stringify({ environments: ENVIRONMENTS }));
  await site.startFleet();
  return { cli: await useCli(site), sdk: await site.runSdkProgram(), http: await useHttp(site) };
}

async function useCli({ json }: Site) {
  const apply = await json('apply -f environments.json');
  const token = await json('token create ci --role client --env lab');
  const whole = await json(`${KEYED_REQUEST} --token ${token.value.token}`);
  const slice = await json('reserve --name slice --env lab --vram 20GiB --gpu-model A100 --ttl 1h');
  const gang = await json('reserve --name gang --gpus 1 --members 2 --label zone=b --same-label zone --ttl none');
  const waiter = await json('reserve --name waiter --env lab --gpus 2 --node big --wait 1d --ttl none --detach');
  const model = await json('explain --model m --model-vram 20GiB --layers 32 --node left');
  const never = await json('reserve --gpus 9');
  const renew = await json(`renew ${slice.value.id} --ttl 2h`);
  const cordon = await json('node cordon right --reason fan');
  const queue = await json('queue');
  const nodes = await json('nodes');
  const usage = await json('usage --by environment');
  const audit = await json('audit');
  return { apply, token, whole, slice, gang, waiter, model, never, renew, cordon, queue, nodes, usage, audit };
}

async function useHttp({ http }: Site) {
  const reserve = await http('POST', '/v1/reservations', { name: 'by-http', gpu: 1, nodes: ['spare'], ttl: '1h' });
  const route = `/v1/reservations/${reserve.value.id}`;
  return {
    reserve,
    renew: await http('POST', `${route}/renew`, { ttl: '2h' }),
    release: await http('DELETE', route),
    refused: await http('POST', '/v1/reservations', { gpu: 2, nodes: ['big'] }),
    drain: await http('POST', '/v1/nodes/left/drain', { dryRun: true }),
    byTag: await http('GET', '/v1/reservations?tag=project=a'),
    byLabel: await http('GET', '/v1/nodes?label=zone=a'),
    environments: await http('GET', '/v1/environments'),
  };
}

/** These fields differ from run to run, or hold words for people. */
const VARYING = /^(message|notice|token|join|fencingToken|seq|time|since|until|hours|cost|\w+At)$/;

/** An answer as a pattern for `toMatchObject`, in which a field that varies between runs keeps only its type. */
export function withoutVarying(value: unknown, varies = false): unknown {
  if (value === null) return null;
  if (Array.isArray(value)) return value.map((item) => withoutVarying(item, varies));
  if (typeof value === 'object') {
    const fields = Object.entries(value);
    return Object.fromEntries(fields.map(([key, field]) => [key, withoutVarying(field, varies || VARYING.test(key))]));
  }
  const isReservationId = typeof value === 'string' && /^r[a-z0-9]{10}([a-z]{3})?$/.test(value);
  return varies || isReservationId ? expect.any(value.constructor) : value;
}

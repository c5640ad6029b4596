import { execFile } from 'node:child_process';
import fs from 'node:fs';
import net from 'node:net';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { gpuKey as keyOf, PROCESSES_LABEL } from '../../libs/model/index.js';
import { waitUntil } from '../support/wait.js';
import { berthUp, gpuNode } from './berth-up.js';
import { checkedClient } from './checked-client.js';

let up, api, send, viewer, client;
const get = async (path) => (await send(`GET ${path}`)).body;
const reserve = async (request) => (await send('POST /v1/reservations', request)).body;
const refusal = (status, code, message = '') => ({
  status,
  body: { error: { code, message: expect.stringContaining(message) } },
});
const CORE = { resources: { cpu: 0.1 } };

beforeAll(async () => {
  up = await berthUp(['--require-approval']);
  api = await checkedClient(up.url, up.token);
  send = api.send;
  [viewer, client] = [await up.tokenFor('vera', 'viewer'), await up.tokenFor('carl', 'client', '--exec')];
  const readings = [{ usedBytes: 2 ** 30, foreignBytes: 2 ** 30, utilizationPercent: 3 }];
  await up.join(gpuNode('a', 2, { labels: { zone: 'x' }, readings }), gpuNode('b/ü 1', 2));
  for (const { id, state } of await up.admin.nodes())
    if (state === 'pending') await send(`POST /v1/nodes/${id}/approve`);
  await waitUntil('every node takes work', async () => (await up.admin.nodes()).every(({ synced }) => synced));
});
afterEach(async () => {
  await Promise.all((await up.admin.reservations()).map(({ id }) => up.admin.release(id, { force: true })));
});
afterAll(() => up?.stop());

describe('reservations', () => {
  test('its command reaches only its holder and admins', async () => {
    const request = { gpu: 99, wait: '1m', command: ['echo', 'a b'] };
    const path = `/v1/reservations/${(await send('POST /v1/reservations', request)).body.id}`;
    expect((await get(`${path}/command`)).command).toEqual(['echo', 'a b']);
    expect(await send(`GET ${path}/command`, undefined, { token: client })).toMatchObject(refusal(403, 'forbidden'));
    await send(`DELETE ${path}`);
  });

  test('one is granted, reported on, renewed and released', async () => {
    const { status, headers, body } = await send(
      'POST /v1/reservations',
      { gpu: 1, tags: { a: 'b=c' } },
      { token: client },
    );
    const path = headers.get('location');
    expect([status, path]).toEqual([201, `/v1/reservations/${body.id}`]);
    expect(body).toMatchObject({ principal: 'carl', state: 'active' });
    expect((await send(`POST ${path}/report`, { phase: 'downloading', progress: 5 })).body.progress).toBe(5);
    expect((await send(`POST ${path}/renew`, { ttl: '2h' })).body.expiresAt > body.expiresAt).toBe(true);
    expect((await send(`POST ${path}/renew`)).status).toBe(200);
    expect((await get('/v1/reservations?tag=a=b=c&principal=carl&state=')).items).toMatchObject([{ id: body.id }]);
    expect((await get('/v1/reservations?tag=a=other')).items).toEqual([]);
    expect((await send(`DELETE ${path}`, undefined, { token: client })).body).toMatchObject({
      state: 'ended',
      reason: 'released',
    });
    expect(await send(`POST ${path}/renew`, undefined, { token: client })).toMatchObject(refusal(409, 'ended'));
    await expect.poll(async () => (await get('/v1/history?principal=carl')).items).toMatchObject([{ id: body.id }]);
  });

  test('an Idempotency-Key makes a retry safe', async () => {
    const post = (body, key = 'k1') => send('POST /v1/reservations', body, { 'idempotency-key': key });
    const first = await post(CORE);
    expect(await post(CORE, '"k1"')).toMatchObject({ status: 200, body: { id: first.body.id } });
    expect(await post({ gpu: 1 })).toMatchObject(refusal(409, 'conflict'));
    expect(await post({ ...CORE, key: 'k2' })).toMatchObject(refusal(400, 'invalid', 'Idempotency-Key'));
  });

  test('a waiter is queued, and `wait` answers when it is granted', async () => {
    const request = { gpu: 2, nodes: ['b/ü 1'] };
    const holder = await reserve(request);
    expect(await send('POST /v1/reservations', request)).toMatchObject(refusal(409, 'no_capacity'));
    expect(await send('POST /v1/reservations', { gpu: 64 })).toMatchObject(refusal(422, 'unsatisfiable'));
    const { status, body } = await send('POST /v1/reservations', { ...request, wait: '5m' });
    expect([status, (await get('/v1/queue')).items[0].id]).toEqual([202, body.id]);
    expect((await get(`/v1/reservations/${body.id}?wait=10ms`)).state).toBe('queued');
    const waiting = get(`/v1/reservations/${body.id}?wait=1m`);
    await send(`DELETE /v1/reservations/${holder.id}`);
    expect((await waiting).state).toBe('active');
  });

  test('a duration is extended, and only once for one Idempotency-Key', async () => {
    const { id, deadline } = await reserve({ ...CORE, duration: '1h' });
    const extend = () => send(`POST /v1/reservations/${id}/extend`, { by: '30m' }, { 'idempotency-key': 'e1' });
    await extend();
    expect(Date.parse((await extend()).body.deadline) - Date.parse(deadline)).toBe(1_800_000);
  });

  test('pages cover a list once', async () => {
    const made = [await reserve(CORE), await reserve(CORE), await reserve(CORE)];
    const first = await get('/v1/reservations?limit=2');
    const second = await get(`/v1/reservations?limit=2&cursor=${encodeURIComponent(first.next)}`);
    expect([...first.items, ...second.items].map(({ id }) => id)).toEqual(made.map(({ id }) => id));
    expect(second.next).toBeNull();
  });

  test("a command's output goes to its holder and not to others", async () => {
    const { id } = await reserve({ ...CORE, command: ['echo', 'hello'] });
    expect((await get(`/v1/reservations/${id}?wait=1m&until=ended`)).reason).toBe('completed');
    expect(atob((await get(`/v1/reservations/${id}/logs`)).chunks[0].data)).toBe('hello\n');
    expect(await send(`GET /v1/reservations/${id}/logs`, undefined, { token: client })).toMatchObject(
      refusal(403, 'forbidden'),
    );
  });

  test("what is typed reaches a command's terminal", async () => {
    const command = ['sh', '-c', 'read code; exit $code'];
    const { id } = await reserve({ ...CORE, command, terminal: { rows: 24, columns: 80 } });
    const type = () => send(`POST /v1/reservations/${id}/input`, { offset: 0, data: btoa('7\n') });
    await expect.poll(async () => (await type()).body).toEqual({ nextOffset: 2 });
    expect((await get(`/v1/reservations/${id}?wait=1m&until=ended`)).exitCode).toBe(7);
  });

  test('a dry run answers 200 whether it fits or not', async () => {
    const explain = (request) => send('POST /v1/explain', request, { token: viewer });
    const model = { name: 'm', vram: '120GiB', layers: 60, split: 'cluster' };
    expect(await explain({ model })).toMatchObject({ status: 200, body: { fits: true } });
    expect(await explain({ gpu: 64 })).toMatchObject({ status: 200, body: { fits: false } });
  });
});

describe('jobs', () => {
  const submit = (job, options = { token: client }) => send('POST /v1/jobs', { ...CORE, ...job }, options);
  const HELD_BACK = { command: ['true'], nodes: ['absent'], wait: '1h' };

  test('one is stored, waited for and retried', async () => {
    const { status, headers, body } = await submit({ name: 'pair', command: ['test', '0', '=', '1'], array: '0-1' });
    const path = headers.get('location');
    expect([status, path]).toEqual([201, `/v1/jobs/${body.id}`]);
    expect(await get(`${path}?wait=1m`)).toMatchObject({ state: 'failed', counts: { failed: 2 } });
    expect((await send(`POST ${path}/retry`, undefined, { token: client })).body.counts.failed).toBe(0);
    expect((await get(`${path}?wait=1m`)).state).toBe('failed');
    const { items } = await get(`${path}/tasks?state=failed`);
    expect(items).toMatchObject([0, 1].map((index) => ({ index, attempts: 2, exitCode: 1 })));
    expect((await send('GET /v1/find/pair:1', undefined, { token: client })).body).toEqual({
      job: body.id,
      index: 1,
      reservation: items[1].reservation,
    });
    expect((await get('/v1/jobs')).items).toEqual([]);
    expect((await get('/v1/jobs?all&principal=carl')).items).toMatchObject([{ id: body.id }]);
  });

  test('a key makes a retry safe, `wait` runs out, and DELETE cancels a task or the job', async () => {
    const post = (job) => submit(job, { token: client, 'idempotency-key': 'j1' });
    const { body: job } = await post({ ...HELD_BACK, array: '1-3' });
    expect(await post({ ...HELD_BACK, array: '1-3' })).toMatchObject({ status: 200, body: { id: job.id } });
    expect(await post(HELD_BACK)).toMatchObject(refusal(409, 'conflict', job.id));
    expect((await get(`/v1/jobs/${job.id}?wait=10ms`)).state).toBe('waiting');
    const waiting = get(`/v1/jobs/${job.id}?wait=1m`);
    expect((await send(`DELETE /v1/jobs/${job.id}?index=2`)).body.counts).toMatchObject({ waiting: 2, cancelled: 1 });
    await send(`DELETE /v1/jobs/${job.id}`);
    expect(await waiting).toMatchObject({ state: 'cancelled', cause: 'operator' });
  });

  test('a list that fills a body is stored whole, although it is too long for one message', async () => {
    const each = Array.from({ length: 250_000 }, (_, at) => at % 10);
    const { body: job } = await submit({ ...HELD_BACK, each });
    expect((await get(`/v1/jobs/${job.id}/tasks?cursor=249999`)).items).toMatchObject([{ index: 249_999, item: '9' }]);
    await send(`DELETE /v1/jobs/${job.id}`);
  });

  test('a list can be sent in parts, and its items and variables reach only the holder and admins', async () => {
    const { body: job } = await submit({ ...HELD_BACK, each: ['first'], eachCount: 2, env: { SECRET: 'hunter2' } });
    const path = `/v1/jobs/${job.id}`;
    const read = (suffix, token) => send(`GET ${path}${suffix}`, undefined, { token });
    await send(`POST ${path}/items`, { offset: 1, items: ['second'] }, { token: client });
    expect((await read('/tasks', client)).body.items.map(({ item }) => item)).toEqual(['first', 'second']);
    expect((await read('/command', client)).body.env).toEqual({ SECRET: 'hunter2' });
    const other = await up.tokenFor('olga', 'client');
    const seen = [await read('', other), await read('/tasks', other), await read('/tasks', viewer)];
    expect(JSON.stringify(seen.map(({ body }) => body))).not.toMatch(/first|second|hunter2/);
    expect(await read('/command', other)).toMatchObject(refusal(403, 'forbidden'));
    expect(await send(`DELETE ${path}`, undefined, { token: other })).toMatchObject(refusal(403, 'forbidden'));
    await send(`DELETE ${path}`);
  });
});

test('nodes are listed, cordoned, drained and removed', async () => {
  expect((await get('/v1/nodes?label=zone=x')).items).toMatchObject([{ name: 'a', gpus: [{ foreign: 2 ** 30 }, {}] }]);
  const path = `/v1/nodes/${encodeURIComponent('b/ü 1')}`;
  await reserve({ ...CORE, nodes: ['b/ü 1'] });
  expect((await send(`POST ${path}/cordon`, { reason: 'fan' })).body).toMatchObject({
    state: 'cordoned',
    reason: 'fan',
  });
  expect((await send(`POST ${path}/uncordon`)).body.state).toBe('online');
  expect((await send(`POST ${path}/drain?dryRun=true`)).body.reservations).toHaveLength(1);
  expect((await get(path)).state).toBe('online');
  await up.join(gpuNode('spare', 1));
  expect((await send('DELETE /v1/nodes/spare?force=true')).status).toBe(200);
});

test('a booking is accepted as queued, is on the calendar beside maintenance, and a clash has the earliest start', async () => {
  const request = { gpu: 2, nodes: ['a'], start: '+2h', duration: '1h' };
  const { status, body } = await send('POST /v1/reservations', request);
  expect([status, body.state, body.estimatedStart]).toEqual([202, 'queued', body.booking.start]);
  expect(await send('POST /v1/reservations', request)).toMatchObject({
    status: 409,
    body: { error: { code: 'no_capacity', earliestStart: body.booking.end } },
  });
  const noZone = { ...request, start: '2027-01-05 09:00' };
  expect(await send('POST /v1/reservations', noZone)).toMatchObject(refusal(400, 'invalid', 'zone'));
  expect((await get(`/v1/reservations/${body.id}?wait=10ms`)).booking).toEqual(body.booking);

  await send('POST /v1/nodes/a/drain', { at: '+4h', for: '1h' });
  const { items } = await get('/v1/calendar?node=a&days=1&from=%2B1h');
  await send('POST /v1/nodes/a/uncordon');
  expect(items).toMatchObject([{ name: 'a', entries: [{ kind: 'booking', id: body.id }, { kind: 'maintenance' }] }]);
  const soon = await reserve({ ...CORE, start: '+200ms', duration: '1h' });
  expect((await get(`/v1/reservations/${soon.id}?wait=1m`)).state).toBe('active');
});

test('environments are applied from YAML, billed and removed', async () => {
  const yaml = '\ufeffenvironments:\r\n  - id: team/a\r\n    prices: { cpu: 9 }\r\n    free: { maxJobs: 1 }\r\n';
  const put = (query, body = yaml) =>
    send(`PUT /v1/environments${query}`, body, { 'content-type': 'application/yaml' });
  const ids = async () => (await get('/v1/environments')).items.map(({ id }) => id);
  expect((await put('?dryRun=true')).body).toMatchObject({ dryRun: true, changes: [{ action: 'created' }] });
  expect(await put('', `${yaml}    maxJob: 1\n`)).toMatchObject({ status: 400, body: { error: { line: 5 } } });
  expect(await ids()).toEqual(['default']);
  await put('');
  expect(await ids()).toContain('team/a');
  const { id } = await reserve({ ...CORE, environment: 'team/a', tags: { p: '=1+1' } });
  await expect.poll(() => get('/v1/usage.csv?by=environment,tag:p')).toContain("team/a,'=1+1,1,");
  expect((await get('/v1/usage?by=environment&since=1h&step=10m')).rows[0].start).toBeDefined();
  expect((await get('/v1/audit')).ok).toBe(true);
  await up.admin.release(id);
  expect((await send('DELETE /v1/environments/team%2Fa')).body.changes).toMatchObject([{ action: 'removed' }]);
});

describe('events', () => {
  async function take(stream, count) {
    const blocks = [];
    for await (const block of stream) if (block.data && blocks.push(block) === count) break;
    return blocks;
  }

  test('a stream that resumes has no gap and no repeat', async () => {
    const { next } = await get('/v1/events/page?fromNow=true');
    expect((await get('/v1/events/earlier?limit=1')).items).toMatchObject([{ seq: next }]);
    const made = await Promise.all(Array.from({ length: 300 }, () => up.admin.reserve(CORE)));
    const query = `?after=${next}&type=reservation.granted`;
    const before = await take(api.events(query), 7);
    const resumed = take(api.events(query, { 'last-event-id': before.at(-1).id }), 294);
    made.push(await reserve(CORE));
    const ids = [...before, ...(await resumed)].map(({ data }) => data.data.id);
    expect(ids.sort()).toEqual(made.map(({ id }) => id).sort());
  });

  test('a stream from now gives a position before any event', async () => {
    const stream = api.events('?fromNow=true&type=cluster');
    expect((await stream.next()).value).toEqual({ id: expect.stringMatching(/^\d+$/) });
    await stream.return();
    expect(await send('GET /v1/events', undefined, { 'last-event-id': 'x' })).toMatchObject(refusal(400, 'invalid'));
  });

  test('a position that the stream does not have is refused, not skipped', async () => {
    const headers = { 'last-event-id': String(Number.MAX_SAFE_INTEGER) };
    expect(await send('GET /v1/events', undefined, headers)).toMatchObject(refusal(410, 'events_gone'));
  });

  test('one token gets 64 streams, and another once it closes one', async () => {
    const open = () => send('GET /v1/events?fromNow=true', undefined, { token: client });
    const streams = await Promise.all(Array.from({ length: 64 }, open));
    expect(await open()).toMatchObject(refusal(429, 'overloaded'));
    await streams.pop().body.cancel();
    await expect.poll(async () => streams[streams.push(await open()) - 1].status).toBe(200);
    await Promise.all(streams.map(({ body }) => body.cancel?.()));
  });

  test('a reader that takes nothing is dropped', async () => {
    const metric = async (name) =>
      Number(new RegExp(`^berth_gateway_${name} (.*)`, 'm').exec(await get('/metrics'))[1]);
    const socket = net.connect(Number(new URL(up.url).port), '127.0.0.1').on('error', () => undefined);
    socket.write(`GET /v1/events HTTP/1.1\r\nHost: berth\r\nAuthorization: Bearer ${viewer}\r\n\r\n`);
    // About 12 MB of events, which is more than the buffers of both sockets hold.
    const tags = Object.fromEntries(Array.from({ length: 16 }, (_, at) => [`${at}`.padEnd(128, 'k'), 'v'.repeat(256)]));
    const churn = async () => up.admin.release((await up.admin.reserve({ ...CORE, tags })).id);
    for (let round = 0; round < 9; round++) await Promise.all(Array.from({ length: 100 }, churn));
    await expect.poll(() => metric('slow_readers_total'), { interval: 250 }).toBe(1);
    expect(await metric('event_streams')).toBe(0);
    socket.destroy();
  });

  test('revoking a token ends its stream', async () => {
    const token = await up.tokenFor('rita', 'viewer');
    const stream = api.events('?fromNow=true&type=cluster', { token });
    await stream.next();
    await up.run('token', 'revoke', 'rita');
    expect(await take(stream, 1)).toMatchObject([{ event: 'error' }]);
    expect(await send('GET /v1/whoami', undefined, { token })).toMatchObject(refusal(401, 'unauthenticated'));
  });
});

describe('bad input', () => {
  const POST = 'POST /v1/reservations';
  test.each([
    ['malformed JSON', POST, '{"gpu": ', {}, refusal(400, 'invalid', 'not valid JSON')],
    ['a list for a body', POST, '[]', {}, refusal(400, 'invalid', 'mapping')],
    ['bytes that are not UTF-8', POST, Buffer.from([0x7b, 0xff]), {}, refusal(400, 'invalid', 'UTF-8')],
    ['no body', POST, undefined, {}, refusal(400, 'invalid')],
    [
      'a wrong content type',
      POST,
      '{"gpu":1}',
      { 'content-type': 'text/plain' },
      refusal(400, 'invalid', 'Content-Type'),
    ],
    ['a broken content type', POST, '{"gpu":1}', { 'content-type': ';;' }, refusal(400, 'invalid', 'Content-Type')],
    ['an oversized body', POST, { name: 'x'.repeat(600_000) }, {}, refusal(413, 'invalid', '512 KiB')],
    ['a misspelt field', POST, { gpus: 1 }, {}, refusal(400, 'invalid', 'did you mean gpu')],
    ['a field named __proto__', POST, '{"gpu":1,"__proto__":{}}', {}, refusal(400, 'invalid', '__proto__')],
    ['a field in the query', `${POST}?dryRun=true`, CORE, {}, refusal(400, 'invalid', 'dryRun')],
    ['another id in the body', 'POST /v1/nodes/a/cordon', { id: 'b' }, {}, refusal(400, 'invalid', 'differs')],
    ['an unknown parameter', 'GET /v1/nodes?stat=online', undefined, {}, refusal(400, 'invalid', 'did you mean state')],
    ['a repeated parameter', 'GET /v1/nodes?limit=1&limit=2', undefined, {}, refusal(400, 'invalid', 'more than once')],
    ['too long a wait', 'GET /v1/reservations/x?wait=1h', undefined, {}, refusal(400, 'invalid', 'at most 5m')],
    ['a broken path', 'GET /v1/nodes/%E0%A4%A', undefined, {}, refusal(400, 'invalid', 'percent-encoded')],
    ['oversized headers', 'GET /v1/nodes', undefined, { cookie: 'x'.repeat(20_000) }, refusal(413, 'invalid')],
    ['an unknown id', 'GET /v1/reservations/none', undefined, {}, refusal(404, 'not_found')],
    ['an unknown route', 'GET /v1/node', undefined, {}, refusal(404, 'not_found', '/openapi.json')],
    ['an unknown method', 'PATCH /v1/nodes', undefined, {}, refusal(404, 'not_found')],
    ['a file outside the dashboard', 'GET /assets/..%2F..%2Fcli%2Fmain.js', undefined, {}, refusal(404, 'not_found')],
  ])('%s gets the error document and changes nothing', async (_, line, body, headers, expected) => {
    expect(await send(line, body, headers)).toMatchObject(expected);
    expect(await up.admin.reservations()).toEqual([]);
  });

  test('what is not HTTP gets the error document', async () => {
    const socket = net.connect(Number(new URL(up.url).port), '127.0.0.1');
    socket.write('hello\r\n\r\n');
    expect(await text(socket)).toMatch(/^HTTP\/1.1 400.*"code":"invalid"/s);
  });
});

test("a process is adopted for its own user, and its node's recent use is read", async () => {
  const process = { pid: 41, started: '7', namespace: 'n' };
  let gpuKey;
  const answers = {
    inspect: async ({ witness }) => ({
      process,
      user: 'nobody',
      program: 'train',
      isPrincipals: witness === 42,
      gpus: [{ gpuKey, pid: 41 }],
    }),
    recentUse: () => ({ series: [{ id: 'gpu0', points: [{ ageMs: 0, gpuUtilization: 0.5 }] }], timeMs: 0 }),
  };
  const describe = (spec) => {
    spec.labels[PROCESSES_LABEL] = process.namespace;
    gpuKey = keyOf(spec.gpus[0]);
  };
  const { link } = await up.join(gpuNode('c', 1, { answers, describe }));
  onTestFinished(async () => {
    link.stop();
    await up.admin.call('remove-node', { id: 'c', force: true });
  });
  await send('POST /v1/nodes/c/approve');
  await waitUntil('the node takes work', async () => (await get('/v1/nodes/c')).synced);

  const adopt = (adoption) => send('POST /v1/nodes/c/adopt', adoption, { token: client });
  expect(await adopt({ pid: 41 })).toMatchObject(refusal(403, 'forbidden', 'nobody'));
  expect(await send('POST /v1/nodes/c/adopt', '{ "pid": 0 }')).toMatchObject(refusal(400, 'invalid', 'pid'));
  expect((await adopt({ pid: 41, witness: 42 })).body).toMatchObject({ name: 'train', adopted: true });
  expect((await send('GET /v1/nodes/c/use', undefined, { token: viewer })).body).toEqual({
    series: [{ id: 'gpu0', points: [{ time: expect.any(String), gpuUtilization: 0.5 }] }],
  });
});

test('a viewer is refused every action', async () => {
  const { id } = await reserve(CORE);
  const actions = [
    ['POST /v1/reservations', CORE],
    [`DELETE /v1/reservations/${id}`],
    [`POST /v1/reservations/${id}/renew`],
    ...['approve', 'cordon', 'uncordon', 'drain'].map((action) => [`POST /v1/nodes/a/${action}`]),
    ['POST /v1/nodes/a/adopt', { pid: 1 }],
    ['DELETE /v1/nodes/a'],
    ['PUT /v1/environments', { environments: [{ id: 'x' }] }],
    ['DELETE /v1/environments/default'],
  ];
  for (const [line, body] of actions)
    expect(await send(line, body, { token: viewer }), line).toMatchObject(refusal(403, 'forbidden'));
  expect((await send('GET /v1/whoami', undefined, { token: viewer })).body).toMatchObject({
    name: 'vera',
    role: 'viewer',
  });
});

test("metrics go to a viewer but not an agent, and no label or log has a caller's text", async () => {
  await send(`GET /v1/nodes/some-name?token=${viewer}`);
  await send('GET /some-name');
  const { body } = await send('GET /metrics', undefined, { token: viewer });
  expect(body).toContain('berth_gateway_requests_total{method="GET",route="/v1/nodes/:id",status="400"}');
  expect(body).not.toContain('some-name');
  expect(up.output()).not.toContain(viewer);
  const token = await up.tokenFor('abe', 'agent');
  expect(await send('GET /metrics', undefined, { token })).toMatchObject(refusal(403, 'forbidden'));
});

test('the alert rules, the Grafana dashboard and the docs name only metrics that exist', async () => {
  const served = (await get('/metrics')).match(/(?<=^# TYPE )berth_\w+/gm);
  for (const file of ['infra/monitoring/alerts.yml', 'infra/monitoring/grafana.json', 'docs/metrics.md']) {
    const named = fs.readFileSync(new URL(`../../${file}`, import.meta.url), 'utf8').match(/\bberth_\w+/g);
    expect(
      named.filter((name) => !served.includes(name.replace(/_bucket$/, ''))),
      file,
    ).toEqual([]);
  }
});

test('a deployment is stored, listed, scaled and removed', async () => {
  const asCarl = (route, body) => send(route, body, { token: client });
  const deployments = [{ name: 'chat', command: ['serve'], replicas: 0 }];
  expect((await asCarl('PUT /v1/deployments', { deployments })).status).toBe(200);
  expect((await get('/v1/deployments')).items).toMatchObject([{ name: 'chat', principal: 'carl' }]);
  expect((await asCarl('POST /v1/deployments/chat/scale', { replicas: 0 })).body).toMatchObject({ desired: 0 });
  expect(await get('/v1/deployments/chat')).toMatchObject({ state: 'stopped' });
  expect((await asCarl('DELETE /v1/deployments/chat')).status).toBe(200);
  expect(await send('GET /v1/deployments/chat')).toMatchObject(refusal(404, 'not_found'));
});

describe('examples', () => {
  async function runExample(context, program, file, needs = program) {
    const run = promisify(execFile);
    await run(needs, ['--version']).catch(() => context.skip(`needs ${needs}`));
    const script = fileURLToPath(new URL(`../../examples/http/${file}`, import.meta.url));
    const env = { PATH: process.env.PATH, HOME: process.env.HOME, BERTH_HTTP_URL: up.url, BERTH_TOKEN: client };
    return (await run(program, [script], { env })).stdout.trim().split('\n');
  }

  test('the one in curl reserves and releases', async (context) => {
    const answers = (await runExample(context, 'sh', 'reserve.sh', 'curl')).map((line) => JSON.parse(line));
    expect(answers).toMatchObject([
      { state: 'active' },
      { phase: 'running' },
      { state: 'active' },
      { reason: 'released' },
    ]);
  });

  test('the one in Python reserves, releases and reads its events', async (context) => {
    const lines = await runExample(context, 'python3', 'reserve.py');
    expect([lines[1], lines.at(-1)]).toEqual(['reservation.granted', 'reservation.released']);
  });
});

test('the tests above have checked a real answer of every operation in the OpenAPI document', async () => {
  for (const path of ['/healthz', '/readyz', '/openapi.json']) await get(path);
  expect([...api.unused]).toEqual([]);
});

test('metrics are still served while the allocator cannot answer', async () => {
  const scrape = () => send('GET /metrics', undefined, { token: viewer });
  await scrape();
  process.kill(up.redisPid, 'SIGSTOP');
  const { status } = await scrape().finally(() => process.kill(up.redisPid, 'SIGCONT'));
  expect(status).toBe(200);
});

// An agent answers late, after its work's place has been given away. That is what the hold after a loss prevents.
import { expect, test } from 'vitest';
import {
  assignmentSchema,
  codecs,
  type EnvironmentDocument,
  MADE_UP_KEY,
  requestDocument,
  validate,
} from '../../model/index.js';
import { Engine } from '../engine.js';
import { nodeRecord } from '../testing/builders.js';
import { actorNamed, Rig, START_MS, unwrap } from '../testing/rig.js';

const one: EnvironmentDocument = { id: 'one', resources: [{ id: 'gpu', total: 1 }] };

/** A record of a grant on node a, from an engine whose store was then lost. */
function grantOnA(document, counter = 0) {
  const { engine } = new Rig({ a: { gpus: 1 } }, [one], { counter });
  const request = validate(requestDocument, document);
  return { request, reservation: unwrap(engine.reserve(actorNamed(), request, START_MS)).reservation };
}

function answerLate(rig: Rig, answer) {
  rig.engine.setNodes([nodeRecord('a', { gpus: 1 })], [], rig.nowMs);
  rig.engine.sync('a', { version: 500, records: [], ...answer }, [], rig.nowMs);
  return rig.engine.audit().problems;
}

const afterLoss = () => new Rig({ b: { gpus: 1 } }, [one], { counter: 1000, settlingMs: 0 });

test('the audit tells of a key that was granted again, and the earlier grant is stopped', () => {
  const document = { key: 'k', gpu: 1, command: ['train'] };
  const record = grantOnA(document);
  const rig = afterLoss();
  const second = rig.reserve(document);
  expect(answerLate(rig, { records: [record] })).toContainEqual(expect.stringContaining('granted a second time'));
  expect(rig.show(record.reservation)).toMatchObject({ state: 'stopping', reason: 'lost', cause: 'data_lost' });
  expect(rig.engine.reserve(actorNamed(), record.request, rig.nowMs)).toMatchObject({ reservation: { id: second.id } });
});

test('the audit tells of a command that had ended before it was granted again, for a day', () => {
  const document = { key: 'k', gpu: 1, command: ['train'] };
  const record = grantOnA(document);
  const rig = afterLoss();
  const second = rig.reserve(document);
  expect(answerLate(rig, { ended: [record] })).toEqual([expect.stringContaining(`a second time, as ${second.id}`)]);
  rig.engine.tick(START_MS + 25 * 3_600_000);
  expect(rig.engine.audit().problems).toEqual([]);
});

test.each(['records', 'ended'])(
  "a new waiter that has the id of one of an agent's %s does not take its key",
  (list) => {
    const record = grantOnA({ key: 'old', gpu: 1, command: ['train'] }, 100);
    const rig = new Rig({ b: {} }, [one], { counter: 100, settlingMs: 0 });
    const waiter = rig.reserve({ key: 'new', gpu: 1, wait: '1h' });
    expect(waiter.id).toBe(record.reservation.id);
    expect(answerLate(rig, { [list]: [record] })).toEqual([]);
    const again = rig.engine.reserve(actorNamed(), record.request, rig.nowMs);
    expect(again).toMatchObject({ reservation: { id: waiter.id, hasCommand: true } });
  },
);

test.each(['records', 'ended'])("a key that the stream did not have comes back from an agent's %s", (list) => {
  const record = grantOnA({ key: 'k', gpu: 1, command: ['train'] });
  const rig = afterLoss();
  const ended = { ...record.reservation, state: 'ended', reason: 'completed' };
  rig.engine.recallEnded({ reservation: ended, request: codecs.Request.empty() });
  expect(answerLate(rig, { [list]: [record] })).toEqual([]);
  expect(rig.engine.reserve(actorNamed(), record.request, rig.nowMs)).toMatchObject({ code: 'ended' });
  expect(rig.engine.takeChanges().records.get(ended.id).request.key).toBe('k');
});

test('a key stays used when its id has been made again and granted to another request', () => {
  const record = grantOnA({ key: 'old', gpu: 1, command: ['train'] }, 100);
  const rig = new Rig({ b: { gpus: 1 } }, [one], { counter: 100, settlingMs: 0 });
  const namesake = rig.reserve({ key: 'new', gpu: 1 });
  expect(namesake.id).toBe(record.reservation.id);
  answerLate(rig, { ended: [record] });
  expect(rig.engine.reserve(actorNamed(), record.request, rig.nowMs)).toMatchObject({ code: 'ended' });
  expect(rig.show(namesake).state).toBe('active');
});

test('the audit tells of a quota that was passed, and what came back no longer counts against it', () => {
  const document = { gpu: 1, environment: 'one' };
  const record = grantOnA(document);
  const rig = afterLoss();
  rig.reserve(document);
  expect(answerLate(rig, { records: [record] })).toEqual(['Environment one was granted 2 gpu, of a total of 1.']);
  expect(rig.show(record.reservation)).toMatchObject({ state: 'stopping', reason: 'lost' });
});

test('the audit finds a passed quota and a repeated key in the stored records alone', () => {
  const document = { key: 'k', gpu: { share: 0.6 }, environment: 'one' };
  const { engine } = new Rig({}, [one]);
  for (const counter of [100, 200]) engine.loadRecord(grantOnA(document, counter), START_MS);
  expect(engine.audit().problems).toEqual([
    expect.stringContaining('were both made for one key'),
    'Environment one was granted 1.2 gpu, of a total of 1.',
  ]);
});

test('a quota that was lowered below its use is no fault', () => {
  const rig = new Rig({ a: { gpus: 2 } }, [{ id: 'one' }]);
  rig.reserve({ gpu: 2, environment: 'one' });
  rig.apply([one]);
  expect(rig.engine.audit().problems).toEqual([]);
});

test('an agent cannot hold up the cluster with a version that no earlier leader gave out', () => {
  const rig = new Rig({ b: { gpus: 1 } }, [], { counter: 100 });
  answerLate(rig, {});
  expect(rig.reserve({ gpu: 1 }).state).toBe('active');
});

test('while a node is silent after a loss, only what cannot concern it is granted, and none of its cards', () => {
  const rig = new Rig({}, [one], { counter: 1000 });
  const card = { gpus: [{ uuid: 'GPU-one' }] };
  const silent = { ...nodeRecord('old', card), liveness: 'unreachable' } as const;
  rig.engine.setNodes([silent], [], rig.nowMs);
  rig.engine.finishLoading({ loss: { absent: new Set(), isAccountedFor: () => false }, restarted: true }, rig.nowMs);
  rig.join('new', card);
  const core = { resources: { cpu: 1 } };
  expect(rig.refusal(core).code).toBe('unavailable');

  rig.advance('10s');
  expect(rig.reserve({ ...core, key: `${MADE_UP_KEY}1` }).state).toBe('active');
  const doubtful = [{ ...core, key: 'mine' }, { command: ['train'] }, { gpu: 1, environment: 'one' }, { gpu: 1 }];
  expect(doubtful.map((request) => rig.refusal(request).code)).toEqual([
    ...Array(3).fill('unavailable'),
    'no_capacity',
  ]);

  rig.step(rig.engine.setNodes([], ['old'], rig.nowMs));
  expect(rig.reserve({ gpu: 1, key: 'mine', command: ['train'] }).state).toBe('active');
});

test('nothing is called impossible while a node that the store forgot may still announce itself', () => {
  const rig = new Rig({ b: { gpus: 1 } }, [], { counter: 1000 });
  rig.engine.awaitNodes([{ id: 'a', name: 'a', givenUp: false, accountedFor: true }]);
  rig.engine.finishLoading({ loss: { absent: new Set(), isAccountedFor: () => true }, restarted: false }, rig.nowMs);
  rig.advance('1m');
  expect(rig.refusal({ gpu: 1, members: 2 }).code).toBe('unavailable');
  rig.advance('5m');
  expect(rig.refusal({ gpu: 1, members: 2 }).code).toBe('unsatisfiable');
});

test.each([
  ['still runs', (record) => ({ records: [record] }), { reservation: { state: 'active' }, repeat: true }],
  ['has ended', (record) => ({ ended: [record], endedIsWhole: true }), { code: 'ended' }],
])('a key that was queued anew is never granted if its first grant %s', (_, answerWith, repeat) => {
  const document = { key: 'k', gpu: 1, command: ['train'], wait: '1h' };
  const record = grantOnA(document);
  const rig = afterLoss();
  const holder = rig.reserve({ gpu: 1 });
  const waiter = rig.reserve(document);
  expect(waiter.state).toBe('queued');
  expect(answerLate(rig, answerWith(record))).toEqual([]);
  rig.release(holder);
  expect(rig.show(waiter)).toMatchObject({ state: 'ended', reason: 'lost', cause: 'data_lost', members: [] });
  const again = rig.engine.reserve(actorNamed(), record.request, rig.nowMs);
  expect(again).toMatchObject(repeat);
  expect(again.reservation.id).toBe(record.reservation.id);
});

test('a gang that one agent remembers as ended gets its command back from another', () => {
  const document = { gpu: 1, members: 2, command: ['train'], preemptible: true };
  const request = validate(requestDocument, document);
  const before = new Rig({ a: { gpus: 1 }, b: { gpus: 1 } });
  const { reservation } = unwrap(before.engine.reserve(actorNamed(), request, START_MS));
  const remembered = { reservation, request: { ...request, command: undefined } };
  const engine = new Engine({ counter: 1000 });
  const nodes = ['a', 'b'].map((id) => nodeRecord(id, { gpus: 1 }));
  engine.setNodes(nodes, [], START_MS);
  engine.finishLoading({ loss: { absent: new Set(), isAccountedFor: () => false }, restarted: false }, START_MS);
  engine.sync('a', { version: 500, records: [], ended: [remembered] }, [], START_MS);
  engine.sync('b', { version: 500, records: [{ reservation, request }] }, [reservation.id], START_MS);
  expect(Array.from(engine.knownNode('b').holders, ({ record }) => record.request)).toEqual([request]);
  // An agent that is sent the record without its command all the same must still be heard.
  const sent = codecs.Assignment.decode(codecs.Assignment.encode({ version: 1, records: [remembered] }));
  expect(assignmentSchema.safeParse(sent).error).toBeUndefined();
});

const ORDERS = {
  'both have ended': ['a ended', 'b failed'],
  'the other still runs': ['a runs', 'b failed', 'a reports'],
  'the other reports first': ['a runs', 'a reports', 'b failed'],
  'the failure comes first': ['b failed', 'a runs', 'a reports'],
};

test.each(Object.entries(ORDERS))('a gang of which one member failed during a loss has failed, when %s', (_, steps) => {
  const request = validate(requestDocument, { gpu: 1, members: 2, command: ['train'] });
  const before = new Rig({ a: { gpus: 1 }, b: { gpus: 1 } });
  const { reservation } = unwrap(before.engine.reserve(actorNamed(), request, START_MS));
  const { id } = reservation;
  const endedWith = (exitCode) => ({
    version: 500,
    records: [],
    ended: [{ reservation: { ...reservation, exitCode }, request }],
  });
  const engine = new Engine({ counter: 1000 });
  engine.setNodes(
    ['a', 'b'].map((node) => nodeRecord(node, { gpus: 1 })),
    [],
    START_MS,
  );
  engine.finishLoading({ loss: { absent: new Set(), isAccountedFor: () => false }, restarted: false }, START_MS);
  const actions = {
    'a ended': () => engine.sync('a', endedWith(0), [], START_MS),
    'a runs': () => engine.sync('a', { version: 500, records: [{ reservation, request }] }, [id], START_MS),
    'a reports': () => engine.reportCommand('a', { id, stopped: true, exitCode: 0, message: '' }, START_MS),
    'b failed': () => engine.sync('b', endedWith(1), [], START_MS),
  };
  for (const step of steps) actions[step]();
  engine.tick(START_MS + 60_000);
  expect(engine.show(id, START_MS + 60_000)).toMatchObject({ state: 'ended', reason: 'failed', exitCode: 1 });
});

test.each([
  ['it has ended on the other node', 'ended', { state: 'ended', reason: 'lost' }],
  ['it still runs there', 'records', { state: 'stopping', reason: 'lost' }],
])('a gang that one agent never heard of is lost, when %s', (_, list, outcome) => {
  const request = validate(requestDocument, { gpu: 1, members: 2, command: ['train'] });
  const before = new Rig({ a: { gpus: 1 }, b: { gpus: 1 } });
  const { reservation } = unwrap(before.engine.reserve(actorNamed(), request, START_MS));
  const engine = new Engine({ counter: 1000 });
  engine.setNodes([nodeRecord('a', { gpus: 1 }), nodeRecord('b', { gpus: 1 })], [], START_MS);
  engine.finishLoading({ loss: { absent: new Set(), isAccountedFor: () => false }, restarted: false }, START_MS);
  const record = { reservation: { ...reservation, ...(list === 'ended' && { exitCode: 0 }) }, request };
  engine.sync('a', { version: 500, records: [], [list]: [record] }, [], START_MS);
  engine.sync('b', { version: 0, records: [] }, [], START_MS);
  engine.tick(START_MS + 60_000);
  expect(engine.show(reservation.id, START_MS + 60_000)).toMatchObject({ ...outcome, cause: 'data_lost' });
});

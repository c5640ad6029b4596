import { expect, test } from 'vitest';
import { EventStream } from '../../libs/bus/index.js';
import { nodeRecord } from '../../libs/engine/testing/builders.js';
import { codecs, decodeReply, validate, VERBS } from '../../libs/model/index.js';
import { useClusters } from '../integration/fixture.js';
import { gpuNode } from '../support/cluster.js';
import { eventsOf, expectCleanAudit, expectNoGap } from './fixture.js';
import { Random } from './random.js';

const MESSAGES = 10_000;
const SEED = process.env.BERTH_FUZZ_SEED || '1';
const newCluster = useClusters();

/** Each spoils any message that it follows: a cut-off field, wire types that do not exist, an endless number. */
const BAD_ENDINGS = [
  [0x7a, 0x7f, 1],
  [0x0e],
  [0x0f, 1],
  [0x78, ...Array(11).fill(0xff)],
  [0x7a, 0xff, 0xff, 0xff, 0xff, 0x0f],
];
const BAD_NUMBERS = [NaN, -Infinity, Infinity, -1e300, 1e300];
const BAD_VALUES = ['[[[]]]', '{"__proto__":{"":[]}}', '1e999', '-1e300', '[{}]'.repeat(2), '"\\u'];

/** `document` and `message` would be accepted, and most would change something. */
interface Target {
  subject: string;
  answers?: boolean;
  document?: object;
  message?: object;
  codec?: { encode(message: object): Uint8Array };
}

/** A copy with one of its numbers out of any range, if it has a number. */
function withBadNumber(message, random: Random) {
  const copy = structuredClone(message);
  const places = [];
  const visit = (parent) => {
    for (const [key, value] of Object.entries(parent)) {
      if (typeof value === 'number') places.push([parent, key]);
      else if (value && typeof value === 'object' && !ArrayBuffer.isView(value)) visit(value);
    }
  };
  visit(copy);
  const [parent, key] = random.pick(places.length > 0 ? places : [[]]);
  return parent && Object.assign(parent, { [key]: random.pick(BAD_NUMBERS) }) && copy;
}

function spoil({ document = {}, message, codec }: Target, random: Random): Uint8Array {
  const json = JSON.stringify(document);
  const good = message ? codec.encode(message) : new Uint8Array();
  const badEnding = () => Buffer.concat([good, Buffer.from(random.pick(BAD_ENDINGS))]);
  const withField = (name, value) => Buffer.from(`${json.slice(0, -1)}${json === '{}' ? '' : ','}"${name}":${value}}`);
  const badNumber = () => {
    const spoilt = message && withBadNumber(message, random);
    const bytes = spoilt && codec.encode(spoilt);
    // A 32-bit field wraps, and comes out as an ordinary number.
    const survives = bytes && /null|e\+300/.test(JSON.stringify(codec.decode(bytes)));
    return survives ? bytes : badEnding();
  };
  const oversized = () => withField('name', `"${'x'.repeat(600_000)}"`);
  if (random.chance(0.002)) return oversized();
  return random.pick([
    badEnding,
    badNumber,
    () => random.bytes(random.between(16, 200)),
    () => Buffer.from(json.slice(0, random.between(1, json.length - 1))),
    () => withField(random.pick(['unknown', '__proto__', 'constructor', '']), '1'),
    () => withField(random.pick([...Object.keys(document), 'id']), random.pick(BAD_VALUES)),
    () => withField('deep', `${'['.repeat(5000)}${']'.repeat(5000)}`),
    () => Buffer.concat([Buffer.from('{"id":"'), Buffer.from([0xc3, 0x28, 0xff]), Buffer.from('"}')]),
  ])();
}

function targetsOf({ subjects }, node: string, id: string): Target[] {
  const hash = `$2b$04$${'a'.repeat(53)}`;
  const documents = {
    reserve: { gpu: 1, resources: { cpu: 1 } },
    explain: { gpu: 1 },
    renew: { id, ttl: '2h' },
    report: { id, phase: 'running', progress: 5 },
    apply: { environments: [{ id: 'red', maxJobs: 3 }] },
    'remove-environment': { id: 'default' },
    'remove-node': { id: node, force: true },
    'remove-principal': { id: 'ci' },
    'update-principal': { name: 'ci', role: 'viewer' },
    'add-principal': { name: 'new', role: 'client', passwordHash: hash },
    extend: { id, by: '1h' },
    input: { id, offset: 0, data: 'bHM=' },
    adopt: { id: node, pid: 4711 },
    'recent-use': { id: node },
    'submit-job': { command: ['true'], array: '0-9', wait: '1h' },
    deploy: { deployments: [{ name: 'chat', command: ['true'], gpu: 1 }] },
    scale: { id: 'chat', replicas: 2 },
    ...Object.fromEntries(['deployment', 'undeploy'].map((verb) => [verb, { id: 'chat' }])),
    'add-job-items': { id: 'sweep', offset: 1, items: ['b'] },
    ...Object.fromEntries(
      ['job', 'tasks', 'job-command', 'cancel-job', 'retry-job'].map((verb) => [verb, { id: 'sweep' }]),
    ),
    ...Object.fromEntries(['release', 'show', 'command', 'logs', 'find'].map((verb) => [verb, { id }])),
    ...Object.fromEntries(['node', 'approve', 'cordon', 'uncordon', 'drain'].map((verb) => [verb, { id: node }])),
  };
  const verbs = Object.entries(VERBS).map(([verb, { takes }]) => {
    const document = documents[verb] ?? {};
    const message = validate(takes.document, document);
    return { subject: subjects.api('admin', verb), answers: true, document, message, codec: takes.codec };
  });
  const heartbeat = { bootCount: 1, instance: 'other', counter: 1, assignmentVersion: 0 };
  const announcement = { spec: nodeRecord('new', { gpus: 1 }).spec, heartbeat };
  const report = { id, stopped: true, message: '' };
  const fromAgent = (kind, from = node) => subjects.fromAgent('local', from, kind);
  const others = [
    fromAgent('holdings'),
    ...['announce', 'ping', 'holdings', 'assign', 'logs'].map((kind) => subjects.toAgent('local', node, kind)),
    ...['nodes', 'outbox', 'stream', 'echoes', 'principals', 'config'].map((topic) => subjects.internal(topic)),
    subjects.notice('admin', id),
    subjects.event('reservation.granted'),
    subjects.api('admin', 'no-such-verb'),
  ];
  return [
    ...verbs,
    { subject: fromAgent('announce', 'new'), answers: true, message: announcement, codec: codecs.Announcement },
    { subject: fromAgent('report'), answers: true, message: report, codec: codecs.CommandReport },
    { subject: fromAgent('heartbeat'), message: heartbeat, codec: codecs.Heartbeat },
    ...others.map((subject) => ({ subject })),
  ];
}

function codeIn(reply: Uint8Array): string {
  try {
    if (reply[0] === 0x7b) return JSON.parse(Buffer.from(reply).toString()).error?.code ?? 'accepted';
    decodeReply(codecs.Empty, reply);
    return 'accepted';
  } catch (error) {
    return error.code;
  }
}

/** Every key and its content. The leaders' epochs are among them, so a service that stumbles shows. */
async function contentsOf(store) {
  const keys = (await store.redis.keys(store.key('*'))).sort();
  const read = async (key) => {
    if ((await store.redis.type(key)) !== 'hash') return (await store.redis.dumpBuffer(key)).toString('hex');
    // The ledger commits the time once a minute, whatever else happens.
    const { retentionTime, 'commit:ledger': commits, ...fields } = await store.redis.hgetall(key);
    return fields;
  };
  return Object.fromEntries(await Promise.all(keys.map(async (key) => [key, await read(key)])));
}

test(
  `${MESSAGES} malformed messages of seed ${SEED} stop no service and change no state`,
  { timeout: 240_000 },
  async () => {
    const cluster = await newCluster({ settings: { leaderLease: '5m', missedHeartbeats: 4000 } });
    const { admin } = cluster;
    const { nodeIds } = await cluster.addNodes([gpuNode('a', 8)]);
    await cluster.addPrincipal('ci');
    const lease = await admin.hold({ gpu: 1, ttl: '1h' });
    const store = await cluster.store();
    const asAdmin = await cluster.bus('admin');
    const asAgent = await cluster.bus('local');
    await expectCleanAudit(cluster);
    const before = await contentsOf(store);

    const random = new Random(SEED);
    const targets = targetsOf(asAdmin, nodeIds[0], lease.id);
    const unrefused = [];
    const send = async (target: Target) => {
      const { subject, answers } = target;
      const bus = subject.includes('.agent.') ? asAgent : asAdmin;
      const bytes = spoil(target, random);
      if (!answers) return bus.publish(subject, bytes);
      const code = codeIn(await bus.request(subject, bytes, 60_000));
      if (code !== 'invalid')
        unrefused.push(`${subject} ${code} ${Buffer.from(bytes.subarray(0, 200)).toString('hex')}`);
    };
    const wave = Array(20).fill(targets).flat();
    for (let sent = 0; sent < MESSAGES; sent += wave.length) await Promise.all(wave.map(send));

    expect(unrefused).toEqual([]);
    await expectCleanAudit(cluster);
    expect(await contentsOf(store)).toEqual(before);
    expect(lease.signal.aborted).toBe(false);
    const stream = await EventStream.open(asAdmin, cluster.settings);
    await expect.poll(() => stream.loadConfig()).toMatchObject({ principals: [{ name: 'ci' }] });

    // New leaders must also get past what is now in the stream.
    for (const [name, service] of Object.entries(cluster.services)) {
      await service.stop();
      await (await cluster.startService(name)).ready();
    }
    await lease.release();
    await expectCleanAudit(cluster);
    const events = await eventsOf(cluster);
    expectNoGap(events);
    expect(events.map(({ type }) => type)).toEqual(['node.joined', 'reservation.granted', 'reservation.released']);
  },
);

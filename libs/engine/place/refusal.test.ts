import { describe, expect, test } from 'vitest';
import { codecs, requestDocument, validate } from '../../model/index.js';
import { nodeRecord } from '../testing/builders.js';
import { actorNamed, Rig } from '../testing/rig.js';

const said = ({ reasons }) => reasons.map(({ message, permanent }) => `${message}${permanent ? ', ever' : ''}`);

describe('with nodes of old CUDA, full, cordoned, and with 2 GPUs free', () => {
  const gpus = (gpu) => ({ gpu, placement: { required: { runtimes: [{ name: 'cuda', versionRange: '>=12.4' }] } } });

  function fleet() {
    const node = (cuda) => ({ gpus: 8, runtimes: { cuda } });
    const rig = new Rig({ old: node('11.8'), full: node('12.4'), cordoned: node('12.4'), some: node('12.6') });
    rig.reserve({ gpu: 8, nodes: ['full'] });
    rig.reserve({ gpu: 6, nodes: ['some'] });
    rig.cordon('cordoned');
    return rig;
  }

  test("an explanation gives each node's reasons with amounts, nearest first", () => {
    const { fits, error, nodes } = fleet().explain(gpus(4));
    expect(fits).toBe(false);
    expect(error).toMatchObject({
      code: 'no_capacity',
      message: 'No node can take it now. The closest is some: needs 4 free GPUs, has 2 (6 held).',
      reasons: [
        { reason: 'gpu', nodes: 2 },
        { reason: 'runtime', nodes: 1 },
        { reason: 'worker_unavailable', nodes: 1 },
      ],
      nearest: { reasons: [{ reason: 'gpu', needed: 4, available: 2 }] },
    });
    expect(nodes[0].name).toBe('some');
    expect(Object.fromEntries(nodes.map((node) => [node.name, said(node)]))).toEqual({
      some: ['needs 4 free GPUs, has 2 (6 held)'],
      full: ['needs 4 free GPUs, has 0 (8 held)'],
      cordoned: ['is cordoned'],
      old: ['needs cuda >=12.4, has 11.8, ever'],
    });
  });

  test('"never" differs from "not now", and speaks of what nodes have in all', () => {
    expect(fleet().refusal(gpus(9))).toMatchObject({
      code: 'unsatisfiable',
      message: expect.stringMatching(
        /^No node in this fleet could ever take it\. The closest is \w+: needs 9 GPUs, has 8\.$/,
      ),
    });
  });

  test('the grant equals the dry run, which changes nothing', () => {
    const rig = fleet();
    const snapshot = () => [rig.events.length, rig.engine.counter, rig.engine.liveReservations(), rig.node('some')];
    const before = snapshot();
    const [, { grant }] = [4, 2].map((count) => rig.explain(gpus(count)));
    expect(snapshot()).toEqual(before);
    expect(grant.members[0].node).toBe('some');
    expect(rig.reserve(gpus(2))).toMatchObject({ ...grant, id: expect.any(String), fencingToken: expect.any(Number) });
  });
});

test("an explanation gives all of a node's reasons, not the first", () => {
  const rig = new Rig({ n: { cpu: 4, ram: '8GiB', disk: '10GiB', slots: 0 } });
  rig.cordon('n');
  const required = {
    architectures: ['arm64'],
    operatingSystems: ['darwin'],
    executors: ['docker'],
    runtimes: [{ name: 'cuda' }],
    labels: { zone: 'a' },
    minMemoryBytes: '1TiB',
    minDiskBytes: '1TiB',
    features: ['rdma'],
  };
  const { nodes } = rig.explain({ gpu: 1, resources: { cpu: 8, seats: 1 }, placement: { required } });
  expect(
    nodes[0].reasons
      .map(({ reason }) => reason)
      .sort()
      .join(' '),
  ).toBe(
    'architecture cpu disk executor feature gpu label memory operating_system resource runtime slots worker_unavailable',
  );
});

test('a reason that will last is told apart from a like one that will not', () => {
  const rig = new Rig({ n: { ram: '8GiB', cpu: 4 } });
  rig.reserve({ resources: { ram: '6GiB', cpu: 3 } });
  const request = { resources: { ram: '4GiB', cpu: 8 }, placement: { required: { minMemoryBytes: '16GiB' } } };
  expect(said(rig.explain(request).nodes[0])).toEqual([
    'needs 16 GiB ram, has 8 GiB in all, ever',
    'needs 8 cpu, has 4 in all, ever',
    'needs 4 GiB ram, has 2 GiB free',
  ]);
});

test('"never" gives a reason that shows only once the node is empty', () => {
  const resources = [{ id: 'gpu', constraints: [{ id: 'ram', min: '8GiB' }] }];
  const rig = new Rig({ n: { gpus: 1, ram: '4GiB' } }, [{ id: 'strict', resources }]);
  rig.reserve({ gpu: 1 });
  expect(rig.refusal({ gpu: 1, environment: 'strict' }).message).toContain('needs 8 GiB ram, has 4 GiB in all');
});

test('for "not now" the nearest node is one that could ever take it, though another lacks less', () => {
  const rig = new Rig({ small: { cpu: 31 }, large: { cpu: 32, ram: '64GiB' } });
  const request = { resources: { cpu: 32, ram: '64GiB' } };
  rig.reserve(request);
  expect(rig.refusal(request).nearest.name).toBe('large');
});

test('a rule of the environment is the verdict of a dry run, and being barred is an error', () => {
  const rig = new Rig({ n: {} }, [{ id: 'default', resources: [{ id: 'cpu', max: 1 }], access: ['ann'] }]);
  expect(rig.explain({ resources: { cpu: 2 } }).error).toMatchObject({
    rule: { reason: 'max', needed: 2, available: 1 },
  });
  expect(() => rig.explain({ resources: { cpu: 1 } }, 'bob')).toThrow(/access list/);
});

test('an empty fleet and a misspelt environment say what to do', () => {
  expect(new Rig().refusal({ gpu: 1 }).message).toBe('The fleet has no nodes. Start one with `berth agent`.');
  expect(new Rig().refusal({ environment: 'defualt' })).toMatchObject({
    code: 'not_found',
    message: expect.stringMatching(/default\?/),
  });
});

test('a node whose agent has not said what it holds makes the answer `unavailable`', () => {
  const rig = new Rig();
  rig.engine.setNodes([nodeRecord('n')], [], rig.nowMs);
  expect([1, 65].map((cpu) => rig.refusal({ resources: { cpu } }).code)).toEqual(['unavailable', 'unsatisfiable']);
});

describe('an explanation is bounded', () => {
  const many = (count, make) => Object.fromEntries(Array.from({ length: count }, (_, index) => make(index)));

  test('in nodes, and says how many it left out', () => {
    const rig = new Rig(many(80, (index) => [`n${index}`, { cpu: index + 1 }]));
    const { nodes, omittedNodes } = rig.explain({ resources: { cpu: 71 } });
    expect([nodes.length, omittedNodes, nodes[0].name, nodes.at(-1).name]).toEqual([50, 20, 'n69', 'n20']);
  });

  test('in bytes, whatever the texts of the request and the nodes', () => {
    const long = (index, chars) => `${index}`.padEnd(chars, '語');
    const runtimes = many(16, (index) => [long(index, 64), long(index, 256)]);
    const rig = new Rig(many(60, (index) => [`n${index}`, { runtimes }]));
    const required = {
      labels: many(16, (index) => [long(index, 128), long(index, 256)]),
      runtimes: Object.keys(runtimes).map((name) => ({ name, versionRange: '>=99' })),
    };
    const explanation = rig.engine.explain(actorNamed(), validate(requestDocument, { placement: { required } }), 0);
    expect(codecs.Explanation.encode(explanation).length).toBeLessThan(256 * 1024);
    expect(explanation.nodes.length + explanation.omittedNodes).toBe(60);
  });
});

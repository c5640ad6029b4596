import { describe, expect, test } from 'vitest';
import { example, exampleText, faultOf, saved } from '../../../tests/cli/files.js';
import { importOcean } from './import.js';

const OPTIONS = { prefix: 'rig', benchmark: false };
const fromText = (text, options = {}) => importOcean(saved('ocean', text), { ...OPTIONS, ...options });
const from = (connections, options = {}) => fromText(JSON.stringify(connections, null, 1), options);
const one = (environment, resources = []) => from([{ resources, environments: [environment] }]);
const paths = (remarks) => remarks.map(({ path }) => path);

test('units, prices and defaults are converted, and each environment is tied to its machine', () => {
  const { nodes, environments } = importOcean(example('ocean.json'), OPTIONS);
  expect(nodes).toMatchObject([
    {
      name: 'rig-1',
      resources: [
        { id: 'ram', total: '48GiB' },
        {
          id: 'gpu0',
          vendor: 'nvidia',
          uuid: 'GPU-example-0',
          slicing: false,
          constraints: [{ id: 'ram', min: '6GiB' }],
        },
      ],
    },
  ]);
  expect(environments[0]).toEqual({
    id: 'inference',
    nodes: { names: ['rig-1'] },
    resources: [{ id: 'cpu', min: 1, max: 6 }, { id: 'ram', total: '40GiB', max: '24GiB' }, { id: 'gpu0' }],
    minJobDuration: '1m',
    maxJobDuration: '2h',
    prices: { gpu0: 4.2 },
    free: { resources: [{ id: 'cpu', max: 2 }], maxJobs: 3, minJobDuration: '1m', maxJobDuration: '1h' },
  });
  expect(environments[1].id).toBe('rig-1-env-2');
});

describe('the forms of one configuration give the same files', () => {
  const pretty = exampleText('ocean.json').trim();
  const json = JSON.stringify(JSON.parse(pretty));

  test.each([
    ['config.json', `{ "httpPort": 8000, "dockerComputeEnvironments": ${pretty} }`],
    ['config.json, with the array as text', JSON.stringify({ dockerComputeEnvironments: json })],
    ['.env, in single quotes over many lines', `A=1\nDOCKER_COMPUTE_ENVIRONMENTS='${pretty}' # ours\nB='[2]'`],
    ['.env, exported, with escaped quotes', `export DOCKER_COMPUTE_ENVIRONMENTS=${JSON.stringify(json)}\n`],
    ['.env, in double quotes that are not escaped', `DOCKER_COMPUTE_ENVIRONMENTS="${json}"`],
    [
      '.env, without quotes, below an older value',
      `#DOCKER_COMPUTE_ENVIRONMENTS=[]\nDOCKER_COMPUTE_ENVIRONMENTS=${json}`,
    ],
  ])('%s', (_, text) => {
    const { nodes, environments } = fromText(pretty);
    expect(fromText(text)).toMatchObject({ nodes, environments });
  });

  test('the other settings are listed by name, and their values go nowhere', () => {
    const result = fromText(`PRIVATE_KEY=0xsecret\nDOCKER_COMPUTE_ENVIRONMENTS=${json}`);
    expect(paths(result.dropped)).toContain('PRIVATE_KEY');
    expect(JSON.stringify(result)).not.toContain('0xsecret');
  });
});

describe('access', () => {
  const lists = [{ 1: ['0xlist'] }];

  test.each([
    ['none', { addresses: [], accessLists: null }, {}],
    ['addresses', { addresses: ['0x1', '0x1'] }, { access: ['0x1'] }],
    ['addresses and NFT lists', { addresses: ['0x1'], accessLists: lists }, { access: ['0x1'] }],
    ['NFT lists alone', { addresses: [], accessLists: lists }, { closed: true }],
    ['NFT lists by chain', { accessLists: lists[0] }, { closed: true }],
    ['an unknown kind', { groups: ['staff'] }, { closed: true }],
  ])('with %s is never wider than in Ocean', (_, access, expected) => {
    const [environment] = one({ access, free: { access } }).environments;
    for (const tier of [environment, environment.free])
      expect({ access: tier.access, closed: tier.closed }).toEqual(expected);
  });

  test('under a misspelt name closes the environment', () => {
    expect(one({ acces: { addresses: ['0x1'] } }).environments[0].closed).toBe(true);
  });
});

test('every field that is dropped is listed, at any depth', () => {
  const fee = (price) => ({ feeToken: '0xt', prices: [{ id: 'cpu', price }] });
  const gpu = {
    id: 'gpu0',
    inUse: 0,
    init: { runtime: 'nvidia', deviceRequests: { Count: 1 }, advanced: { Privileged: true } },
    constraints: [{ id: 'ram', min: 1, perUnit: false }],
  };
  const environment = {
    storageExpiry: 1,
    fees: { 1: [fee(1), fee(2)], 8453: [fee(3)] },
    free: { allowImageBuild: true },
  };
  const { dropped, environments } = from([{ host: 'h', resources: [gpu], environments: [environment] }]);
  expect(environments[0].prices).toEqual({ cpu: 60 });
  expect(paths(dropped).sort()).toEqual([
    '[0].environments[0].fees.1',
    '[0].environments[0].fees.1[0].feeToken',
    '[0].environments[0].fees.1[1]',
    '[0].environments[0].fees.8453[0]',
    '[0].environments[0].free.allowImageBuild',
    '[0].environments[0].storageExpiry',
    '[0].host',
    '[0].resources[0].constraints[0]',
    '[0].resources[0].inUse',
    '[0].resources[0].init.advanced.Privileged',
    '[0].resources[0].init.deviceRequests.Count',
    '[0].resources[0].init.runtime',
  ]);
});

test('an environment that lists no resource gets no device', () => {
  expect(one({}, [{ id: 'gpu0', type: 'gpu' }]).environments[0].resources).toEqual([{ id: 'cpu' }]);
});

test('a list of cores becomes their number', () => {
  expect(one({}, [{ id: 'cpu', cpuList: '0-3,8' }]).nodes[0].resources[0].total).toBe(5);
});

test('two machines with one environment id get two environments', () => {
  const machine = { environments: [{ id: 'big jobs' }] };
  expect(from([machine, machine]).environments.map(({ id, nodes }) => [id, ...nodes.names])).toEqual([
    ['big-jobs', 'rig-1'],
    ['big-jobs-rig-2', 'rig-2'],
  ]);
});

test('the benchmark environment has 180-second jobs over every discrete device', () => {
  const resources = [
    { id: 'gpu0', type: 'gpu' },
    { id: 'tpm', kind: 'discrete' },
    { id: 'seats', total: 9 },
  ];
  expect(from([{ resources, environments: [{}] }], { benchmark: true }).environments[1]).toEqual({
    id: 'benchmark',
    nodes: { names: ['rig-1'] },
    resources: [{ id: 'cpu' }, { id: 'gpu0' }, { id: 'tpm' }],
    maxJobDuration: '180s',
    access: ['benchmark'],
  });
});

test.each([
  [
    'hardware inside an environment',
    [{ resources: [{ id: 'cpu', init: {} }] }],
    'resources[0].init',
    /belongs in the connection/,
  ],
  ['a reference to nothing', [{ resources: [{ id: 'gpu9' }] }], 'resources[0].id', /not in the connection's resources/],
  ['min above max', [{ resources: [{ id: 'ram', min: 9, max: 8 }] }], 'resources[0].min', /above max/],
  ['a negative amount', [{ maxJobs: -1 }], 'maxJobs', /negative/],
  ['an id given twice', [{ id: 'a' }, { id: 'a' }], 'id', /repeats/],
])('%s is refused, with its path and line', (_, environments, field, cause) => {
  const text = JSON.stringify([{ environments }], null, 1);
  const fault = faultOf(() => fromText(`# ours\nDOCKER_COMPUTE_ENVIRONMENTS='${text}'`));
  expect(fault.message).toMatch(cause);
  expect(fault.path).toBe(`[0].environments[${environments.length - 1}].${field}`);
  expect(text.split('\n')[fault.line - 2]).toContain(`"${field.split('.').at(-1)}"`);
});

test('a file with no compute configuration says what was looked for', () => {
  expect(faultOf(() => fromText('{ "httpPort": 1 }')).message).toMatch(/dockerComputeEnvironments/);
});

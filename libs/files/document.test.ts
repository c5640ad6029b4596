import { describe, expect, test } from 'vitest';
import { faultOf, saved } from '../../tests/cli/files.js';
import { tempDir } from '../../tests/infra/helpers.js';
import { environmentsDocument, nodeConfigDocument, requestDocument } from '../model/index.js';
import { FILE_LIMITS, readDocument } from './index.js';

const request = (text) => readDocument(saved('request.yaml', text), requestDocument);
const node = (text) => readDocument(saved('node.yaml', text), nodeConfigDocument);
const environments = (text) => readDocument(saved('environments.yaml', text), environmentsDocument).environments;

describe('values', () => {
  test('an unquoted number keeps its text where text is meant', () => {
    const config = node(
      'name: 007\nruntimes: { cuda: 12.10, cc: 8.0, os: 22.04 }\nlabels: { 1.10: 1e3, hex: 0x1F, up: TRUE }',
    );
    expect(config.name).toBe('007');
    expect(config.runtimes).toEqual({ cuda: '12.10', cc: '8.0', os: '22.04' });
    expect(config.labels).toEqual({ '1.10': '1e3', hex: '0x1F', up: 'TRUE' });
  });

  test('the same forms are numbers where a number is meant', () => {
    expect(request('resources: { cpu: 2.50, ram: 2e9 }\nmembers: 02\ngpu: 1.0')).toMatchObject({
      amounts: { cpu: 2500, ram: 2e9 },
      members: 2,
      gpu: { count: 1 },
    });
  });

  test('yes and no are true and false in a flag, and text in a label', () => {
    expect(node('detect: no\nallowExec: Yes\nlabels: { country: no }')).toMatchObject({
      detect: false,
      allowExec: true,
      labels: { country: 'no' },
    });
    expect(request('gpu: { count: 2, linked: on }').gpu.linked).toBe(true);
  });

  test('a heading whose entries are all commented out is absent', () => {
    expect(node('labels:\n  # zone: a\nresources:\n')).toMatchObject({ labels: {}, resources: [] });
  });

  test('anchors and merge keys share settings, and own fields win', () => {
    const text =
      'environments:\n- &base { id: a, maxJobs: 5, prices: &p { cpu: 1 } }\n- { id: b, <<: *base, maxJobs: 7 }\n- { id: c, prices: *p }';
    expect(environments(text).map(({ id, rules, prices }) => [id, rules.maxJobs, prices.cpu])).toEqual([
      ['a', 5, 1],
      ['b', 7, 1],
      ['c', undefined, 1],
    ]);
  });

  test('a key that starts with x- is ignored, except where any name is allowed', () => {
    const text =
      'x-base: &base { weight: 5, x-note: hi }\nenvironments:\n- { id: a, <<: *base, nodes: { labels: { x-zone: b } } }';
    expect(environments(text)).toMatchObject([{ id: 'a', weight: 5, nodeLabels: { 'x-zone': 'b' } }]);
    expect(request('x-any: [1]\ngpu: { count: 2, x-why: big }\ntags: { x-team: a }').tags).toEqual({ 'x-team': 'a' });
  });

  test('JSON may have tabs, comment lines, a last comma and $schema', () => {
    expect(request('// mine\n{\n\t"$schema": "request.json",\n\t"gpu": 2,\n}').gpu.count).toBe(2);
  });
});

describe('a fault is named with its line', () => {
  test.each([
    [
      'a misspelt field',
      'name: a\n\nresuorces: { cpu: 1 }',
      3,
      /resuorces is not a known field; did you mean resources\?/,
    ],
    [
      'a nested amount',
      'gpu: 1\nresources:\n  cpu: 1\n  ram: 16',
      4,
      /resources.ram has no unit.*did you mean 16GiB\?/,
    ],
    ['an entry of a list', 'gpu:\n  models:\n    - A100\n    - a100', 4, /gpu.models\[1\] repeats/],
    ['a missing field', 'name: a\nmodel:\n  name: m', 2, /model.vram/],
    ['a field of JSON', '{\n"gpu": 1,\n"ttl": "soon"\n}', 3, /ttl must be a duration/],
    ['a field given twice', 'gpu: 1\nname: a\ngpu: 2', 3, /gpu is given twice/],
    ['a field left blank', 'gpu: 1\nttl:\n', 2, /ttl has no value/],
    ['an amount that is not finite', 'resources: { cpu: .inf }', 1, /resources.cpu must be cores/],
    ['a tab as indentation', 'resources:\n\tcpu: 1', 2, /Tabs/],
    ['a no-break space after a colon', 'gpu: 1\nname:\u00a0a\nttl: 1h', 2, /no-break/],
    ['no-break spaces as indentation', 'resources:\n\u00a0\u00a0cpu: 1', 2, /no-break/],
    ['curly quotes', 'gpu: 1\nname: “a”', 2, /curly quotes/],
    ['a second document', 'gpu: 1\n---\ngpu: 2', 3, /second document/],
    ['an alias with no anchor', 'gpu: 1\ntags: *mine', 2, /\*mine has no anchor/],
    ['JSON that is cut off', '{ "gpu": 1, "name": "a', 1, /not valid YAML or JSON/],
    ['a key that JavaScript reserves', 'gpu: 1\ntags: { __proto__: x }', 2, /reserved/],
    ['a list in place of a request', '- gpu: 1', 1, /must be a mapping/],
  ])('%s', (_, text, line, cause) => {
    const fault = faultOf(() => request(text));
    expect(fault).toMatchObject({ code: 'invalid', line, message: expect.stringMatching(cause) });
    expect(fault.message).toContain(`request.yaml:${line}: `);
  });

  test('and with the path of its field', () => {
    const text = 'environments:\n- id: a\n- id: b\n  resources:\n  - id: cpu\n    max: 2\n    min: 4';
    expect(faultOf(() => environments(text))).toMatchObject({ line: 7, path: 'environments[1].resources[0].min' });
  });
});

describe('limits', () => {
  const doubling = Array.from({ length: 25 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join('\n');

  test.each([
    ['size', `name: ${'a'.repeat(FILE_LIMITS.documentBytes)}`, /over the limit of 1 MiB/],
    ['nested brackets', '['.repeat(500_000), /nested deeper than the limit of 32/],
    ['nested dashes', `${'- '.repeat(100_000)}a`, /nested deeper/],
    ['aliases that multiply', `a0: &a0 [x]\n${doubling}`, /over 200000 values/],
    ['an alias inside its own anchor', 'tags: &t { a: *t }', /nested deeper/],
    ['a merge of a mapping into itself', 'tags: &t { <<: *t }', /nested deeper/],
    ['the number of aliases', `name: &n a\nnodes: [${'*n,'.repeat(FILE_LIMITS.aliases + 1)}]`, /over 2000 aliases/],
  ])('a document is refused for %s', (_, text, cause) => {
    expect(faultOf(() => request(text)).message).toMatch(cause);
  });

  test.each([
    ['is not there', () => `${tempDir()}/missing.yaml`, /no such file/],
    ['is a folder', tempDir, /is a folder/],
    ['never ends', () => '/dev/zero', /over the limit/],
  ])('a file that %s is invalid', (_, file, cause) => {
    expect(faultOf(() => readDocument(file(), requestDocument)).message).toMatch(cause);
  });
});

import fs from 'node:fs';
import path from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { COMMANDS } from '../../cli/command-table.js';
import { buildProgram } from '../../cli/program.js';
import { startLocalNats } from '../support/local-server.js';
import { tempDir } from '../infra/helpers.js';
import { cliWith } from './berth.js';
import { example, saved } from './files.js';

const alone = (env = {}) => cliWith({ BERTH_HOME: tempDir(), ...env });
const STACK = /\n\s+at /;

describe('a usage error is invalid', () => {
  test.each([
    ['nodez', /unknown command.*nodes/],
    ['ps --colour', /unknown option '--colour'/],
    ['show', /missing required argument/],
    ['node', /subcommand/],
    ['apply', /--file/],
    ['ps --tag project', /KEY=VALUE/],
    ['usage --csv', /cannot be used with/],
    ['reserve', /request is empty/],
    ['reserve --ram 16', /^--ram: .*did you mean 16GiB/],
  ])('berth %s --json', async (line, cause) => {
    const { code, value } = await alone().json(line);
    expect({ code, value }).toMatchObject({
      code: 2,
      value: { error: { code: 'invalid', message: expect.stringMatching(cause) } },
    });
  });

  test('and without --json it is one line on stderr', async () => {
    expect(await alone().run('ps --colour')).toEqual({
      code: 2,
      stdout: '',
      stderr: expect.stringMatching(/^berth: .*--colour.*\n$/),
    });
  });

  test('and --json may come before the command', async () => {
    expect(JSON.parse((await alone().run('--json reserve')).stdout).error.code).toBe('invalid');
  });
});

test('a fault in a file gives the file, the line and the path, with no server', async () => {
  const file = saved('environments.yaml', 'environments:\n  - id: a\n    maxJob: 3\n');
  expect(await alone().json('apply -f', file)).toMatchObject({
    code: 2,
    value: { error: { code: 'invalid', file, line: 3, path: 'environments[0].maxJob' } },
  });
});

test('- is standard input', async () => {
  const started = alone().start('reserve -f - --json');
  started.child.stdin.end('name;cpu\na;1\nb;-2\n');
  expect(JSON.parse((await started.done).stdout).error).toMatchObject({
    line: 3,
    message: expect.stringMatching(/^stdin:3: cpu/),
  });
});

test('control characters from the input do not reach the terminal', async () => {
  const { stderr } = await alone().run('apply -f', '\x1b]0;title\x07\u009b2J\u202e');
  expect(stderr).toContain('\\u001b]0;title\\u0007\\u009b2J\\u202e');
});

describe('with no Berth to talk to, it says what to do', () => {
  const expectAdvice = ({ code, stderr }, cause) => {
    expect(code).toBe(4);
    expect(stderr).toMatch(cause);
    expect(stderr).toContain('`berth up`');
    expect(stderr).not.toMatch(STACK);
  };

  test('when none was ever started', async () => {
    expectAdvice(await alone().run('nodes'), /context\.json/);
  });

  test('when NATS is up with no service, and when it has stopped', async () => {
    const nats = await startLocalNats();
    onTestFinished(() => nats.stop());
    const berth = alone({ BERTH_NATS_URL: nats.url });
    const manyRows = saved('tasks.csv', `cpu\n${'1\n'.repeat(5000)}`);
    const results = await Promise.all([berth.run('ps'), berth.run('reserve -f', manyRows)]);
    for (const result of results) expectAdvice(result, /no service/);
    await nats.stop();
    expectAdvice(await berth.run('ps'), /Cannot reach NATS/);
  });
});

test('a reader that has gone is not a failure', async () => {
  const started = alone().start('--help');
  started.child.stdout.destroy();
  expect(await started.done).toMatchObject({ code: 0, stderr: '' });
});

test("every command's help has examples and --json", async () => {
  const withSubcommands = (command) => [command, ...command.commands.flatMap(withSubcommands)];
  for (const command of withSubcommands(await buildProgram([], COMMANDS))) {
    let help = '';
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    expect(help, command.name()).toMatch(/--json[^]*Examples?:\n\s+.*berth /);
  }
});

test('each name loads the one module that has its command, and --help lists them all', async () => {
  const namesIn = async (args) => (await buildProgram(args, COMMANDS)).commands.map((command) => command.name());
  for (const [names] of COMMANDS.filter(([[first]]) => first !== 'completion'))
    for (const name of names) expect(await namesIn([name])).toEqual(names);
  const listed = (await alone().text('--help')).split('Examples:')[0].match(/(?<=^ {2})[a-z][a-z-]*/gm);
  expect(listed.slice(0, 2)).toEqual(['run', 'submit']);
  expect(listed.toSorted()).toEqual(COMMANDS.flatMap(([names]) => names).toSorted());
});

test('an import replaces a file that was edited only with --force', async () => {
  const out = path.join(tempDir(), 'imported');
  const line = ['import', 'ocean', example('ocean.json'), '--out', out];
  const berth = alone();
  const { nodes, environments } = await berth.value(line);
  expect(nodes).toEqual([path.join(out, 'node-ocean-1.yaml')]);
  expect(await berth.text(line)).toMatch(/DROPPED[^]*socketPath[^]*closed/);
  fs.appendFileSync(environments, '# mine\n');
  expect(await berth.json(line)).toMatchObject({ code: 1, value: { error: { code: 'conflict' } } });
  expect(fs.readFileSync(environments, 'utf8')).toContain('# mine');
  await berth.text(line, '--force');
  expect(fs.readFileSync(environments, 'utf8')).not.toContain('# mine');
});

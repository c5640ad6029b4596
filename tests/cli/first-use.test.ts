// What a newcomer is likely to type, and the advice that comes back.
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { encodeJoin } from '../../libs/client/join.js';
import { ROOT } from '../guides/blocks.js';
import { tempDir } from '../infra/helpers.js';
import { sharedUp, SMALL } from '../up/fixture.js';
import { cliWith } from './berth.js';
import { saved } from './files.js';

const alone = () => cliWith({ BERTH_HOME: tempDir() });

describe('with no server', () => {
  test.each([
    ['run --env SEED=1 -- true', /--setenv SEED=VALUE/],
    ['submit --env SEED=1 -- true', /--setenv SEED=VALUE/],
    ['reserve --ram 24576', /did you mean 24576MiB/],
    ['reserve --cpu 1 --duration 1:30', /write 1:30:00, or 1m30s/],
    ['usage --month 2027-13', /a month such as 2027-01/],
    ['usage --month 2027-01 --since 1d', /cannot be used with/],
    ['token create a --role client --expires 90', /a duration such as 90d/],
    ['token update a', /Nothing is to be changed/],
    ['systemd agent --print', /needs --join/],
    ['systemd agent --print --join berth1:abc', /not a whole join string/],
  ])('berth %s is invalid', async (line, advice) => {
    expect(await alone().run(line)).toMatchObject({ code: 2, stderr: expect.stringMatching(advice) });
  });

  test('advice names the command as it was run', async () => {
    const project = tempDir();
    const link = (folder) => {
      fs.mkdirSync(path.join(project, folder), { recursive: true });
      fs.symlinkSync(path.join(ROOT, 'dist/cli/main.js'), path.join(project, folder, 'berth'));
      return path.join(project, folder);
    };
    const adviceOf = async (program, cwd, folders = []) => {
      const env = { PATH: [...folders, path.dirname(process.execPath)].join(':'), BERTH_HOME: project };
      const { stderr } = await promisify(execFile)(program, ['ps'], { cwd, env }).catch((error) => error);
      return /`(.*?) up`/.exec(stderr)[1];
    };
    expect(await adviceOf('./berth', ROOT)).toBe('./berth');
    expect(await adviceOf('berth', project, [link('node_modules/.bin')])).toBe('npx berth');
    expect(await adviceOf('berth', project, [link('bin')])).toBe('berth');
  });

  test('bash completes commands, subcommands, flags and their choices', async () => {
    const file = saved('completion.bash', await alone().text('completion bash'));
    const complete = async (line) => {
      const script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _berth; echo "${COMPREPLY[*]}"';
      return (await promisify(execFile)('bash', ['-c', script, file, ...line.split(' ')])).stdout.trim();
    };
    expect(await complete('berth su')).toBe('submit');
    expect(await complete('berth node dr')).toBe('drain');
    expect(await complete('berth node drain gpu-1 --d')).toBe('--deadline --dry-run');
    expect(await complete('berth token create a --role v')).toBe('viewer');
    expect(await complete('berth run -- su')).toBe('');
  });

  test('systemd --print gives a unit that names this very Berth, and keeps the secret in a private file', async () => {
    const join = encodeJoin({ natsUrl: 'nats://127.0.0.1:1', token: 'a.b.c' });
    const { files } = await alone().value('systemd agent --print --allow-exec --join', join);
    const program = `"${process.execPath}" "${ROOT}/dist/cli/main.js"`;
    expect(files[0].text).toContain(`\nExecStart=${program} agent --config /etc/berth/node.yaml "--allow-exec"\n`);
    expect(files.filter(({ text }) => text.includes(join))).toMatchObject([{ mode: 0o600 }]);
    const refused = await alone().run(
      'systemd agent --print --join',
      join,
      '--config',
      saved('n.yaml', 'enforce: true'),
    );
    expect(refused.stderr).toContain('needs --root');
  });
});

describe('on a cluster', () => {
  const up = sharedUp({ config: { environments: [{ id: 'default', prices: { cpu: 0.1 } }, { id: 'lab' }] } });
  const berth = () => cliWith(up().env);

  test('the start or the end of an id is enough, unless it fits several', async () => {
    const admin = await up().connect();
    const [one, other] = [await admin.reserve(SMALL), await admin.reserve(SMALL)];
    const job = await admin.jobs.submit({ ...SMALL, command: ['true'], array: '0-1', notBefore: '+1h' });
    expect((await berth().value('show', one.id.slice(0, 11))).id).toBe(one.id);
    expect(await berth().run('release', one.id.slice(0, 5))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(other.id),
    });
    expect((await berth().value('release', other.id.slice(-3))).id).toBe(other.id);
    expect(await berth().value('tasks', job.id.slice(-3))).toHaveLength(2);
    expect((await berth().value('cancel', `${job.id.slice(-3)}:1`)).counts.cancelled).toBe(1);
    await admin.jobs.cancel(job.id);
  });

  test('show has the command, and renew points to extend', async () => {
    const { id } = await (await up().connect()).reserve({ ...SMALL, command: ['echo', 'a b'] });
    expect(await berth().text('show', id)).toMatch(/^command +echo 'a b'/m);
    const lease = await berth().value('reserve --cpu 0.05 --duration 30min');
    expect((await berth().run('renew', lease.id)).stderr).toContain(`\`berth extend ${lease.id} --by 1h\``);
  });

  test('usage has a month, a total, no hours of ports, and no noise in CSV', async () => {
    await berth().text('reserve --cpu 0.1 --ports 1 --env lab');
    await berth().text('reserve --cpu 0.2 --env lab');
    await berth().text('reserve --cpu 0.1');
    const month = new Date().toISOString().slice(0, 7);
    const table = await berth().text('usage --month', month);
    expect([/^TOTAL +\d/m.test(table), table.includes('PORTS-HOURS')]).toEqual([true, false]);
    const csv = await berth().text('usage --csv --month', month);
    expect([csv.includes('ports_hours'), /\.0*[1-9]\d{10}/.test(csv)]).toEqual([true, false]);
    expect(await berth().value('usage --month 2020-02')).toSatisfy((rows) => rows.every(({ cost }) => cost === 0));
  });

  test('token update changes rights and keeps the secret, and cancels a waiter that they no longer allow', async () => {
    const { token } = await berth().value('token create ann --role client --env lab --exec');
    const ann = await up().connect({ token });
    const { reservation: waiter } = await ann.submit({ gpu: 8, wait: '1h' });
    const updated = await berth().value('token update ann --env default --max-reservations 5');
    expect(updated).toMatchObject({ environments: ['default'], exec: true, maxReservations: 5 });
    await expect.poll(async () => (await ann.show(waiter.id)).cause).toBe('rules_changed');
    expect((await ann.reserve(SMALL)).environment).toBe('default');
    expect(await berth().value('token update ann --role viewer')).toMatchObject({ exec: false, environments: [] });
    await expect(ann.reserve(SMALL)).rejects.toMatchObject({ code: 'forbidden' });
    expect((await berth().json('token update admin --role viewer')).code).toBe(1);
  });

  test('a token that expires is revoked then, and an update keeps, moves or lifts the time', async () => {
    expect((await berth().json('token create late --role viewer --expires 2020-01-01')).code).toBe(2);
    const { token, expiresAt } = await berth().value('token create guest --role client --expires 1h');
    expect((await berth().value('token update guest --exec')).expiresAt).toBe(expiresAt);
    expect((await berth().value('token update guest --expires never')).expiresAt).toBeUndefined();
    const admin = await up().connect();
    const { reservation: waiter } = await (await up().connect({ token })).submit({ gpu: 8, wait: '1h' });
    await admin.call('update-principal', { name: 'guest', role: 'client', expiresMs: Date.now() + 3000 });
    await expect.poll(async () => (await admin.show(waiter.id)).cause).toBe('token_revoked');
    await expect
      .poll(async () => (await cliWith({ ...up().env, BERTH_TOKEN: token }).json('ps')).value.error?.code)
      .toBe('unauthenticated');
  });
});

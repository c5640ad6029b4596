// One `berth up`, run from the packed package, and one page for the file. Only a test that says so reloads it.
import fs from 'node:fs';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { launchChromiumOrSkip } from '../../scripts/chromium.js';
import { berthUp, gpuNode } from '../gateway/berth-up.js';
import { startProxy } from '../support/proxy.js';
import { unpackPackage } from './packed.js';

const GIB = 2 ** 30;
const SCRIPT = '<script>alert(1)</script>';
const CORE = { resources: { cpu: 0.1 } };
/** It packs, starts a cluster and loads the page, which on a busy machine outlasts the usual limit. */
const SET_UP_MS = 300_000;
const browser = await launchChromiumOrSkip();
let packed, up, page;
/** What must never happen: an uncaught error, a dialog, a breach of the policy, a request to another host. */
const faults = [];

async function open(link, options = {}) {
  const opened = await browser.newPage({ reducedMotion: 'reduce', ...options });
  opened.setDefaultTimeout(60_000);
  opened.on('pageerror', (error) => faults.push(error.message));
  opened.on('dialog', (dialog) => faults.push(`dialog: ${dialog.message()}`));
  opened.on('console', (message) => /Content Security Policy/i.test(message.text()) && faults.push(message.text()));
  opened.on('request', (request) => {
    const { origin, search } = new URL(request.url());
    if (origin !== new URL(link).origin || search.includes('token')) faults.push(request.url());
  });
  await opened.goto(link);
  return opened;
}

const view = (name, on = page) => on.getByRole('navigation').getByRole('link', { name }).click();
const row = (text, on = page) => on.getByRole('row').filter({ hasText: text });
const card = (name) => page.locator('.node-card').filter({ hasText: name });
const cells = async (locator) =>
  (await locator.getByRole('cell').allInnerTexts()).map((text) => text.replace(/\s+/g, ' ').trim());
const confirm = (name) => page.getByRole('dialog').getByRole('button', { name }).click();

describe.skipIf(!browser)('the dashboard', () => {
  beforeAll(async () => {
    packed = await unpackPackage();
    up = await berthUp(['--require-approval'], packed.cli);
    const readings = [{ utilizationPercent: 0 }, { usedBytes: 10 * GIB, foreignBytes: 10 * GIB }];
    await up.join(
      gpuNode('east', 2, { labels: { zone: 'a' } }),
      gpuNode('west', 2, { labels: { zone: 'a' } }),
      gpuNode(SCRIPT, 2, { labels: { [SCRIPT]: '<img src=x onerror=alert(2)>' }, readings }),
    );
    for (const { id, state } of await up.admin.nodes()) if (state === 'pending') await up.admin.call('approve', { id });
    page = await open(/http\S+#token=[\w.-]+/.exec(up.output())[0]);
  }, SET_UP_MS);
  afterEach(async () => {
    await Promise.all((await up.admin.reservations()).map(({ id }) => up.admin.release(id)));
    expect(faults.splice(0)).toEqual([]);
  });
  afterAll(() => Promise.all([browser?.close(), up?.stop()]).finally(() => packed?.remove()));

  test('the link that `berth up` prints signs in, and leaves no token in the address', async () => {
    await page.getByRole('status').getByText('Live').waitFor();
    expect(page.url()).toBe(`${up.url}/`);
    const policy = (await fetch(up.url)).headers.get('content-security-policy');
    expect(policy).toMatch(/^default-src 'none'; script-src 'self';/);
    expect(policy).not.toContain('unsafe');
  });

  test('the map shows booked, foreign and free memory, and an idle GPU stands out', async () => {
    await up.admin.reserve({ name: 'sleeper', gpu: 1, nodes: [SCRIPT] });
    await card(SCRIPT).getByText('1 idle').waitFor();
    await card(SCRIPT).getByRole('img', { name: 'GPU 0, A100: 40 GiB booked, 0 B free, idle' }).waitFor();
    await card(SCRIPT).getByRole('img', { name: 'GPU 1, A100: 0 B booked, 10 GiB foreign, 30 GiB free' }).waitFor();
    expect(await page.getByRole('group', { name: 'GPUs booked but idle' }).locator('strong').innerText()).toBe('1');
  });

  test('a node named like a script tag is text, on the dense map and on its page', async () => {
    await page.getByText('Dense').click();
    await page.getByRole('link', { name: `${SCRIPT}, online` }).click();
    await page.getByRole('heading', { name: SCRIPT }).waitFor();
    await page.getByText('<img src=x onerror=alert(2)>').waitFor();
    expect(await page.locator('main script, main img').count()).toBe(0);
  });

  test('search and label filters work by keyboard, and survive in a shared link', async () => {
    const names = () => page.locator('.node-card strong').allInnerTexts();
    await view('Fleet');
    await page.getByPlaceholder('Labels').pressSequentially('zone');
    await page.getByRole('option', { name: 'zone=a' }).waitFor();
    await page.keyboard.press('ArrowDown');
    await page.keyboard.press('Enter');
    await expect.poll(names).toEqual(['east', 'west']);
    await page.getByRole('main').focus();
    await page.keyboard.type('/WES');
    await expect.poll(names).toEqual(['west']);
    await page.reload();
    await expect.poll(names).toEqual(['west']);
  });

  test('a cordon takes effect, and so do an uncordon and a drain', async () => {
    const fits = async () => (await up.admin.explain({ gpu: 1, nodes: ['west'] })).fits;
    await card('west').click();
    await page.getByRole('button', { name: 'Cordon', exact: true }).click();
    await page.getByLabel('Reason').fill('bad fan');
    await confirm('Cordon');
    await page.getByText('Reason: bad fan').waitFor();
    expect(await fits()).toBe(false);
    await page.getByRole('button', { name: 'Uncordon', exact: true }).click();
    await confirm('Uncordon');
    await expect.poll(fits).toBe(true);

    await up.admin.reserve({ name: 'tenant', gpu: 1, nodes: ['west'] });
    await page.getByRole('button', { name: 'Drain' }).click();
    await page.getByRole('list', { name: 'Holders' }).getByText('tenant').waitFor();
    await page.getByLabel('Deadline').fill('soon');
    await confirm('Drain');
    await page.getByRole('dialog').getByText('deadline must be a duration').waitFor();
    await page.getByLabel('Deadline').fill('');
    await confirm('Drain');
    await page.getByText('Draining', { exact: true }).waitFor();
    await up.admin.call('uncordon', { id: 'west' });
  });

  test('a pending node is approved', async () => {
    await view('Fleet');
    await up.join({
      name: 'newcomer',
      resources: [
        { id: 'cpu', total: 1 },
        { id: 'ram', total: '1GiB' },
      ],
    });
    await card('newcomer').click();
    await page.getByRole('button', { name: 'Approve' }).click();
    await confirm('Approve');
    await expect.poll(async () => (await up.admin.call('node', { id: 'newcomer' })).state).toBe('online');
  });

  test('a reservation appears, goes through its phases and ends without a reload', async () => {
    await view('Reservations');
    await page.getByText('Nothing is reserved').waitFor();
    const { id } = await up.admin.reserve({ name: 'serve', model: { name: 'qwen', vram: '20GiB' }, nodes: ['east'] });
    const shown = () => cells(row('serve'));
    await expect
      .poll(shown)
      .toEqual([
        expect.stringContaining('serve'),
        expect.stringContaining('east'),
        'qwen',
        up.admin.cluster,
        'default',
        'admin',
        'Scheduled',
        expect.stringContaining('ago'),
      ]);
    for (const [progress, status] of [
      [99.6, 'Downloading 99%'],
      [100, 'Running'],
    ]) {
      await up.admin.report(id, { phase: 'downloading', progress });
      await expect.poll(shown).toContain(status);
    }
    await up.admin.release(id);
    await row('serve').waitFor({ state: 'detached' });
    await page.getByText('Ended', { exact: true }).click();
    await expect.poll(shown).toContain('Released');
    await view('Reservations');
  });

  test('a model across nodes lists every member, with the main one marked', async () => {
    const model = { name: 'big', vram: '150GiB', layers: 60, split: 'cluster' };
    const { members } = await up.admin.reserve({
      name: 'wide',
      model,
      resources: { ports: 1 },
      nodes: ['east', 'west'],
    });
    await row('wide').getByRole('button', { name: 'Across nodes' }).press('Enter');
    const listed = page.getByRole('region', { name: 'Members' }).locator('tbody tr');
    await expect.poll(() => listed.count()).toBe(2);
    for (const [rank, { nodeName, ports, gpus }] of members.entries()) {
      const vram = Number(((gpus[0].vram + gpus[1].vram) / GIB).toFixed(1));
      const expected = [nodeName + (rank === 0 ? ' Main' : ''), `${nodeName}.lan:${ports[0]}`, '0, 1', `${vram} GiB`];
      expect(await cells(listed.nth(rank))).toEqual(expected);
    }
    await page.keyboard.press('Escape');
  });

  test('an offloaded model gives its CPU and GPU layers', async () => {
    const model = { name: 'huge', vram: '100GiB', layers: 50, offload: true, gpuLayers: 30 };
    await up.admin.reserve({ name: 'spill', model, nodes: ['east'] });
    await row('spill').getByRole('button', { name: 'CPU offload' }).hover();
    await expect.poll(() => page.getByRole('dialog').innerText()).toMatch(/CPU layers\s+20\s+GPU layers\s+30/);
  });

  test('a long name is cut, with a tooltip', async () => {
    const name = 'long-'.repeat(40);
    await up.admin.reserve({ name, ...CORE });
    await page.getByRole('link', { name }).hover();
    expect(await page.getByRole('tooltip').innerText()).toBe(name);
  });

  test('an error shows its message and links to the logs, which are text', async () => {
    const { id } = await up.admin.reserve({
      name: 'broken',
      ...CORE,
      command: ['sh', '-c', `echo '${SCRIPT}'; exec sleep 600`],
    });
    await row('broken').getByText('Running').waitFor();
    await up.admin.report(id, { phase: 'error', message: 'CUDA out of memory' });
    await row('broken').getByText('CUDA out of memory').waitFor();
    await row('broken').getByRole('link', { name: 'Logs' }).click();
    await page.getByRole('log').getByText(SCRIPT).waitFor();
    await page.getByRole('button', { name: 'Release' }).click();
    await confirm('Release');
    await expect.poll(async () => (await up.admin.show(id)).state).toBe('ended');
  });

  test('an environment shows its ceiling, free tier, queue, charts and CSV', async () => {
    const free = { maxJobs: 2, resources: [{ id: 'cpu', total: 1 }] };
    await up.admin.call('apply', {
      environments: [{ id: 'lab', resources: [{ id: 'gpu', total: 1 }], prices: { gpu: 2 }, free }],
    });
    await up.admin.reserve({ gpu: 1, environment: 'lab', duration: '1h' });
    const { reservation } = await up.admin.submit({ name: 'waiter', gpu: 1, environment: 'lab', wait: '2h' });
    await expect.poll(async () => JSON.stringify(await up.admin.usage({ by: ['environment'] }))).toContain('"lab"');
    await view('Environments');
    const lab = page.getByRole('region', { name: 'lab' });
    await expect.poll(() => lab.innerText()).toMatch(/GPUs\s+1 of 1\s+Ceiling.*Free tier\s+0 of 2 running/s);
    await row('waiter').getByText(reservation.waiting.message).waitFor();
    await page
      .getByRole('figure', { name: /^Cost/ })
      .locator('.recharts-bar-rectangle path')
      .first()
      .waitFor({ state: 'attached' });
    const [download] = await Promise.all([page.waitForEvent('download'), page.getByText('Export CSV').click()]);
    expect(fs.readFileSync(await download.path(), 'utf8')).toMatch(/^environment,start,.*gpu_hours.*cost\n(.*\n)*lab,/);
  });

  test('events are tailed, filtered and paused', async () => {
    await view('Events');
    await page.getByLabel('Search').fill('tailed');
    const { id } = await up.admin.reserve({ name: 'tailed', ...CORE });
    const types = () => page.locator('[data-name=Type]').allInnerTexts();
    await expect.poll(types).toEqual(['reservation.granted']);
    await page.getByRole('button', { name: 'Pause' }).click();
    await up.admin.release(id);
    await page.getByText(/Paused. [1-9]/).waitFor();
    expect(await types()).toEqual(['reservation.granted']);
    await page.getByRole('button', { name: 'Resume' }).click();
    await expect.poll(types).toEqual(['reservation.released', 'reservation.granted']);
    await page.getByLabel('Type').selectOption('node');
    await page.getByText('No recent event matches').waitFor();
  });

  test('"Will it fit?" shows the grant, or why not', async () => {
    const check = async (gpus) => {
      await page.getByLabel('GPUs', { exact: true }).fill(gpus);
      await page.keyboard.press('Enter');
    };
    await view('Will it fit?');
    await check('2');
    await page.getByText('It fits').waitFor();
    expect(await page.getByRole('region', { name: 'Members' }).innerText()).toMatch(/(east|west)\.lan\s+0, 1\s+80 GiB/);
    await check('16');
    await page.getByText('It cannot fit').waitFor();
    await row('east').getByText('Never').first().waitFor();
    await check('many');
    await page.getByText('gpu must be a number').waitFor();
    expect(await up.admin.reservations()).toEqual([]);
  });

  test('a long list has only its visible rows in the page, and scrolls to its end', async () => {
    await up.admin.reserve({ name: 'oldest', ...CORE });
    await Promise.all(Array.from({ length: 200 }, () => up.admin.reserve(CORE)));
    await view('Reservations');
    await page.getByText('201 reservations').waitFor();
    expect(await page.getByRole('row').count()).toBeLessThan(40);
    await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
    await row('oldest').waitFor();
  });

  test('it says when it is disconnected, and catches up', async () => {
    const proxy = await startProxy(up.url);
    const behind = await open(`${proxy.url}/reservations#token=${up.token}`);
    await behind.getByText('Nothing is reserved').waitFor();
    await behind.getByText('Live', { exact: true }).waitFor();
    proxy.cut();
    await behind.getByText('Disconnected from Berth').waitFor();
    await up.admin.reserve({ name: 'meanwhile', ...CORE });
    proxy.restore();
    await row('meanwhile', behind).waitFor();
    await behind.getByText('Disconnected from Berth').waitFor({ state: 'detached' });
    await behind.close();
    await proxy.stop();
  });

  test('a viewer on a phone gets every view without sideways scrolling, and no actions', async () => {
    const { id } = await up.admin.reserve({ name: 'wide-'.repeat(40), gpu: 1, nodes: ['east'] });
    const phone = await open(`${up.url}/nodes/east`, { viewport: { width: 360, height: 740 }, colorScheme: 'dark' });
    const signIn = async (token) => {
      await phone.getByLabel('Token').fill(token);
      await phone.keyboard.press('Enter');
    };
    await signIn('default.admin.wrong');
    await phone.getByText('wrong or revoked').waitFor();
    await signIn(await up.tokenFor('vera', 'viewer'));
    await phone.getByRole('heading', { name: 'east' }).waitFor();
    const views = {
      '/nodes/east': 'Machine',
      [`/reservations/${id}`]: 'Placement',
      '/': 'newcomer',
      '/reservations': 'Scheduled',
      '/environments': 'Export CSV',
      '/events': 'reservation.granted',
      '/fit?gpus=1': 'It fits',
    };
    for (const [path, text] of Object.entries(views)) {
      await phone.goto(up.url + path);
      await phone.getByText(text, { exact: true }).filter({ visible: true }).first().waitFor();
      expect(await phone.evaluate(() => document.documentElement.scrollWidth), path).toBeLessThanOrEqual(360);
      expect(await phone.getByRole('button', { name: /cordon|drain|approve|release/i }).count(), path).toBe(0);
    }
    await phone.getByLabel('Use the light theme').click();
    await phone.locator('html[data-mantine-color-scheme=light]').waitFor();
    await up.run('token', 'revoke', 'vera');
    await phone.getByText('Sign in to Berth').waitFor();
    await phone.close();
  });
});

// Opens every view of the running Berth in Chromium, saves screenshots, and prints how quickly each loads and scrolls.
// Usage: node scripts/dashboard-tour.js FOLDER [light] [dark] [phone]
import path from 'node:path';
import { readContext } from '../dist/libs/client/context.js';
import { connect } from '../dist/libs/client/index.js';
import { launchChromium } from './chromium.js';

const DESKTOP = { width: 1440, height: 900 };
const LOOKS = {
  light: { viewport: DESKTOP, colorScheme: 'light' },
  dark: { viewport: DESKTOP, colorScheme: 'dark' },
  phone: { viewport: { width: 390, height: 1400 }, colorScheme: 'light' },
};
const SCROLL = { frames: 120, pxPerFrame: 40 };

const [folder, ...chosen] = process.argv.slice(2);
if (!folder || chosen.some((look) => !LOOKS[look])) {
  console.error('Usage: node scripts/dashboard-tour.js FOLDER [light] [dark] [phone]');
  process.exit(2);
}

const views = await listViews();
const { httpUrl, token } = readContext();
const browser = await launchChromium();
const timings = {};
for (const look of chosen.length > 0 ? chosen : Object.keys(LOOKS)) {
  for (const [name, view] of Object.entries(views)) timings[`${name}-${look}`] = await visit(view, look, name);
}
await browser.close();
console.table(timings);

/** Each with its address, and what is on the page once it is usable. */
async function listViews() {
  const berth = await connect();
  const reservations = await berth.reservations({ state: 'active' });
  const [job] = await berth.jobs.list().finally(() => berth.close());
  const gpusOf = ({ members }) => members.flatMap(({ gpus }) => gpus).length * members.length;
  const [largest] = reservations.sort((a, b) => gpusOf(b) - gpusOf(a));
  return {
    fleet: ['/?map=cards', '.node-card, .empty'],
    dense: ['/?map=dense', '.tiles a, .empty'],
    reservations: ['/reservations', '[role=cell], .empty'],
    waste: ['/reservations?order=waste', '[role=cell], .empty'],
    jobs: ['/jobs', '[role=cell], .empty'],
    calendar: ['/calendar', '.calendar-track, .empty'],
    environments: ['/environments', '.meter, .empty'],
    events: ['/events', '[role=cell]'],
    fit: ['/fit?gpus=1&cpu=4&ram=16GiB', '.fit [role=alert]'],
    misfit: ['/fit?gpus=8&members=64&cpu=120', '.fit [role=alert]'],
    ...(job && { job: [`/jobs/${job.id}`, '.facts'] }),
    ...(largest && {
      node: [`/nodes/${largest.members[0].node}`, '.meter'],
      reservation: [`/reservations/${largest.id}`, '.facts'],
    }),
  };
}

/** In a page of its own, so that nothing is cached. */
async function visit([address, usable], look, name) {
  const page = await browser.newPage(LOOKS[look]);
  const startMs = performance.now();
  await page.goto(`${httpUrl}${address}#token=${token}`, { waitUntil: 'commit' });
  await page.waitForFunction((selector) => document.querySelector(selector), usable);
  const usableMs = Math.round(performance.now() - startMs);
  await page.waitForFunction(() => !document.querySelector('.mantine-Loader-root, .mantine-Skeleton-root'));
  const completeMs = Math.round(performance.now() - startMs);
  const framesMs = (await page.evaluate(timeScrolling, SCROLL)).sort((a, b) => a - b);
  const fullPage = await page.evaluate(() => document.body.scrollHeight < 2000);
  await page.screenshot({ path: path.join(folder, `${name}-${look}.png`), fullPage });
  await page.close();
  const frameMs = (share) => Math.round(framesMs[Math.floor(share * framesMs.length)]);
  return { usableMs, completeMs, medianFrameMs: frameMs(0.5), p95FrameMs: frameMs(0.95) };
}

/** This function runs in the page. */
async function timeScrolling({ frames, pxPerFrame }) {
  const frame = () => new Promise(requestAnimationFrame);
  const times = [await frame()];
  while (times.length <= frames) {
    scrollBy(0, pxPerFrame);
    times.push(await frame());
  }
  scrollTo(0, 0);
  for (let settling = 0; settling < 10; settling++) await frame();
  return times.slice(1).map((time, index) => time - times[index]);
}

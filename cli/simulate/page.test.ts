import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { launchChromiumOrSkip } from '../../scripts/chromium.js';
import { example, saved } from '../../tests/cli/files.js';
import { renderPage } from './page.js';
import { reportOn } from './report.js';
import { readScenario } from './scenario.js';
import { simulate } from './simulation.js';

test('the page draws its charts with no error, and asks for nothing but itself', async (context) => {
  const browser = await launchChromiumOrSkip();
  if (!browser) return context.skip();
  onTestFinished(() => browser.close());
  const scenario = readScenario({ nodes: example('fleet.csv'), tasks: example('tasks.csv'), strategy: 'pack' });
  const url = pathToFileURL(saved('report.html', renderPage(reportOn(scenario, simulate(scenario))))).href;
  const page = await browser.newPage();
  const heard = [];
  page.on('request', (request) => heard.push(request.url()));
  page.on('pageerror', (error) => heard.push(error.message));
  page.on('console', (message) => heard.push(message.text()));
  await page.goto(url);
  expect(await page.locator('figure canvas').count()).toBe(2);
  expect(await page.locator('.u-label').allTextContents()).toEqual([
    'hours',
    'GPU',
    'CPU',
    'RAM',
    'hours',
    'tasks waiting',
  ]);
  expect(heard).toEqual([url]);
});

import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { usageCsv } from './usage-csv.js';

const row = (project) => ({ group: { 'tag:project': project }, running: 1, inUse: {}, hours: { gpu: 2 }, cost: 4.2 });
const cellOf = (project) => parse(usageCsv({ rows: [row(project)] }), { columns: true })[0];

test('a row has its groups, hours and cost', () => {
  expect(cellOf('a, "b"')).toMatchObject({ 'tag:project': 'a, "b"', gpu_hours: '2', cpu_hours: '0', cost: '4.2' });
});

test.each(['=1+1', ' +1', '-1', '@SUM(A1)', '＝1'])('a spreadsheet reads %j as text', (project) => {
  expect(cellOf(project)['tag:project']).toBe(`'${project}`);
});

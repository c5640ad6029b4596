import { expect, test } from 'vitest';
import { OutputReader } from './output.js';

const page = (bytes, droppedBytes = 0) => ({
  chunks: [{ stream: 'stdout', data: Buffer.from(bytes).toString('base64') }],
  droppedBytes,
});

test('a character that is split between pages is read whole', () => {
  const [reader, bytes] = [new OutputReader(), Buffer.from('a→b')];
  reader.add(page(bytes.subarray(0, 2)));
  expect(reader.add(page(bytes.subarray(2)))).toEqual({ text: 'a→b', cut: false });
});

test('colours are dropped, and a progress bar leaves its last state', () => {
  expect(new OutputReader().add(page('\x1b[31mred\x1b[0m\r\n10%\r90%\r\n')).text).toBe('red\n90%\n');
});

test('long output keeps its end, and says that it was cut', () => {
  const { text, cut } = new OutputReader().add(page(`${'x'.repeat(300_000)}end`));
  expect([text.length, text.slice(-3), cut]).toEqual([256 * 1024, 'end', true]);
  expect(new OutputReader().add(page('x', 5)).cut).toBe(true);
});

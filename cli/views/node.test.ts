import { expect, test } from 'vitest';
import { Rig } from '../../libs/engine/testing/rig.js';
import { GIB, presentNode } from '../../libs/model/index.js';
import { renderNode, renderNodes } from './node.js';

test('booked, measured and foreign GPU memory stand side by side', () => {
  const reading = (index: number, used: number, foreign: number) => {
    return { key: `GPU-a-${index}`, fault: '', usedBytes: used * GIB, foreignBytes: foreign * GIB, estimated: false };
  };
  const rig = new Rig({ a: { gpus: 2, readings: { gpus: [reading(0, 16, 6), reading(1, 79, 79)] } } });
  rig.reserve({ gpu: { vram: '20GiB' } });
  const node = presentNode(rig.engine.node('a'));
  expect(renderNodes([node])).toMatch(/VRAM BOOKED +MEASURED +FOREIGN .*\n.* 20GiB +95GiB +85GiB /);
  expect(renderNode(node)).toMatch(/BOOKED +MEASURED +FOREIGN .*\ngpu0 .* 25% \(20 GiB\) +16 GiB +6 GiB /);
});

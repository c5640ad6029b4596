import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { fillableByHole } from './fillable.js';
import { History, HISTORY_LENGTH } from './history.js';
import { Packer } from './packer.js';

const GIB = 2 ** 30;
const whole = (count) => Array(count).fill(1000);

function ask({ cores = 4, gib = 16, gpus = 1, milli = 1000, models = [] } = {}) {
  return { cpuMilli: cores * 1000, ramBytes: gib * GIB, gpuCount: gpus, gpuMilli: gpus && milli, gpuModels: models };
}

function room(gpuFreeMilli, { cores = 128, gib = 1024, model = 'A' } = {}) {
  const free = { cpuMilli: cores * 1000, ramBytes: gib * GIB };
  return { ...free, gpuFreeMilli, gpuModel: model, totalCpuMilli: 128_000, totalRamBytes: 1024 * GIB };
}

/** A packer for 80 GPUs of model A and 16 of B, which has seen the mix over and over. */
function packerAfter(mix, count = mix.length && 512) {
  const packer = new Packer();
  packer.changeSupply('A', 80, 1_280_000, 10_240 * GIB);
  packer.changeSupply('B', 16, 256_000, 2048 * GIB);
  for (let seen = 0; seen < count; seen++) packer.observe(mix[seen % mix.length]);
  return packer;
}

const eligible = (on, wanted) => [...on.gpuFreeMilli.keys()].filter((gpu) => on.gpuFreeMilli[gpu] >= wanted.gpuMilli);
const costOf = (packer, on, wanted) => packer.cost(on, wanted, packer.chooseGpus(on, wanted, eligible(on, wanted)));

describe('the choice of node', () => {
  const cases = {
    'with no history, a share goes to the tightest hole': {
      wanted: ask({ milli: 300 }),
      better: room([400]),
      worse: room([700]),
    },
    'with no history, small work leaves an empty 8-GPU node alone': {
      wanted: ask(),
      better: room([0, ...whole(7)], { cores: 100 }),
      worse: room(whole(8)),
    },
    'with no history, small work takes a small empty node before a large one that is short of CPU': {
      wanted: ask({ cores: 2 }),
      better: room(whole(2)),
      worse: room(whole(8), { cores: 64 }),
    },
    'with no history, CPU work does not take the CPU that free GPUs need': {
      wanted: ask({ gpus: 0, cores: 32 }),
      better: room(whole(2)),
      worse: room(whole(2), { cores: 32 }),
    },
    'CPU work takes a CPU node before a node whose GPUs are busy': {
      wanted: ask({ gpus: 0 }),
      better: room([]),
      worse: room([0, 0], { cores: 4, gib: 16 }),
    },
    'CPU work takes the fuller of two CPU nodes': {
      wanted: ask({ gpus: 0 }),
      better: room([], { cores: 8 }),
      worse: room([]),
    },
    'a share leaves a hole that common shares fill, before a tighter one that none does': {
      mix: [ask({ milli: 400 })],
      wanted: ask({ milli: 200 }),
      better: room([600]),
      worse: room([500]),
    },
    'work that needs much RAM goes where it strands no GPU': {
      mix: [ask({ gib: 64 })],
      wanted: ask({ gib: 256 }),
      better: room(whole(4)),
      worse: room(whole(4), { gib: 256 }),
    },
    'one absurd request does not blind it to the usual need for RAM': {
      mix: [ask({ gib: 1e9 }), ...Array(511).fill(ask({ gib: 64 }))],
      wanted: ask({ gib: 128 }),
      better: room(whole(4)),
      worse: room(whole(4), { gib: 256 }),
    },
    'four free GPUs are kept together when requests for four are common': {
      mix: [ask(), ask({ gpus: 4 })],
      wanted: ask(),
      better: room([0, 0, 0, ...whole(5)]),
      worse: room([0, 0, 0, 0, ...whole(4)]),
    },
    'work that can run anywhere keeps off a model that other work needs': {
      mix: [ask(), ask({ models: ['B'] })],
      wanted: ask(),
      better: room([0, ...whole(7)], { model: 'A' }),
      worse: room([0, 1000], { model: 'B' }),
    },
  };
  it.each(Object.entries(cases))('%s', (_name, { mix = [], wanted, better, worse }) => {
    const packer = packerAfter(mix);
    const saving = () => costOf(packer, worse, wanted) - costOf(packer, better, wanted);
    expect(saving()).toBeGreaterThan(0);
    packer.observe(wanted);
    expect(saving()).toBeGreaterThan(0);
  });
});

describe('the choice of GPUs', () => {
  it('takes the holes that lose least, for one GPU or several', () => {
    const packer = packerAfter([ask({ milli: 400 })]);
    const on = room([500, 600, 400, 200]);
    expect(packer.chooseGpus(on, ask({ milli: 200 }), [0, 1, 2])).toEqual([1]);
    expect(packer.chooseGpus(on, ask({ milli: 200, gpus: 2 }), [0, 1, 2, 3])).toEqual([3, 1]);
  });

  it.each([[[250]], [[100]], [[300]], [[250, 500]], [[100, 200, 500]], [[125, 250, 500, 1000]]])(
    'fills one GPU before it opens the next, with shares of %j',
    (shares) => {
      const packer = packerAfter(shares.map((milli) => ask({ milli })));
      const [milli] = shares;
      for (let free = 1000 - milli; free >= milli; free -= milli) {
        expect(packer.chooseGpus(room([1000, free]), ask({ milli }), [0, 1])).toEqual([1]);
      }
    },
  );

  it('takes the first whole GPUs that are eligible', () => {
    expect(new Packer().chooseGpus(room(whole(8)), ask({ gpus: 2 }), [3, 5, 6])).toEqual([3, 5]);
  });
});

describe('what a hole can expect', () => {
  it('looks more than one share ahead', () => {
    const fillable = fillableByHole([ask({ milli: 400 })]);
    expect(fillable[399]).toBe(0);
    expect(fillable[799]).toBe(fillable[400]);
    expect(fillable[800]).toBeGreaterThan(1.9 * fillable[400]);
  });

  it('counts a rare share for less than a common one', () => {
    const holeOf100 = (others) => fillableByHole([ask({ milli: 100 }), ...Array(others).fill(ask())])[100];
    expect(holeOf100(1)).toBeGreaterThan(90);
    expect(holeOf100(1000)).toBeLessThan(10);
  });
});

describe('epochs', () => {
  const anyAsk = fc
    .record({
      cores: fc.integer({ min: 0, max: 128 }),
      gib: fc.integer({ min: 0, max: 1024 }),
      gpus: fc.integer({ min: 0, max: 4 }),
      milli: fc.oneof(fc.constant(1000), fc.integer({ min: 1, max: 1000 })),
      models: fc.subarray(['A', 'B', 'gone']),
    })
    .map(ask);

  it('end only while the history grows, when the mix is steady however varied', () => {
    const packer = packerAfter(fc.sample(anyAsk, { seed: 1, numRuns: 6000 }), 6000);
    const { epoch } = packer;
    fc.sample(anyAsk, { seed: 2, numRuns: 10_000 }).forEach((next) => packer.observe(next));
    expect(epoch - packerAfter([]).epoch).toBeLessThanOrEqual(13);
    expect(packer.epoch).toBe(epoch);
  });

  it('end when the mix drifts, and the new mix decides', () => {
    const packer = packerAfter([ask({ milli: 400 })], HISTORY_LENGTH);
    const choice = () => packer.chooseGpus(room([500, 600]), ask({ milli: 200 }), [0, 1]);
    expect(choice()).toEqual([1]);
    for (let seen = 0; seen < HISTORY_LENGTH; seen++) packer.observe(ask({ milli: 300 }));
    expect(choice()).toEqual([0]);
  });

  it('end at the next request after the fleet has changed much, but not when a node comes back', () => {
    const packer = packerAfter([ask()]);
    const { epoch } = packer;
    packer.changeSupply('B', -16, -256_000, -2048 * GIB);
    packer.changeSupply('B', 16, 256_000, 2048 * GIB);
    packer.observe(ask());
    packer.changeSupply('C', 16, 256_000, 2048 * GIB);
    expect(packer.epoch).toBe(epoch);
    packer.observe(ask());
    expect(packer.epoch).toBe(epoch + 1);
  });

  it('hold every cost finite and unchanged until they end', () => {
    const holes = fc.array(fc.integer({ min: 0, max: 1000 }), { maxLength: 12 });
    const property = fc.property(fc.array(anyAsk, { maxLength: 40 }), anyAsk, holes, (seen, wanted, free) => {
      const packer = packerAfter([]);
      const on = room([...free, ...whole(wanted.gpuCount)]);
      let last = { epoch: packer.epoch, cost: costOf(packer, on, wanted) };
      for (const next of seen) {
        packer.changeSupply('B', 1, 8000, GIB);
        packer.observe(next);
        const now = { epoch: packer.epoch, cost: costOf(packer, on, wanted) };
        expect(Number.isFinite(now.cost)).toBe(true);
        if (now.epoch === last.epoch) expect(now.cost).toBe(last.cost);
        last = now;
      }
    });
    fc.assert(property, { seed: 3, numRuns: 100 });
  });
});

it('remembers only the latest asks, however many shapes come', () => {
  const history = new History();
  for (let cores = 1; cores <= 3 * HISTORY_LENGTH; cores++) history.add(ask({ cores }));
  expect(history.asks).toHaveLength(HISTORY_LENGTH);
  expect(Math.min(...history.asks.map((kept) => kept.cpuMilli))).toBe((2 * HISTORY_LENGTH + 1) * 1000);
});

describe('turnover', () => {
  const wanted = ask({ cores: 32 });
  const shortOfCpu = room([0, ...whole(7)], { cores: 40 });
  const untouched = room(whole(8));
  const opensANode = (packer) => costOf(packer, untouched, wanted) < costOf(packer, shortOfCpu, wanted);

  function observe(packer, asks, ends) {
    for (let seen = 0; seen < asks; seen++) {
      packer.observe(ask({ cores: 16 }));
      if (ends) packer.observeEnd();
    }
    return packer;
  }

  it('decides whether a node is opened to keep GPUs from being stranded', () => {
    expect(opensANode(observe(packerAfter([]), 512, false))).toBe(true);
    expect(opensANode(observe(packerAfter([]), 512, true))).toBe(false);
  });

  it('is learned again when work begins to end, though the mix is the same', () => {
    const packer = observe(packerAfter([]), HISTORY_LENGTH, false);
    expect(opensANode(observe(packer, HISTORY_LENGTH / 4, true))).toBe(false);
  });
});

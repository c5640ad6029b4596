import { WHOLE_GPU_MILLI, type Ask } from './shapes.js';

/** A hole is offered about fifty asks before it is given up, so a share rarer than that counts for little. */
const GIVE_UP = 0.02;

/**
 * For each size of hole on one GPU, the thousandths that the usual shares can be expected to fill.
 *
 * It is an optimal-stopping problem: shares arrive at their observed rates, and a hole takes one only when that share,
 * plus what the rest of the hole can expect, beats waiting. Looking one share ahead would call a hole of 600 as good
 * as one of 800 when shares of 400 are common; this sees that the second fills and the first leaves 200.
 */
export function fillableByHole(asks: readonly Ask[]): Float64Array {
  const shares = shareRates(asks);
  const fillable = new Float64Array(WHOLE_GPU_MILLI + 1);
  for (let hole = 1; hole <= WHOLE_GPU_MILLI; hole++) {
    // Policy iteration, from the answer for a slightly smaller hole: nearly always one or two rounds.
    let best = fillable[hole - 1] ?? 0;
    for (;;) {
      const better = expectedFill(hole, best, shares, fillable);
      if (better <= best) break;
      best = better;
    }
    fillable[hole] = best;
  }
  return fillable;
}

interface ShareRate {
  milli: number;
  rate: number;
}

/** Smallest share first. */
function shareRates(asks: readonly Ask[]): ShareRate[] {
  const counts = new Map<number, number>();
  for (const ask of asks) counts.set(ask.gpuMilli, (counts.get(ask.gpuMilli) ?? 0) + 1);
  return [...counts].map(([milli, count]) => ({ milli, rate: count / asks.length })).sort((a, b) => a.milli - b.milli);
}

/** What a hole can expect if it takes the first share that leads to more than `atLeast`. */
function expectedFill(hole: number, atLeast: number, shares: readonly ShareRate[], fillable: Float64Array): number {
  let filled = 0;
  let rates = GIVE_UP;
  for (const { milli, rate } of shares) {
    if (milli > hole) break;
    const outcome = milli + (fillable[hole - milli] ?? 0);
    if (outcome <= atLeast) continue;
    filled += rate * outcome;
    rates += rate;
  }
  return filled / rates;
}

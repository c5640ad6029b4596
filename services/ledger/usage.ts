import {
  addAmounts,
  BerthError,
  compareText,
  HOUR_MS,
  InvalidField,
  LIMITS,
  type Usage,
  type UsageQuery,
  type UsageRow,
} from '../../libs/model/index.js';
import type { Entry } from './accounts.js';

function valueOf({ environment, principal, tags }: Entry, by: string): string {
  if (by === 'environment') return environment;
  if (by === 'principal') return principal;
  const key = by.slice('tag:'.length);
  return Object.hasOwn(tags, key) ? (tags[key] ?? '') : '';
}

/** Adds up hours and cost over a half-open interval. An entry counts for the part of it that lies inside. */
export class UsageReport {
  readonly #rows = new Map<string, UsageRow>();
  readonly #by: string[];
  readonly #untilMs: number;
  #earliestMs: number;

  constructor(
    private readonly query: UsageQuery,
    private readonly nowMs: number,
  ) {
    this.#by = query.by.length > 0 ? query.by : ['environment'];
    this.#earliestMs = this.#untilMs = query.untilMs || Math.max(nowMs, query.sinceMs);
    if (query.stepMs > 0 && query.sinceMs === 0) throw new InvalidField(['step'], 'needs since');
  }

  add(entry: Entry): void {
    const { sinceMs, stepMs } = this.query;
    const fromMs = Math.max(entry.startMs, sinceMs);
    const toMs = Math.min(entry.endMs, this.#untilMs, this.nowMs);
    if (entry.endMs === Infinity && stepMs === 0) {
      const row = this.#row(entry, 0);
      row.running++;
      addAmounts(row.inUse, entry.amounts);
    }
    if (fromMs >= toMs) return;
    this.#earliestMs = Math.min(this.#earliestMs, fromMs);
    if (stepMs === 0) return this.#charge(entry, 0, toMs - fromMs);
    for (let startMs = fromMs - ((fromMs - sinceMs) % stepMs); startMs < toMs; startMs += stepMs) {
      this.#charge(entry, startMs, Math.min(toMs, startMs + stepMs) - Math.max(fromMs, startMs));
    }
  }

  #charge(entry: Entry, stepStartMs: number, ms: number): void {
    const row = this.#row(entry, stepStartMs);
    addAmounts(row.amountHours, entry.amounts, ms / HOUR_MS);
    row.cost += (entry.pricePerHour * ms) / HOUR_MS;
  }

  #row(entry: Entry, stepStartMs: number): UsageRow {
    const group = this.#by.map((by) => valueOf(entry, by));
    // No value has a control character.
    const key = [...group, String(stepStartMs).padStart(16, '0')].join('\0');
    let row = this.#rows.get(key);
    if (row) return row;
    if (this.#rows.size >= LIMITS.usageRows) {
      throw new BerthError(
        'invalid',
        `The report would have over ${LIMITS.usageRows} rows. Group by less, or shorten the interval.`,
      );
    }
    this.#rows.set(key, (row = { group, stepStartMs, running: 0, inUse: {}, amountHours: {}, cost: 0 }));
    return row;
  }

  finish(completeSinceMs: number): Usage {
    const rows = [...this.#rows].sort(([a], [b]) => compareText(a, b)).map(([, row]) => row);
    return {
      sinceMs: this.query.sinceMs || this.#earliestMs,
      untilMs: this.#untilMs,
      completeSinceMs,
      by: this.#by,
      rows,
    };
  }
}

import v8 from 'node:v8';

/** About nine times V8's own. */
const INTERRUPT_BUDGET = 600_000;

/**
 * Node 20 has no middle compiler, and sends a function to the optimising one so soon that, for the first thousands of
 * requests, compiling takes more CPU than serving them. Later versions have one, and do not have this flag.
 */
export function delayOptimisation(): void {
  if (process.versions.v8.startsWith('11.')) v8.setFlagsFromString(`--interrupt-budget=${INTERRUPT_BUDGET}`);
}

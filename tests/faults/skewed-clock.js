// Preloaded into a process: its wall clock is off by CLOCK_SKEW_MS, and steps back an hour on SIGUSR2.
let skewMs = Number(process.env.CLOCK_SKEW_MS);
process.on('SIGUSR2', () => (skewMs -= 3_600_000));

const TrueDate = Date;
globalThis.Date = class extends TrueDate {
  constructor(...given) {
    super(...(given.length > 0 ? given : [TrueDate.now() + skewMs]));
  }

  static now() {
    return TrueDate.now() + skewMs;
  }
};

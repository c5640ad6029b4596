import { destination, type Logger, pino } from 'pino';

export type Log = Logger;

/** JSON lines on stderr, at the level of BERTH_LOG_LEVEL when that is set. */
export function createLog(defaultLevel = 'info'): Log {
  const wanted = process.env.BERTH_LOG_LEVEL?.toLowerCase() ?? '';
  const level = wanted === 'silent' || Object.hasOwn(pino.levels.values, wanted) ? wanted : defaultLevel;
  return pino(
    {
      level,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (name) => ({ level: name }) },
    },
    destination({ fd: 2, sync: true }),
  );
}

/** Every bound on a file. docs/cli.md states them for users. */
export const FILE_LIMITS = {
  documentBytes: 1024 * 1024,
  nesting: 32,
  aliases: 2000,
  /** Counted with every alias written out. */
  values: 200_000,
  tableBytes: 64 * 1024 * 1024,
  tableRows: 250_000,
  rowChars: 64 * 1024,
  linesAboveHeader: 20,
} as const;

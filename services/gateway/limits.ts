/** The gateway's own bounds. docs/http.md states them for users. */
export const GATEWAY_LIMITS = {
  sockets: 4096,
  /** To send a whole request. */
  requestMs: 30_000,
  /** Tokens with an open NATS connection. */
  sessions: 256,
  /** Tokens being checked at once. */
  signIns: 64,
  /** Longer than Prometheus waits between scrapes. */
  sessionIdleMs: 300_000,
  streams: 256,
  streamsPerToken: 64,
  /** How long a reader of events may take nothing before it is dropped. */
  slowReaderMs: 10_000,
  waitMs: 300_000,
} as const;

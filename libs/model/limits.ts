/** These are the bounds on input. The page of each subject in docs/ states its own for users. */
export const LIMITS = {
  payloadBytes: 512 * 1024,
  requestBytes: 192 * 1024,
  commandBytes: 128 * 1024,
  commandVariables: 1024,
  pathChars: 4096,
  jobTasks: 1_000_000,
  taskIndex: 9_999_999,
  arrayChars: 64 * 1024,
  itemBytes: 4096,
  /** The items of one job's list may take this much together. */
  listBytes: 64 * 2 ** 20,
  /** One message should have at most this much of a list, to leave room for the rest of a job. */
  listPartBytes: 256 * 1024,
  jobDependencies: 256,
  retries: 100,
  /** One principal may have this many jobs that have not ended, with this much in their commands and lists. */
  liveJobs: 10_000,
  liveJobBytes: 256 * 2 ** 20,
  /** This many commands may run inside one reservation. */
  guests: 64,
  /** One node may have this many bookings that have yet to start, and one job this many. */
  nodeBookings: 1000,
  bookedTasks: 128,
  calendarDays: 366,
  /** A calendar shows this many entries of one node. */
  calendarEntries: 500,
  /** A heartbeat may have this much of what its node's holders use. */
  useBytes: 96 * 1024,
  /** A node tells of this many foreign processes, the largest first. */
  foreignProcesses: 64,
  /** A series of recent use has at most this many points. */
  usePoints: 120,
  /** Metrics have series of their own for this many GPUs. */
  gpusInMetrics: 8192,
  terminalInputBytes: 16 * 1024,
  listEntries: 16,
  wordChars: 64,
  nameChars: 256,
  rangeChars: 128,
  labelKeyChars: 128,
  labelValueChars: 256,
  messageChars: 1024,
  nodes: 50_000,
  nodeLabels: 64,
  nodeResources: 64,
  nodeGpus: 128,
  nodeCores: 4096,
  nodeReservations: 10_000,
  /** One node's reservations may take this much together, with their commands. */
  assignmentBytes: 32 * 2 ** 20,
  /** An agent keeps this much of the reservations that have left its node. */
  endedLogBytes: 8 * 2 ** 20,
  portsInUse: 4096,
  portsPerMember: 256,
  members: 128,
  modelLayers: 10_000,
  contextTokens: 2 ** 30,
  /** Berth follows this many model files for one principal. */
  modelFiles: 64,
  replicas: 256,
  proxyWaitMs: 3_600_000,
  /** The deployments are part of the config, which must fit one message. */
  deployments: { count: 500, bytes: 256 * 1024 },
  /** This is the most for one principal who is no admin. */
  deploymentsOfOne: { count: 50, bytes: 64 * 1024 },
  priority: 1000,
  environments: 1000,
  environmentResources: 160,
  environmentNames: 1000,
  principals: 2000,
  bytes: 2 ** 52,
  units: 1e12,
  durationMs: 10 * 366 * 86_400_000,
  minTtlMs: 1000,
  pageItems: 1000,
  pageBytes: 200 * 1024,
  longPollMs: 30_000,
  /** One principal may have this many unanswered requests to one service, beyond those in the allocator's inbox. */
  requestsInFlight: 4096,
  /** One message can carry this many requests for one verb, in this many bytes. */
  bundledRequests: 256,
  bundleBytes: 256 * 1024,
  usageRows: 4000,
} as const;

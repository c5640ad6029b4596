// The words that a text field of a message may hold. They are the same in protobuf and in JSON.

export const STRATEGIES = ['pack', 'spread'] as const;
export type Strategy = (typeof STRATEGIES)[number];

export const MODEL_SPLITS = ['node', 'cluster'] as const;

export const RESERVATION_STATES = ['queued', 'active', 'stopping', 'ended'] as const;
export type ReservationState = (typeof RESERVATION_STATES)[number];

export const END_REASONS = [
  'released',
  'completed',
  'failed',
  'expired',
  'timed_out',
  'cancelled',
  'preempted',
  'lost',
] as const;
export type EndReason = (typeof END_REASONS)[number];

/** Why Berth stopped a reservation. Released clients know every reason, so new detail becomes a cause instead. */
export const CAUSES = [
  'guarantee',
  'priority',
  'drain',
  'booking',
  'start_failed',
  'token_revoked',
  'environment_closed',
  'rules_changed',
  'node_lost',
  'data_lost',
  'internal',
  'operator',
  'duration',
  'member_failed',
  'job_cancelled',
  'host_ended',
  'idle',
  'overuse',
  'out_of_memory',
  'not_ready',
  'replaced',
  'scaled_down',
  'undeployed',
] as const;
export type Cause = (typeof CAUSES)[number];

/** Jobs and their tasks have the same states. */
export const JOB_STATES = ['waiting', 'running', 'completed', 'failed', 'cancelled'] as const;
export type JobState = (typeof JOB_STATES)[number];
export type TaskStage = JobState | 'queued';

/** Why a job was cancelled. */
export const JOB_CAUSES = [
  'holder',
  'operator',
  'dependency',
  'wait_over',
  'list_incomplete',
  'token_revoked',
  'environment_closed',
  'rules_changed',
  'data_lost',
  'internal',
] as const;
export type JobCause = (typeof JOB_CAUSES)[number];

export const DEPLOYMENT_STATES = ['starting', 'ready', 'changing', 'failing', 'idle', 'stopped'] as const;
export type DeploymentState = (typeof DEPLOYMENT_STATES)[number];

/** A command may ask to be stopped with one of these signals. */
export const STOP_SIGNALS = ['TERM', 'INT', 'HUP', 'QUIT', 'USR1', 'USR2', 'ALRM', 'XCPU', 'URG', 'KILL'] as const;
export type StopSignal = (typeof STOP_SIGNALS)[number];

export const CALENDAR_KINDS = ['holder', 'booking', 'earmark', 'maintenance'] as const;

export const IDLE_ACTIONS = ['warn', 'evict', 'end'] as const;
export const OVERUSE_ACTIONS = ['warn', 'end'] as const;

/** A holder may report these phases. */
export const PHASES = ['scheduled', 'initializing', 'downloading', 'starting', 'running', 'error'] as const;
export type Phase = (typeof PHASES)[number];

export const NODE_STATES = ['pending', 'online', 'cordoned', 'draining', 'unreachable', 'offline'] as const;
export type NodeState = (typeof NODE_STATES)[number];
export type Liveness = 'online' | 'unreachable' | 'offline';

export const GPU_FAULTS = ['', 'lost', 'missing', 'unreadable'] as const;
export type GpuFault = (typeof GPU_FAULTS)[number];

/** A command may fail to start because of the node, its principal's account there, or its own program or folder. */
export const START_FAILURES = ['node', 'user', 'program'] as const;
export type StartFailure = (typeof START_FAILURES)[number];

export const ROLES = ['viewer', 'client', 'agent', 'admin'] as const;
export type Role = (typeof ROLES)[number];

export const ENVIRONMENT_ACTIONS = ['created', 'changed', 'unchanged', 'removed'] as const;

type NodeChange = 'joined' | 'updated' | 'online' | 'unreachable' | 'offline' | 'removed' | 'rejected';
type NodeAction = 'approved' | 'cordoned' | 'uncordoned' | 'draining' | 'drained' | 'maintenance_planned';
type ReservationChange = 'queued' | 'granted' | 'updated' | 'stopping' | 'recovered' | 'restated' | 'moved' | 'at_risk';

export type EventType =
  | `node.${NodeChange | NodeAction | 'device_failed' | 'device_recovered'}`
  | `reservation.${ReservationChange | EndReason | 'idle' | 'busy' | 'overuse'}`
  | `job.${'submitted' | 'started' | 'updated' | 'restated' | Exclude<JobState, 'waiting' | 'running'>}`
  | `deployment.${'applied' | 'updated' | 'rolled_back' | 'removed'}`
  | `environment.${'applied' | 'removed'}`
  | 'cluster.reset';

/** Each error code has an HTTP status and the CLI's exit code. */
export const ERROR_CODES = {
  invalid: { http: 400, exit: 2 },
  unauthenticated: { http: 401, exit: 1 },
  forbidden: { http: 403, exit: 1 },
  not_found: { http: 404, exit: 1 },
  conflict: { http: 409, exit: 1 },
  events_gone: { http: 410, exit: 1 },
  ended: { http: 409, exit: 1 },
  unsatisfiable: { http: 422, exit: 3 },
  no_capacity: { http: 409, exit: 3 },
  over_quota: { http: 409, exit: 3 },
  overloaded: { http: 429, exit: 4 },
  internal: { http: 500, exit: 1 },
  unavailable: { http: 503, exit: 4 },
} as const;

export type ErrorCode = keyof typeof ERROR_CODES;

interface WordsByField {
  'CalendarEntry.kind': (typeof CALENDAR_KINDS)[number];
  'Command.signal': StopSignal;
  'CommandReport.phase': Phase;
  'CommandReport.startFailure': StartFailure;
  'Deployment.state': DeploymentState;
  'EnvironmentChange.action': (typeof ENVIRONMENT_ACTIONS)[number];
  'Event.type': EventType;
  'Failure.code': ErrorCode;
  'GpuReading.fault': GpuFault;
  'IdlePolicy.action': (typeof IDLE_ACTIONS)[number];
  'Job.cause': JobCause;
  'Job.state': JobState;
  'JobQuery.state': JobState | '';
  'ModelRequest.split': (typeof MODEL_SPLITS)[number];
  'NodeCalendar.state': NodeState;
  'NodeQuery.state': NodeState | '';
  'NodeRecord.liveness': Liveness;
  'NodeStatus.state': NodeState;
  'OverusePolicy.action': (typeof OVERUSE_ACTIONS)[number];
  'PhaseReport.phase': Phase;
  'Principal.role': Role;
  'Rights.role': Role;
  'Replica.phase': Phase | 'unreachable';
  'Replica.state': ReservationState;
  'Request.strategy': Strategy;
  'Reservation.cause': Cause;
  'Reservation.phase': Phase | 'unreachable';
  'Reservation.reason': EndReason;
  'Reservation.retiring': Cause;
  'Reservation.state': ReservationState;
  'ReservationQuery.state': Exclude<ReservationState, 'ended'> | '';
  'Task.state': JobState;
  'TaskQuery.state': JobState | '';
  'TaskRow.stage': TaskStage | '';
  'Waiting.code': ErrorCode;
}

/** The generated types give this type to each text field. */
export type TextOf<Field extends string> = Field extends keyof WordsByField ? WordsByField[Field] : string;

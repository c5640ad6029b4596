import type { Packer } from './pack/packer.js';

/** This is how the `pack` strategy scores a placement. */
export type Packing = Readonly<
  Pick<Packer, 'epoch' | 'observe' | 'observeEnd' | 'changeSupply' | 'chooseGpus' | 'cost'>
>;

export interface EngineSettings {
  /** An evicted holder gets at least this long to stop. */
  graceMs: number;
  portCoolingMs: number;
  /** Past use counts half as much for fair share after this long. With 0 it does not count. */
  shareHalfLifeMs: number;
  /** One principal may have this many live reservations, unless its token says otherwise. */
  maxReservations: number;
  /** One principal may have this many waiters. */
  maxQueued: number;
  /** After a loss of data, every live agent has announced itself again within this time. */
  settlingMs: number;
  /** A node may be silent for this long before its work is lost. */
  offlineAfterMs: number;
  /** What an agent has said of use counts for this long. */
  useLifeMs: number;
  /** A job's key may be used again this long after the job has ended. */
  endedRetentionMs: number;
  /** A job is kept for this long after it has ended. */
  historyRetentionMs: number;
  /** The jobs that have ended may take this much memory. Beyond it, those that ended first are forgotten. */
  endedJobBytes: number;
}

export const DEFAULT_ENGINE_SETTINGS: EngineSettings = {
  graceMs: 30_000,
  portCoolingMs: 30_000,
  shareHalfLifeMs: 7 * 24 * 3_600_000,
  maxReservations: 500_000,
  maxQueued: 100_000,
  settlingMs: 10_000,
  offlineAfterMs: 300_000,
  useLifeMs: 15_000,
  endedRetentionMs: 3_600_000,
  historyRetentionMs: 90 * 24 * 3_600_000,
  endedJobBytes: 128 * 2 ** 20,
};

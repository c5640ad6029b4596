import type { Environment } from './environment.js';
import type { NodeControl } from './node.js';
import type { Principal } from './principal.js';

/** The version of everything that is stored in Redis and JetStream. A service refuses data with a higher one. */
export const FORMAT_VERSION = 1;

export interface OutboxBatch {
  types: string[];
  events: Uint8Array[];
}

/** What admins have set up. The latest copy is kept in JetStream, to outlive Redis. */
export interface ClusterConfig {
  format: number;
  version: number;
  environments: Environment[];
  controls: NodeControl[];
  principals: Principal[];
  origin: number;
  lost: boolean;
}

/** A fault that trying again cannot mend. A service that meets one stops. */
export class FatalError extends Error {}

export function checkFormat(format: number, where: string): void {
  if (format > FORMAT_VERSION) {
    throw new FatalError(
      `${where} holds data of format ${format}, and this Berth knows formats up to ${FORMAT_VERSION}. Upgrade Berth.`,
    );
  }
}

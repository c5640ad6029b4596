// Chooses the nodes for a demand: one, a gang, or as many as a model takes.
import { LIMITS, type ModelRequest } from '../../model/index.js';
import type { Miss } from '../fit/miss.js';
import { apportion } from '../fit/model-split.js';
import type { ModelAsk, Part } from '../fit/part.js';
import { type Charge, chargedAmounts } from '../state/account.js';
import type { Fleet } from '../state/fleet.js';
import type { Demand } from './demand.js';
import { canPassOver, checkGates, exhaustedDevices, type Outlook } from './gates.js';
import type { Candidate } from './ranking.js';
import type { Scope, Searches } from './searches.js';

/** A model without layers is split this finely. */
const PIECES = 1000;

export interface Attempt extends Outlook {
  searches: Searches;
  scope: Scope;
  /** Whether a node that fits may be used. */
  allows?: (candidate: Candidate) => boolean;
}

export interface Blocked {
  /** The ceiling in the way, when it is one. */
  gate?: Miss;
  /** Nodes that fit but that `allows` refused. */
  withheld: number;
}

export const isBlocked = (outcome: Candidate[] | Blocked): outcome is Blocked => !Array.isArray(outcome);

export function scopeOf(fleet: Fleet, { request, terms }: Demand): Scope {
  const lists = [request.nodes, terms.environment.nodeNames].filter((names) => names.length > 0);
  if (lists.length === 0) return undefined;
  const [first = [], second] = lists.map((names) => new Set(names.flatMap((name) => fleet.named(name))));
  return [...first].filter((node) => second?.has(node) ?? true);
}

export function chargeFor({ least }: Demand, chosen: readonly Candidate[]): Charge {
  const plans = chosen.map(({ plan }) => plan);
  return {
    ...least,
    amounts: chargedAmounts(
      plans,
      plans.flatMap(({ gpus }) => gpus),
    ),
  };
}

function modelPart(part: Part, model: ModelRequest, onGpus: ModelAsk['onGpus'], inRam: ModelAsk['inRam']): Part {
  const { name, vramBytes, layers } = model;
  return { ...part, model: { name, vramBytes, units: layers || PIECES, onGpus, inRam } };
}

const unitsForGpus = ({ gpuLayers, layers }: ModelRequest): number => gpuLayers ?? (layers || PIECES);

/** The part that a single node would have to take; for a model, the last form that is tried. It explains a refusal. */
export function lastResort({ part, request: { model } }: Demand): Part {
  if (!model) return part;
  return modelPart(part, model, model.offload && model.gpuLayers === undefined ? 'most' : unitsForGpus(model), 'rest');
}

/** One search for nodes. It remembers what stood in the way. */
class Placer {
  readonly blocked: Blocked = { withheld: 0 };
  /** The resources whose ceilings it met. */
  readonly #tight: string[] = [];

  constructor(
    private readonly demand: Demand,
    private readonly attempt: Attempt,
  ) {}

  /** The best nodes that share the `sameLabel` and whose sizes reach `needed`. */
  gather(
    part: Part,
    needed: number,
    sizeOf: (candidate: Candidate) => number,
    gated: boolean,
  ): Candidate[] | undefined {
    const { searches, scope, allows } = this.attempt;
    const groups = new Map<string, { members: Candidate[]; size: number }>();
    let found: Candidate[] | undefined;
    searches.visit(part, scope, (candidate) => {
      const value = part.sameLabel ? (candidate.node.record.spec.labels[part.sameLabel] ?? '') : '';
      const group = groups.get(value) ?? { members: [], size: 0 };
      if (group.members.length >= LIMITS.members) return !part.sameLabel;
      if (allows && !allows(candidate)) {
        this.blocked.withheld++;
        return false;
      }
      const members = [...group.members, candidate];
      if (gated && !this.passes(members)) return false;
      const size = group.size + sizeOf(candidate);
      groups.set(value, { members, size });
      if (size >= needed) found = members;
      return found !== undefined;
    });
    return found;
  }

  passes(chosen: readonly Candidate[]): boolean {
    const { rules, free, perPrincipal } = this.demand.terms.environment;
    if (rules.resources.length === 0 && !free && !perPrincipal) return true;
    const gate = checkGates(this.demand, chargeFor(this.demand, chosen), this.attempt);
    this.blocked.gate ??= gate;
    if (gate?.resource && !this.#tight.includes(gate.resource)) this.#tight.push(gate.resource);
    return !gate;
  }

  /** A node offers one choice of its devices. This is the part that makes another, if a ceiling stopped that one. */
  aroundCeilings(part: Part): Part | undefined {
    const inBytes = part.gpu?.vramBytes || this.demand.request.model;
    if (inBytes && !part.leastShare && this.#tight.length > 0) return { ...part, leastShare: true };
    const device = this.#tight.find((id) => canPassOver(this.demand, id) && !part.exhausted.includes(id));
    return device === undefined ? undefined : { ...part, exhausted: [...part.exhausted, device] };
  }

  alike(part: Part, members: number): Candidate[] | undefined {
    return this.gather(part, members, () => 1, true);
  }

  /** One GPU or the fewest of one node; then the fewest nodes; then as much as fits, with the rest in RAM. */
  model(part: Part, model: ModelRequest): Candidate[] | undefined {
    const units = unitsForGpus(model);
    return (
      this.alike(modelPart(part, model, units, 'rest'), 1) ??
      (model.split === 'cluster' && units > 1 ? this.#acrossNodes(part, model, units) : undefined) ??
      (model.offload && model.gpuLayers === undefined ? this.#offloaded(part, model) : undefined)
    );
  }

  /** As many layers as fit on GPUs. Where that breaks a ceiling on GPUs, it bisects for the most that do not. */
  #offloaded(part: Part, model: ModelRequest): Candidate[] | undefined {
    const { blocked } = this;
    let best = this.alike(modelPart(part, model, 'most', 'rest'), 1);
    if (best || !blocked.gate) return best;
    const { searches, scope } = this.attempt;
    let high = 0;
    searches.visit(modelPart(part, model, 'most', 'rest'), scope, ({ plan }) => {
      high = plan.unitsOnGpus - 1;
      return true;
    });
    for (let low = 0; low <= high;) {
      const units = (low + high) >> 1;
      const trial = new Placer(this.demand, this.attempt);
      const chosen = trial.alike(modelPart(part, model, units, 'rest'), 1);
      best = chosen ?? best;
      // Too few layers on GPUs fail for want of RAM.
      if (trial.blocked.gate && !chosen && trial.blocked.gate.resource !== 'ram') high = units - 1;
      else low = units + 1;
    }
    return best;
  }

  #acrossNodes(part: Part, model: ModelRequest, units: number): Candidate[] | undefined {
    const capacityOf = ({ plan }: Candidate): number => plan.unitsOnGpus;
    const largest = this.gather(modelPart(part, model, 'most', 0), units, capacityOf, false);
    if (!largest) return undefined;
    const shares = apportion(units, largest.map(capacityOf));
    const chosen = largest.flatMap(({ node }, rank) => {
      const own = modelPart(part, model, shares[rank] ?? 0, rank === 0 ? (model.layers || PIECES) - units : 0);
      const plan = this.attempt.searches.assess(own, node);
      return Array.isArray(plan) ? [] : { node, part: own, plan };
    });
    return chosen.length === largest.length && this.passes(chosen) ? chosen : undefined;
  }
}

export function place(demand: Demand, attempt: Attempt): Candidate[] | Blocked {
  const gate = checkGates(demand, demand.least, attempt);
  if (gate) return { gate, withheld: 0 };
  const { model, members } = demand.request;
  const exhausted = exhaustedDevices(demand, attempt);
  let part: Part | undefined = exhausted.length > 0 ? { ...demand.part, exhausted } : demand.part;
  const placer = new Placer(demand, attempt);
  const placeAs = (part: Part): Candidate[] | undefined =>
    model ? placer.model(part, model) : placer.alike(part, members);
  for (; part; part = placer.aroundCeilings(part)) {
    const chosen = placeAs(part);
    if (chosen) return chosen;
  }
  // Trying again with the exhausted devices shows whether it was their ceiling that stood in the way.
  return (exhausted.length > 0 ? placeAs(demand.part) : undefined) ?? placer.blocked;
}

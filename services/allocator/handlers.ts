// What each of the allocator's verbs does.
import { type Engine, retryKey } from '../../libs/engine/index.js';
import {
  codecs,
  gpuKey,
  type InputOf,
  isFailure,
  type NodeStatus,
  type Principal,
  type VerbOf,
} from '../../libs/model/index.js';
import { type Outcome, runPaced, takePage, type Term } from '../../libs/runtime/index.js';
import { readNodes } from '../../libs/store/index.js';
import type { Batcher } from './batcher.js';
import type { Committer } from './committer.js';
import { decideDeployment } from './deployments.js';
import { decideFind } from './find.js';
import { decideLogs } from './logs.js';
import { type Principals, withoutSecret } from './principals.js';
import type { Recovery } from './recovery.js';
import { decideInput } from './terminal.js';
import { decideAdoption, decideRecentUse } from './use.js';

export type AllocatorVerb = VerbOf<'allocator'>;

/** This function finishes an answer after the commit, given the seq of the newest event. */
export type Later<Name extends AllocatorVerb> = (seq: number) => Outcome<Name> | Promise<Outcome<Name>>;

export interface Handler<Name extends AllocatorVerb> {
  /** An urgent verb must get through when the allocator is overloaded. */
  urgent?: boolean;
  /** Names the reservations that may have ended, by id or retry key, so that they are fetched from the store first. */
  recall?: (input: InputOf<Name>, actor: Principal) => (string | undefined)[];
  decide(input: InputOf<Name>, actor: Principal, nowMs: number): Outcome<Name> | Later<Name>;
}

export type Handlers = { [Name in AllocatorVerb]: Handler<Name> };

export interface Parts {
  term: Term;
  engine: Engine;
  recovery: Recovery;
  principals: Principals;
  committer: Committer;
  batcher: Batcher;
}

/** The allocator hears only of readings that can alter a decision. People are shown the latest. */
async function withLatestReadings(
  { term: { store, steadyClock }, engine }: Parts,
  nodes: NodeStatus[],
): Promise<NodeStatus[]> {
  for (const { record, gpus } of nodes) {
    for (const process of engine.foreignProcessesOn(record.id, steadyClock.nowMs())) {
      gpus[record.spec.gpus.findIndex((gpu) => gpuKey(gpu) === process.gpuKey)]?.foreignProcesses.push(process);
    }
  }
  const measured = nodes.filter(
    ({ record }) => record.readings.ramAvailableBytes !== undefined || record.readings.gpus.length > 0,
  );
  const stored = await readNodes(
    store,
    measured.map(({ record }) => record.id),
  );
  measured.forEach((status, index) => {
    const latest = stored[index];
    const { instance, counter } = status.record;
    if (latest?.instance === instance && latest.counter > counter)
      status.record = { ...status.record, readings: latest.readings };
  });
  return nodes;
}

export function handlersFor(parts: Parts): Handlers {
  const { term, engine, recovery, principals, committer } = parts;
  const recall = ({ id }: { id: string }): string[] => [id];
  return {
    reserve: {
      recall: ({ key, within }, actor) => [key && retryKey(actor.name, key), within?.id],
      decide: (request, actor, nowMs) => engine.reserve(actor, request, nowMs),
    },
    explain: { decide: (request, actor, nowMs) => engine.explain(actor, request, nowMs) },
    renew: {
      urgent: true,
      recall,
      decide: (input, actor, nowMs) => recovery.refusalForId(input.id) ?? engine.renew(actor, input, nowMs),
    },
    release: {
      urgent: true,
      recall,
      decide: (input, actor, nowMs) => recovery.refusalForId(input.id) ?? engine.release(actor, input, nowMs),
    },
    report: {
      recall,
      decide: (input, actor, nowMs) => recovery.refusalForId(input.id) ?? engine.report(actor, input, nowMs),
    },
    extend: {
      recall,
      decide: (input, actor, nowMs) => recovery.refusalForId(input.id) ?? engine.extend(actor, input, nowMs),
    },
    input: { recall, decide: (input, actor) => recovery.refusalForId(input.id) ?? decideInput(parts, input, actor) },
    find: { recall, decide: (lookup, actor) => recovery.refusalForId(lookup.id) ?? decideFind(parts, lookup, actor) },
    show: { recall, decide: ({ id }, _, nowMs) => recovery.refusalForId(id) ?? engine.show(id, nowMs) },
    command: { recall, decide: ({ id }, actor) => recovery.refusalForId(id) ?? engine.commandOf(actor, id) },
    logs: {
      recall,
      decide: (query, actor) => decideLogs(parts, query, actor),
    },
    reservations: {
      decide: (query, _, nowMs) => takePage(engine.reservations(query, nowMs), query.limit, codecs.Reservation),
    },
    queue: { decide: (query, _, nowMs) => takePage(engine.queue(query, nowMs), query.limit, codecs.Reservation) },
    calendar: {
      decide(query, _, nowMs) {
        const calendar = engine.calendar(query, nowMs);
        if (isFailure(calendar)) return calendar;
        const { fromMs, untilMs, nodes } = calendar;
        return { fromMs, untilMs, ...takePage(nodes, query.limit, codecs.NodeCalendar) };
      },
    },

    'submit-job': { decide: (spec, actor, nowMs) => engine.submitJob(actor, spec, nowMs) },
    'add-job-items': { decide: (part, actor, nowMs) => engine.addJobItems(actor, part, nowMs) },
    'cancel-job': { urgent: true, decide: (input, actor, nowMs) => engine.cancelJob(actor, input, nowMs) },
    'retry-job': { decide: ({ id }, actor, nowMs) => engine.retryJob(actor, id, nowMs) },
    'job-command': { decide: ({ id }, actor) => engine.jobCommand(actor, id) },
    job: { decide: ({ id }, actor, nowMs) => engine.job(actor, id, nowMs) },
    jobs: { decide: (query, _, nowMs) => takePage(engine.jobs(query, nowMs), query.limit, codecs.Job) },
    tasks: {
      decide(query, actor) {
        const tasks = engine.tasks(actor, query);
        return isFailure(tasks) ? tasks : takePage(tasks, query.limit, codecs.Task);
      },
    },

    deploy: { decide: (input, actor, nowMs) => engine.deploy(actor, input, nowMs) },
    scale: { decide: (input, actor, nowMs) => engine.scale(actor, input, nowMs) },
    undeploy: { decide: ({ id }, actor, nowMs) => engine.undeploy(actor, id, nowMs) },
    deployment: { decide: ({ id }, actor, nowMs) => decideDeployment(parts, id, actor, nowMs) },
    deployments: {
      decide: (query, _, nowMs) => takePage(engine.deployments(query, nowMs), query.limit, codecs.Deployment),
    },

    nodes: {
      decide(query) {
        const { items, next } = takePage(engine.nodes(query), query.limit, codecs.NodeStatus);
        return async () => ({ items: await withLatestReadings(parts, items), next });
      },
    },
    node: {
      decide({ id }) {
        const status = engine.node(id);
        return isFailure(status) ? status : async () => (await withLatestReadings(parts, [status]))[0]!;
      },
    },
    'recent-use': { decide: (query) => decideRecentUse(parts, query) },
    adopt: { decide: (adoption, actor) => decideAdoption(parts, adoption, actor) },
    approve: { decide: ({ id }, _, nowMs) => engine.approve(id, nowMs) },
    cordon: { decide: (input, _, nowMs) => engine.cordon(input, true, nowMs) },
    uncordon: { decide: (input, _, nowMs) => engine.cordon(input, false, nowMs) },
    drain: { decide: (input, _, nowMs) => engine.drain(input, nowMs) },

    environments: { decide: (query) => takePage(engine.environments(query), query.limit, codecs.EnvironmentStatus) },
    apply: { decide: (input, _, nowMs) => engine.apply(input, nowMs) },
    'remove-environment': { decide: ({ id }, _, nowMs) => engine.removeEnvironment(id, nowMs) },

    whoami: { decide: (_, actor) => withoutSecret(actor) },
    principals: { decide: ({ cursor, limit }) => takePage(principals.list(cursor), limit, codecs.Principal) },
    'add-principal': { decide: (principal, _, nowMs) => principals.add(principal, nowMs) },
    'update-principal': { decide: (rights, _, nowMs) => principals.update(rights, nowMs) },
    'remove-principal': { decide: ({ id }, _, nowMs) => principals.remove(id, nowMs) },

    // The books are summed after the commit, when the engine holds exactly what the events up to `seq` tell of.
    books: { decide: () => async (seq) => ({ seq, ...(await runPaced(term.clock, engine.auditInSteps())) }) },
    restate: {
      decide() {
        committer.restate('The live reservations follow, for consumers that must start over.');
        return {};
      },
    },
  };
}

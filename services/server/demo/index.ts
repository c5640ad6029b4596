// The demo's teams and their workloads, which use the same API as anyone's.
import { type Bus, NatsBus } from '../../../libs/bus/index.js';
import { Berth } from '../../../libs/client/berth.js';
import { withoutLogin } from '../../../libs/client/context.js';
import { messageOf, type ReservationView, SERVICE } from '../../../libs/model/index.js';
import type { Access } from '../connections.js';
import type { Shared } from '../parts/shared.js';
import { hashPassword, newToken } from '../tokens/nats-users.js';
import { ENVIRONMENTS } from './fleet.js';
import { deploymentOf, SWEEP, type Team, TEAMS, WORKLOADS } from './workloads.js';

export { fleet } from './fleet.js';

const ROUND_MS = 3000;
const VERSION_MS = 90_000;

/** Keeps the workloads going, and gives the first reservations. */
export async function start(admin: Berth, access: Access, { log, teardown }: Shared): Promise<ReservationView[]> {
  await setUp(admin);
  const teams = new Map<Team, Berth>();
  for (const team of TEAMS) teams.set(team, teardown.keep(new Berth(await actAs(team, access))));

  const lab = teams.get('lab')!;
  const startedAt = performance.now();
  let versions = 0;

  const round = async (): Promise<void> => {
    const reservations = await admin.reservations();
    for (const { id, principal, state, phase, hasCommand } of reservations) {
      const hasJustBegun = state === 'active' && phase === 'scheduled' && !hasCommand;
      if (hasJustBegun)
        await teams
          .get(principal as Team)
          ?.report(id, { phase: 'running' })
          .catch(ignore);
    }
    const live = new Set(reservations.map(({ principal, name }) => `${principal}/${name}`));
    for (const { team, request } of WORKLOADS) {
      if (live.has(`${team}/${request.name}`)) continue;
      // The user may have taken or cordoned what a workload needs.
      await teams.get(team)!.submit(request).catch(ignore);
    }
    if ((await admin.jobs.list({ principal: 'lab' })).length === 0) await lab.jobs.submit(SWEEP).catch(ignore);
    if (performance.now() - startedAt >= versions * VERSION_MS)
      await lab.call('deploy', deploymentOf(++versions)).catch(ignore);
  };
  const ignore = (error: unknown): void =>
    log.debug({ problem: messageOf(error) }, 'A request of the demo was refused');
  await round();
  let running: Promise<void> | undefined;
  const timer = setInterval(() => {
    running ??= round()
      .catch(ignore)
      .finally(() => (running = undefined));
  }, ROUND_MS);
  teardown.add(() => clearInterval(timer));

  return (await admin.reservations()).slice(0, 2 * WORKLOADS.length);
}

/** This acts only while a team has no token, as at the first start, so that what the user changes stays changed. */
async function setUp(admin: Berth): Promise<void> {
  const known = (await admin.call('principals', {})).items.map(({ name }) => name);
  const missing = TEAMS.filter((team) => !known.includes(team));
  if (missing.length === 0) return;
  await admin.call('apply', { environments: ENVIRONMENTS });
  for (const name of missing) {
    const passwordHash = hashPassword(newToken(admin.cluster, name));
    await admin.call('add-principal', { name, role: 'client', exec: name === 'lab', passwordHash });
  }
}

/** The services' login may speak for anyone, so the teams' own tokens need not be kept. */
function actAs(principal: Team, { natsUrl, cluster, token, ca }: Access): Promise<Bus> {
  const login = `${cluster}.${SERVICE}:${token}@`;
  const url = natsUrl === withoutLogin(natsUrl) ? natsUrl.replace(/^(\w+:\/\/)?/, `$1${login}`) : natsUrl;
  return NatsBus.connect({ natsUrl: url, cluster, principal, ca, patient: true });
}

// The placement rules, by brute force and with no index or counter. It imports nothing of the engine's or the model's.
// Amounts are thousandths, but ram and disk are bytes and ports a count.
export const GIB = 2 ** 30;
const BASE = ['cpu', 'ram', 'disk', 'ports'];
const SHORTAGE = { cpu: 'cpu', ram: 'memory', disk: 'disk', ports: 'ports', seats: 'resource', fpga: 'resource' };

export const sum = (items, of) => items.reduce((total, item) => total + (of(item) ?? 0), 0);
const hasAll = (labels, wanted = {}) => Object.entries(wanted).every(([key, value]) => labels[key] === value);
const subsets = (items, size) =>
  size === 0
    ? [[]]
    : items.flatMap((item, at) => subsets(items.slice(at + 1), size - 1).map((rest) => [item, ...rest]));

/** What the environment, and the free tier if it is asked for, say about each resource. */
function termsOf(environment, free) {
  const [paid, tier] = [environment.resources, free ? environment.free.resources : undefined];
  const listed = (id) => id in paid || Object.keys(paid).length === 0 || BASE.includes(id);
  const max = (id) => Math.min(paid[id]?.max ?? Infinity, tier?.[id]?.max ?? Infinity);
  return {
    allows: (id) => listed(id) && (!tier || id in tier),
    max,
    min: (id) => tier?.[id]?.min ?? Math.min(paid[id]?.min ?? 0, max(id)),
    ramPerGpu: tier?.gpu?.ramPerGpu ?? paid.gpu?.ramPerGpu,
  };
}

/** The request with every min applied. */
function raise(request, terms, fleet) {
  const amounts = { ...request.amounts };
  const unasked = [...BASE, ...(fleet.some((node) => node.seats) ? ['seats'] : [])];
  for (const id of new Set([...unasked, ...Object.keys(amounts)])) {
    if (terms.allows(id) && terms.min(id) > (amounts[id] ?? 0)) amounts[id] = terms.min(id);
  }
  if (request.pinCores) amounts.cpu = Math.ceil(amounts.cpu / 1000) * 1000;
  if (!request.gpu) return { amounts };
  const count = Math.max(request.gpu.count, Math.ceil(terms.min('gpu') / 1000));
  const asked = request.gpu.share ?? (request.gpu.vram ? 0 : 1000);
  return { amounts, gpu: { ...request.gpu, count, share: Math.max(asked, Math.ceil(terms.min('gpu') / count)) } };
}

/** What a claim books on one GPU, if it can. `ramLeft` matters only where memory is unified. */
function claim(node, device, { share, vram = 0, model }, held, ramLeft) {
  const others = held.flatMap(({ gpus }) => gpus).filter(({ uuid }) => uuid === device.uuid);
  if (device.fault || device.cordoned || (model && model !== node.model) || others.some(({ whole }) => whole)) return;
  const memory = node.unified ? node.ram : node.vram;
  const budget = Math.floor((memory * node.budgetPercent) / 100);
  const bookable = Math.min(budget, memory - device.foreign) - sum(others, ({ bytes }) => bytes);
  const room = Math.max(0, node.unified ? Math.min(bookable, ramLeft) : bookable);
  if (share === 1000) {
    const busy = !node.unified && device.foreign * 10 > memory;
    if (others.length > 0 || busy || vram > room) return;
    return { uuid: device.uuid, share, bytes: budget, whole: true, unified: node.unified };
  }
  const shareBytes = Math.floor((memory * share) / 1000);
  const bytes = Math.max(vram, shareBytes);
  if (!node.slicing || bytes > room) return;
  const counted = vram > shareBytes ? Math.ceil((vram * 1000) / memory) : share;
  return { uuid: device.uuid, share: counted, bytes, whole: false, unified: node.unified };
}

export function openPorts(node, held) {
  const taken = [...held.flatMap(({ ports }) => ports), ...node.cooling, ...node.outsidePorts];
  return node.ports.filter((port) => !taken.includes(port));
}

function freeOn(node, held) {
  const left = (id, total) => total - sum(held, ({ amounts }) => amounts[id]);
  const unifiedBytes = sum(
    held.flatMap(({ gpus }) => gpus),
    ({ unified, bytes }) => (unified ? bytes : 0),
  );
  return {
    cpu: left('cpu', node.cpu),
    ram: left('ram', node.unified ? node.ram - node.gpus[0].foreign - unifiedBytes : node.ram),
    disk: Math.min(left('disk', node.disk ?? Infinity), node.diskFree ?? Infinity),
    ports: openPorts(node, held).length,
    seats: left('seats', node.seats),
    fpga: 1000 * node.fpgas.filter((id) => !held.some(({ fpgas }) => fpgas.includes(id))).length,
    nic: node.nic ? Infinity : 0,
  };
}

function mismatches(node, request, environment, held) {
  const { arch, minCuda, labels, minMemory = 0 } = request.required;
  return Object.entries({
    worker_unavailable: node.liveness !== 'online' || node.cordoned,
    architecture: arch && arch !== node.arch,
    runtime: minCuda && !(node.cuda >= minCuda),
    label: !hasAll(node.labels, labels) || !hasAll(node.labels, environment.labels),
    memory: node.ram < minMemory,
    slots: held.length >= (node.slots ?? Infinity),
  }).flatMap(([reason, applies]) => (applies ? reason : []));
}

/** What would be booked with these GPUs, and the rules that it would break. */
function book(node, request, asked, terms, held, picks) {
  const free = freeOn(node, held);
  const share = sum(picks, (pick) => pick.share);
  const amounts = { ...asked, ...(share > 0 && { gpu: share }) };
  const reasons = [];
  if (terms.ramPerGpu && share > 0) {
    const least = Math.ceil((terms.ramPerGpu.min * share) / 1000);
    if (least > (amounts.ram ?? 0)) amounts.ram = least;
    if (amounts.ram > (terms.ramPerGpu.max * share) / 1000) reasons.push('constraint');
  }
  const ramLeft = Math.max(1, free.ram - (amounts.ram ?? 0));
  const gpus = picks.map((pick) =>
    pick.unified && pick.whole ? { ...pick, bytes: Math.min(pick.bytes, ramLeft) } : pick,
  );
  const drawn = { ...amounts, ram: (amounts.ram ?? 0) + (node.unified ? sum(gpus, ({ bytes }) => bytes) : 0) };
  for (const [id, amount] of Object.entries(drawn)) {
    if (amounts[id] > terms.max(id)) reasons.push('max');
    if (id in amounts && !terms.allows(id)) reasons.push('resource');
    if (amount > 0 && amount > free[id]) reasons.push(SHORTAGE[id] ?? 'resource');
  }
  const pinned = held.flatMap(({ cores }) => cores).filter((core) => core < node.cpu / 1000);
  if (request.pinCores && amounts.cpu > node.cpu - 1000 * pinned.length) reasons.push('cores');
  return { amounts, gpus, reasons };
}

/** Every way to put the request on one node, or else all the reasons why there is none. */
function judge(node, request, environment, terms, { amounts, gpu }, held) {
  const reasons = mismatches(node, request, environment, held);
  const devices = gpu && terms.allows('gpu') ? node.gpus : [];
  const claims = devices.flatMap((device) => claim(node, device, gpu, held, freeOn(node, held).ram) ?? []);
  const choices = subsets(claims, gpu?.count ?? 0);
  if (choices.length === 0) reasons.push('gpu');
  const ways = (choices.length > 0 ? choices : [[]]).map((picks) => book(node, request, amounts, terms, held, picks));
  const fitting = reasons.length > 0 ? [] : ways.filter((way) => way.reasons.length === 0);
  return {
    node,
    held,
    ways: fitting,
    reasons: fitting.length > 0 ? [] : [...new Set([...reasons, ...ways[0].reasons])],
  };
}

function withinCeilings(amounts, request, environment, billed) {
  const here = billed.filter((other) => other.environment === environment.id);
  const totals = (resources) => Object.entries(resources).map(([id, { total }]) => [id, total]);
  const { free, perPrincipal } = environment;
  return [
    [here, environment.maxJobs, totals(environment.resources)],
    request.free && [here.filter((other) => other.free), free.maxJobs, totals(free.resources)],
    perPrincipal && [here.filter(({ by }) => by === request.by), undefined, Object.entries(perPrincipal)],
  ]
    .filter(Boolean)
    .every(
      ([others, maxJobs = Infinity, limits]) =>
        others.length < maxJobs &&
        limits.every(
          ([id, total = Infinity]) => !amounts[id] || amounts[id] + sum(others, (o) => o.amounts[id]) <= total,
        ),
    );
}

/** The node with nothing running, broken or cordoned. */
const atItsBest = (node) => ({
  ...node,
  ...{ cordoned: false, cooling: [], outsidePorts: [], diskFree: undefined },
  liveness: node.liveness === 'offline' ? 'offline' : 'online',
  gpus: node.gpus.map(({ uuid }) => ({ uuid, foreign: 0 })),
});

function countReasons(verdicts, outOfScope) {
  const counts = outOfScope > 0 ? { node: outOfScope } : {};
  for (const reason of verdicts.flatMap(({ reasons }) => reasons)) counts[reason] = (counts[reason] ?? 0) + 1;
  return counts;
}

/** Either a refusal's `code`, with nodes by reason, or the `best` nodes, each with the ways in which it may be booked. */
export function decide({ fleet, environments, live }, request) {
  const environment = environments.find(({ id }) => id === request.environment);
  if (!environment) return { code: 'not_found' };
  if (environment.access && environment.access !== request.by) return { code: 'forbidden' };
  if (request.free && !environment.free) return { code: 'unsatisfiable' };
  const longestMs = environment.maxDurationMs ?? Infinity;
  if (request.durationMs > longestMs) return { code: 'unsatisfiable' };

  const terms = termsOf(environment, request.free);
  const raised = raise(request, terms, fleet);
  const scope = fleet.filter(({ id }) => request.nodes?.includes(id) ?? true);
  const verdictOn = (node, held) => judge(node, request, environment, terms, raised, held);
  const passing = (verdicts, billed) =>
    verdicts.filter(({ ways }) => ways.some(({ amounts }) => withinCeilings(amounts, request, environment, billed)));
  const billed = live.filter(({ lost }) => !lost);
  const now = scope.map((node) =>
    verdictOn(
      node,
      live.filter((held) => held.node === node.id),
    ),
  );
  const open = passing(now, billed);
  if (open.length > 0) {
    const score = ({ node }) =>
      sum(request.preferred, ({ labels, weight }) => (hasAll(node.labels, labels) ? weight : 0));
    const best = open.filter((verdict) => score(verdict) === Math.max(...open.map(score)));
    return { best: request.spread ? [emptiest(best)] : best, durationMs: request.durationMs ?? longestMs };
  }
  const reasons = countReasons(now, fleet.length - scope.length);
  const ever = scope.map((node) => verdictOn(atItsBest(node), []));
  if (passing(ever, []).length === 0) return { code: 'unsatisfiable', reasons };
  const { amounts, gpu } = raised;
  const least = { ...amounts, cpu: Math.max(request.amounts.cpu ?? 0, terms.allows('cpu') ? terms.min('cpu') : 0) };
  const overQuota =
    now.some(({ ways }) => ways.length > 0) ||
    !withinCeilings(
      { ...least, gpu: gpu && gpu.count * Math.max(gpu.share, leastShare(fleet, gpu)) },
      request,
      environment,
      billed,
    );
  return overQuota ? { code: 'over_quota' } : { code: 'no_capacity', reasons };
}

/** What a slice in bytes counts as on the largest GPU there is. */
function leastShare(fleet, { vram = 0 }) {
  const largest = Math.max(...fleet.flatMap((node) => node.gpus.map(() => (node.unified ? node.ram : node.vram))));
  return Math.ceil((vram * 1000) / largest);
}

function emptiest(verdicts) {
  const freeSlots = ({ node, held }) => (node.slots === undefined ? 1e9 : node.slots - held.length);
  const order = (a, b) =>
    freeSlots(b) - freeSlots(a) || a.held.length - b.held.length || (a.node.id < b.node.id ? -1 : 1);
  return verdicts.toSorted(order)[0];
}

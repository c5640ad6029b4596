// Workload, process handling and measurement shared by nomad.mjs and kube.mjs.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import os from 'node:os';
import path from 'node:path';
import readline from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';

export const HOST = '127.0.0.1';
const MIN_MEMORY_MIB = 10; // The least Nomad accepts; applied to both peers.
const PROBE = { name: 'probe', cpu: 1, memory: MIN_MEMORY_MIB, gpus: 0 };
const RESOURCES = ['cpu', 'memory', 'gpus'];
const TICKS_PER_SECOND = 100; // USER_HZ, the unit of /proc/<pid>/stat.
const SAMPLE_MS = 100;
const MAX_RESUMES = 100;

const log = (message) => console.error(message);
const round = (value, digits = 1) => Number(value.toFixed(digits));
const sum = (values) => values.reduce((a, b) => a + b, 0);
const percentile = (sorted, p) => sorted[Math.ceil(p * sorted.length) - 1];

// ---- Workload ----

function readCsv(file, columns) {
  const [header, ...rows] = fs
    .readFileSync(file, 'utf8')
    .trim()
    .split(/\r?\n/)
    .map((line) => line.split(','));
  const missing = columns.filter((column) => !header.includes(column));
  if (missing.length) throw new Error(`${file}: missing columns ${missing.join(', ')}`);
  return rows.map((row) => Object.fromEntries(header.map((column, i) => [column, row[i]])));
}

const readNodes = (file) =>
  readCsv(file, ['sn', 'cpu_milli', 'memory_mib', 'gpu', 'model']).map((row) => ({
    name: row.sn,
    cpu: Number(row.cpu_milli),
    memory: Number(row.memory_mib),
    gpus: Number(row.gpu),
    model: row.model,
  }));

// A fractional task has num_gpu = 1, so ignoring gpu_milli rounds it up to a whole device.
const readTasks = (file) =>
  readCsv(file, ['name', 'cpu_milli', 'memory_mib', 'num_gpu']).map((row) => ({
    name: row.name,
    cpu: Number(row.cpu_milli),
    memory: Math.max(MIN_MEMORY_MIB, Number(row.memory_mib)),
    gpus: Number(row.num_gpu),
  }));

// ---- Processes ----

const binary = (name) => (process.env.PEERS_BIN ? path.resolve(process.env.PEERS_BIN, name) : name);

export const versionOf = (name) =>
  execFileSync(binary(name), ['--version'], { encoding: 'utf8' }).match(/\d+\.\d+\.\d+/)[0];

export async function freePorts(count) {
  const servers = Array.from({ length: count }, () => net.createServer().listen(0, HOST));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

/** A temp dir and the servers running in it. Both are removed on close or on exit. */
class Sandbox {
  dir = fs.mkdtempSync(path.join(os.tmpdir(), 'peer-'));
  closed = false;
  #children = new Map();

  constructor() {
    process.on('exit', this.#destroy);
  }

  #destroy = () => {
    this.closed = true;
    for (const child of this.#children.values()) child.kill('SIGKILL');
    fs.rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });
  };

  async close() {
    const exits = [...this.#children.values()].map((child) => once(child, 'exit'));
    process.off('exit', this.#destroy);
    this.#destroy();
    await Promise.all(exits);
  }

  /** Ends the run, unless the trouble is a consequence of closing the sandbox. */
  fail(message) {
    if (!this.closed) abort(message);
  }

  write(name, content) {
    const file = path.join(this.dir, name);
    fs.writeFileSync(file, content, { mode: 0o600 });
    return file;
  }

  /** The environment is not inherited, so no proxy or cluster setting reaches a server. */
  start(name, args) {
    const logFile = path.join(this.dir, `${name}.log`);
    const fd = fs.openSync(logFile, 'w');
    const env = { PATH: process.env.PATH, HOME: this.dir, TMPDIR: this.dir };
    const child = spawn(binary(name), args, { cwd: this.dir, env, stdio: ['ignore', fd, fd] });
    fs.closeSync(fd);
    child.on('error', (error) => this.fail(`${name}: ${error.message}`));
    child.on('exit', (code, signal) => {
      if (!this.closed) abort(`${name} exited (${signal ?? code}):\n${fs.readFileSync(logFile, 'utf8').slice(-2000)}`);
    });
    this.#children.set(name, child);
  }

  usage() {
    return [...this.#children].map(([name, { pid }]) => {
      const stat = fs.readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
      const rssKib = fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmRSS:\s+(\d+)/)?.[1] ?? 0;
      return { name, cpu: (Number(stat[11]) + Number(stat[12])) / TICKS_PER_SECOND, rssMib: rssKib / 1024 };
    });
  }
}

function abort(message) {
  log(`error: ${message}`);
  process.exit(1);
}

// ---- Requests ----

/** Calls `work(item, lane)` on every item, in order, `width` at a time. */
export async function inParallel(items, width, work) {
  let next = 0;
  await Promise.all(
    Array.from({ length: width }, async (_, lane) => {
      while (next < items.length) await work(items[next++], lane);
    }),
  );
}

/** Retries `check` until it is truthy, for at most a minute. Used for start-up only. */
export async function waitFor(what, check) {
  let reason = 'not ready';
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(200)) {
    try {
      if (await check()) return;
    } catch (error) {
      reason = error.message;
    }
  }
  throw new Error(`timed out waiting for ${what}: ${reason}`);
}

/** A keep-alive JSON client for one loopback port; HTTPS when `ca` is given. */
export function client(sandbox, { port, ca, headers }) {
  const protocol = ca ? https : http;
  const agent = new protocol.Agent({ keepAlive: true, ca });
  const open = (method, url, body) =>
    new Promise((resolve, reject) => {
      const options = {
        host: HOST,
        port,
        path: url,
        method,
        agent,
        headers: { 'content-type': 'application/json', ...headers },
      };
      protocol
        .request(options, resolve)
        .on('error', reject)
        .end(body && JSON.stringify(body));
    });

  async function send(method, url, body) {
    const response = await open(method, url, body);
    let text = '';
    for await (const chunk of response.setEncoding('utf8')) text += chunk;
    if (response.statusCode >= 300) throw new Error(`${method} ${url}: ${response.statusCode} ${text.slice(0, 300)}`);
    return text;
  }

  /** Follows a stream of JSON lines. A busy server may end it, so `url()` says where to resume. */
  async function follow(url, onMessage, resumesLeft = MAX_RESUMES) {
    const response = await open('GET', url());
    if (response.statusCode !== 200) throw new Error(`GET ${url()}: ${response.statusCode}`);
    const fail = (error) => sandbox.fail(`stream ${url()}: ${error.message}`);
    readline
      .createInterface({ input: response })
      .on('line', (line) => line && onMessage(JSON.parse(line)))
      .on('error', fail)
      .on('close', () => {
        if (sandbox.closed) return;
        if (!resumesLeft) return fail(new Error('ended too often'));
        log('stream ended by the server; resuming');
        follow(url, onMessage, resumesLeft - 1).catch(fail);
      });
  }

  return { send, follow };
}

// ---- Measurement ----

/** Records the placements a peer reports and checks them against node capacity. */
class Ledger {
  placedAt = new Map();
  #free;
  #pending = new Map();

  constructor(nodes) {
    this.#free = new Map(nodes.map((node) => [node.name, { ...node }]));
  }

  /** Resolves with the time at which the task's placement was seen. */
  expect(task) {
    return new Promise((resolve) => this.#pending.set(task.name, { task, resolve }));
  }

  record = (taskName, nodeName) => {
    const entry = this.#pending.get(taskName);
    if (!entry) return;
    const now = performance.now();
    const free = this.#free.get(nodeName);
    for (const resource of RESOURCES) {
      free[resource] -= entry.task[resource];
      if (free[resource] < 0) abort(`${taskName} overcommits ${resource} on ${nodeName}`);
    }
    this.#pending.delete(taskName);
    this.placedAt.set(taskName, now);
    entry.resolve(now);
  };

  /** True when no waiting task fits on any node. */
  get settled() {
    const nodes = [...this.#free.values()];
    for (const { task } of this.#pending.values()) {
      if (nodes.some((free) => RESOURCES.every((resource) => free[resource] >= task[resource]))) return false;
    }
    return true;
  }
}

const machineCpuSeconds = () => sum(os.cpus().map(({ times }) => times.user + times.nice + times.sys)) / 1000;

async function placeOne({ ledger, submit }, task) {
  const placed = ledger.expect(task);
  const start = performance.now();
  const [end] = await Promise.all([placed, submit(task)]);
  return end - start;
}

async function measureLatency(cluster, tasks) {
  const times = [];
  for (const task of tasks) times.push(await placeOne(cluster, task));
  times.sort((a, b) => a - b);
  return { tasks: times.length, p50Ms: round(percentile(times, 0.5), 2), p99Ms: round(percentile(times, 0.99), 2) };
}

async function measureThroughput({ sandbox, ledger, submit }, tasks, inFlight) {
  const before = sandbox.usage();
  const driverBefore = process.cpuUsage();
  const machineBefore = machineCpuSeconds();
  const start = performance.now();
  let submittedAt;
  inParallel(tasks, inFlight, (task) => {
    ledger.expect(task);
    return submit(task);
  }).then(
    () => (submittedAt = performance.now()),
    (error) => abort(error.message),
  );

  let after;
  let peakRssMib = 0;
  do {
    await sleep(SAMPLE_MS);
    after = sandbox.usage();
    peakRssMib = Math.max(peakRssMib, sum(after.map((server) => server.rssMib)));
  } while (!(submittedAt && ledger.settled));

  const driver = process.cpuUsage(driverBefore);
  const placed = tasks.filter((task) => ledger.placedAt.has(task.name));
  if (!placed.length) throw new Error('no task fits on any node');
  const seconds = placed.map((task) => (ledger.placedAt.get(task.name) - start) / 1000).sort((a, b) => a - b);
  const cpu = after.map((server, i) => [server.name, server.cpu - before[i].cpu]);
  return {
    submitted: tasks.length,
    inFlight,
    placed: placed.length,
    gpusPlaced: sum(placed.map((task) => task.gpus)),
    seconds: round(seconds.at(-1), 2),
    placementsPerSecond: round(placed.length / seconds.at(-1)),
    secondsTo99Percent: round(percentile(seconds, 0.99), 2),
    submitSeconds: round((submittedAt - start) / 1000, 2),
    startRssMib: round(sum(before.map((server) => server.rssMib)), 0),
    peakRssMib: round(peakRssMib, 0),
    cpuSeconds: round(sum(cpu.map(([, used]) => used))),
    cpuSecondsByProcess: Object.fromEntries(cpu.map(([name, used]) => [name, round(used)])),
    driverCpuSeconds: round((driver.user + driver.system) / 1e6),
    machineCpuSeconds: round(machineCpuSeconds() - machineBefore),
  };
}

/** Runs `measure` against fresh servers holding only the fleet and one tiny probe task. */
async function withCluster(peer, nodes, options, measure) {
  const sandbox = new Sandbox();
  const ledger = new Ledger(nodes);
  const submit = await peer.start({ sandbox, nodes, options, onPlaced: ledger.record });
  const cluster = { sandbox, ledger, submit };
  await placeOne(cluster, PROBE); // Proves the scheduler and the stream are live.
  await sleep(2000); // Lets start-up work drain.
  const result = await measure(cluster);
  await sandbox.close();
  return result;
}

function parseOptions(extra) {
  const numbers = { count: 5000, 'in-flight': 64, 'latency-count': 200, timeout: 480, ...extra };
  const names = ['nodes', 'tasks', ...Object.keys(numbers)];
  const { values } = parseArgs({ options: Object.fromEntries(names.map((name) => [name, { type: 'string' }])) });
  if (!values.nodes || !values.tasks) {
    const optional = Object.entries(numbers).map(([name, value]) => `[--${name} ${value}]`);
    throw new Error(`usage: --nodes FILE --tasks FILE ${optional.join(' ')}`);
  }
  for (const [name, fallback] of Object.entries(numbers)) {
    values[name] = Number(values[name] ?? fallback);
    if (!Number.isInteger(values[name]) || values[name] < 1) throw new Error(`--${name} must be a positive integer`);
  }
  return values;
}

/**
 * Measures one peer and prints the result as a JSON line.
 * `peer.start({ sandbox, nodes, options, onPlaced })` starts the servers, registers the nodes,
 * arranges for `onPlaced(taskName, nodeName)` to be called, and returns `submit(task)`.
 */
export async function run(peer) {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => abort(signal));
  try {
    const options = parseOptions(peer.options);
    setTimeout(() => abort(`not finished after ${options.timeout} s`), options.timeout * 1000);
    const nodes = readNodes(options.nodes);
    const tasks = readTasks(options.tasks);
    const versions = peer.versions();
    const loadBefore = os.loadavg()[0];

    log(`${peer.name}: latency`);
    const latency = await withCluster(peer, nodes, options, (cluster) =>
      measureLatency(cluster, tasks.slice(0, options['latency-count'])),
    );
    log(`${peer.name}: throughput`);
    const throughput = await withCluster(peer, nodes, options, (cluster) =>
      measureThroughput(cluster, tasks.slice(0, options.count), options['in-flight']),
    );

    const result = {
      peer: peer.name,
      versions,
      options: Object.fromEntries(Object.keys(peer.options ?? {}).map((name) => [name, options[name]])),
      nodes: nodes.length,
      throughput,
      latency,
      cores: os.availableParallelism(),
      load: { before: round(loadBefore, 2), after: round(os.loadavg()[0], 2) },
      wallSeconds: round(process.uptime()),
    };
    process.stdout.write(`${JSON.stringify(result)}\n`, () => process.exit(0));
  } catch (error) {
    abort(error.message);
  }
}

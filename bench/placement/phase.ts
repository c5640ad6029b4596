// One measurement in a process of its own, so that the client is as cold as the peers' is. Prints one JSON value.
import { measureChurn } from './churn.js';
import { measureHeartbeats } from './heartbeats.js';
import { measureFloor, measureLatency, measureThroughput, measureWarm } from './speed.js';
import { measureTakeover } from './takeover.js';
import { type Machine, readMachines, readWork, type Size } from './workload.js';

const TASKS = 5000;
const [name = '', nodesFile = '', tasksFile = '', minutes = '60'] = process.argv.slice(2);
const machines = (times = 1): Machine[] => readMachines(nodesFile, times);
const tasks = (times = 1): Size[] => readWork(tasksFile, TASKS, times);
const atLeast = (count: number): Machine[] => machines(Math.ceil(count / machines().length)).slice(0, count);

const phases = {
  throughput: () => measureThroughput(machines(), tasks()),
  latency: () => measureLatency(machines(), tasks()),
  warm: () => measureWarm(machines(), tasks()),
  floor: () => measureFloor(tasks()),
  tenfold: () => measureThroughput(machines(10), tasks(10)),
  heartbeats: () => measureHeartbeats(atLeast(10_000)),
  takeover: () => measureTakeover(machines(10), 200_000),
  churn: () => measureChurn(machines(), tasks(), Number(minutes)),
};

export type Phases = { [Name in keyof typeof phases]: Awaited<ReturnType<(typeof phases)[Name]>> };

console.log(JSON.stringify(await phases[name as keyof Phases]()));

import { availableParallelism } from 'node:os';
import { findCgroup } from './cgroup.js';
import type { Host } from './host.js';

export interface CpuFacts {
  cpuMilli: number;
  /** The cores that work may be pinned to; empty where the system cannot pin. */
  cores: number[];
}

const MAX_CORES = 8192;

export async function readCpu(host: Host): Promise<CpuFacts> {
  const cores = await usableCores(host);
  const cpuMilli = Math.min((cores.length || availableParallelism()) * 1000, await quotaMilli(host));
  return { cpuMilli, cores };
}

/** The cores that are online, in the process's cpuset and in its affinity mask. */
async function usableCores(host: Host): Promise<number[]> {
  const { version, folders } = await findCgroup(host, 'cpuset');
  const file = version === 2 ? 'cpuset.cpus.effective' : 'cpuset.effective_cpus';
  const lists = [
    await host.read('/sys/devices/system/cpu/online'),
    /^Cpus_allowed_list:\s*(\S+)/m.exec((await host.read('/proc/self/status')) ?? '')?.[1],
    ...(await Promise.all(folders.map((folder) => host.read(`${folder}/${file}`)))),
  ];
  const [first = [], ...others] = lists.map(parseCoreList).filter((cores) => cores.length > 0);
  return first.filter((core) => others.every((cores) => cores.includes(core)));
}

async function quotaMilli(host: Host): Promise<number> {
  const { version, folders } = await findCgroup(host, 'cpu');
  let leastMilli = Infinity;
  for (const folder of folders) {
    const [quota, period] =
      version === 2
        ? ((await host.read(`${folder}/cpu.max`)) ?? '').split(' ')
        : [await host.read(`${folder}/cpu.cfs_quota_us`), await host.read(`${folder}/cpu.cfs_period_us`)];
    const milli = Math.floor((Number(quota) * 1000) / Number(period));
    if (milli > 0) leastMilli = Math.min(leastMilli, milli);
  }
  return leastMilli;
}

/** Reads the kernel's `4-5,9`. */
function parseCoreList(text: string | undefined): number[] {
  return (text ?? '').split(',').flatMap((part) => {
    const match = /^(\d+)(?:-(\d+))?$/.exec(part);
    if (!match) return [];
    const first = Number(match[1]);
    const last = Math.min(Number(match[2] ?? first), MAX_CORES - 1);
    return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
  });
}

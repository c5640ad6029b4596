export type GpuVendor = 'nvidia' | 'amd' | 'intel' | 'apple';

export interface GpuMemory {
  totalBytes?: number;
  usedBytes?: number;
  freeBytes?: number;
}

export interface GpuProcess {
  pid: number;
  /** Absent where the driver does not attribute memory to processes (Windows, WSL). */
  usedBytes?: number;
  /** The MIG GPU instance that it runs in. */
  instanceId?: number;
}

export interface MigDevice {
  index: number;
  /** Devices with the same GPU instance share its memory. */
  instanceId?: number;
  uuid?: string;
  profile?: string;
  memory: GpuMemory;
}

/** One card as a tool described it. A field that the tool did not give is absent, never zero. */
export interface DetectedGpu {
  vendor: GpuVendor;
  /** Position in the vendor's own numbering, which can change at each boot. */
  index: number;
  model?: string;
  uuid?: string;
  pciAddress?: string;
  driverVersion?: string;
  computeCapability?: string;
  memory: GpuMemory;
  /** Its memory is the machine's RAM. */
  unified?: boolean;
  /** Part of the CPU package and meant for a display. */
  integrated?: boolean;
  linkGroup?: number;
  processes?: GpuProcess[];
  /** Present, though perhaps empty, when MIG is enabled. */
  mig?: MigDevice[];
  /** Why it must get no new work. */
  fault?: string;
}

/** Something that could not be read, and what an operator can do about it. */
export interface Problem {
  source: string;
  message: string;
  advice?: string;
}

export interface GpuSurvey {
  gpus: DetectedGpu[];
  problems: Problem[];
  cudaVersion?: string;
}

export const MAX_GPUS = 64;

export function gpuKey(gpu: Pick<DetectedGpu, 'vendor' | 'index' | 'uuid' | 'pciAddress'>): string {
  return gpu.uuid ?? gpu.pciAddress ?? `${gpu.vendor}-${gpu.index}`;
}

/** For sources that give no free figure of their own. */
export function memoryOf(totalBytes: number | undefined, usedBytes: number | undefined): GpuMemory {
  const known = totalBytes !== undefined && usedBytes !== undefined;
  return { totalBytes, usedBytes, freeBytes: known ? Math.max(0, totalBytes - usedBytes) : undefined };
}

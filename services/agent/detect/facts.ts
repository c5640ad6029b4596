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
  computeInstanceId?: number;
  uuid?: string;
  profile?: string;
  memory: GpuMemory;
}

/** Why a card must get no new work. */
export interface Fault {
  kind: 'lost' | 'missing' | 'unreadable';
  reason: string;
}

/** One card as a tool described it. A field that the tool did not give is absent, never zero. */
export interface DetectedGpu {
  vendor: GpuVendor;
  /** Position in the vendor's own numbering, which can change at each boot. */
  index: number;
  model?: string;
  uuid?: string;
  /** AMD's hexadecimal serial, where the UUID is something else. */
  serial?: string;
  pciAddress?: string;
  driverVersion?: string;
  computeCapability?: string;
  memory: GpuMemory;
  /** Its memory is the machine's RAM. */
  unified?: boolean;
  /** Part of the CPU package and meant for a display. */
  integrated?: boolean;
  linkGroup?: number;
  utilizationPercent?: number;
  processes?: GpuProcess[];
  /** Present, though perhaps empty, when MIG is enabled. */
  mig?: MigDevice[];
  fault?: Fault;
}

/** A card with the id that it keeps for as long as the agent runs. */
export type KnownGpu = DetectedGpu & { id: string };

/** Something that could not be read, and what an operator can do about it. */
export interface Problem {
  source: string;
  message: string;
  advice?: string;
  /** The vendor's tool is there but gave no full answer, so cards may exist that were not seen. */
  toolFailed?: boolean;
}

export interface GpuSurvey<Gpu = DetectedGpu> {
  gpus: Gpu[];
  problems: Problem[];
  cudaVersion?: string;
}

export const MAX_GPUS = 64;

export function gpuKey(gpu: Pick<DetectedGpu, 'vendor' | 'index' | 'uuid' | 'pciAddress'>): string {
  return gpu.uuid ?? gpu.pciAddress ?? `${gpu.vendor}-${gpu.index}`;
}

/** The form in which ROCR_VISIBLE_DEVICES names a card, for one that has a serial. */
export function rocrId({ serial, uuid }: Pick<DetectedGpu, 'serial' | 'uuid'>): string | undefined {
  const digits = /^(?:0x)?([\da-f]{1,16})$/i.exec(serial ?? uuid ?? '')?.[1];
  return digits && `GPU-${digits.toLowerCase().padStart(16, '0')}`;
}

/** For sources that give no free figure of their own. */
export function memoryOf(totalBytes: number | undefined, usedBytes: number | undefined): GpuMemory {
  const known = totalBytes !== undefined && usedBytes !== undefined;
  return { totalBytes, usedBytes, freeBytes: known ? Math.max(0, totalBytes - usedBytes) : undefined };
}

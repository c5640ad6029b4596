import { createRequire } from 'node:module';
import type * as FastXml from 'fast-xml-parser';
import { MAX_GPUS, type DetectedGpu, type Fault, type GpuMemory, type GpuProcess, type MigDevice } from './facts.js';
import {
  field,
  list,
  modelName,
  nvidiaUuid,
  pciAddress,
  percent,
  sizeBytes,
  versionText,
  wholeNumber,
} from './values.js';

export interface NvidiaReport {
  gpus: DetectedGpu[];
  cudaVersion?: string;
}

const END_TAG = '</nvidia_smi_log>';
/** A report is parsed at every heartbeat, and all but these few elements of it would be parsed for nothing. */
const USED_ELEMENTS =
  /<\/?gpu(?: id="[^"<]*")?>|<((?:kmd|driver|cuda|cuda_umd)_version|product_name|uuid|mig_mode|mig_devices|gpu_recovery_action|fb_memory_usage|gpu_util|processes)>[^]*?(?:<\/\1>|$)/g;

let parser: FastXml.XMLParser | undefined;

/** Reads `nvidia-smi -q -x`. Undefined unless the output holds a whole document. */
export function parseNvidiaXml(output: string): NvidiaReport | undefined {
  const log = parseDocument(output);
  if (log === undefined) return undefined;
  const driverVersion = versionText(field(log, 'kmd_version')) ?? versionText(field(log, 'driver_version'));
  return {
    gpus: list(field(log, 'gpu'))
      .slice(0, MAX_GPUS)
      .map((element, index) => ({ ...readGpu(element, index), driverVersion })),
    cudaVersion: versionText(field(log, 'cuda_umd_version')) ?? versionText(field(log, 'cuda_version')),
  };
}

function parseDocument(output: string): unknown {
  const start = output.indexOf('<nvidia_smi_log>');
  const end = output.lastIndexOf(END_TAG);
  if (start < 0 || end < start) return undefined;
  // Loaded on first use, so that a machine with no NVIDIA card does not pay for the parser's memory.
  const { XMLParser } = createRequire(import.meta.url)('fast-xml-parser') as typeof FastXml;
  parser ??= new XMLParser({ ignoreAttributes: false, parseTagValue: false, processEntities: false });
  try {
    return field(parser.parse(trimDocument(output.slice(start, end))), 'log');
  } catch {
    return undefined;
  }
}

/** A process name is whatever its owner chose, and is not always escaped. */
function trimDocument(xml: string): string {
  const used = xml.replace(/<process_name>.*?(<\/process_name>|$)/gm, '').match(USED_ELEMENTS);
  return `<log>${used?.join('') ?? ''}</log>`;
}

function readGpu(element: unknown, index: number): DetectedGpu {
  const migEnabled = field(element, 'mig_mode', 'current_mig') === 'Enabled';
  return {
    vendor: 'nvidia',
    index,
    model: modelName(field(element, 'product_name')),
    uuid: nvidiaUuid(field(element, 'uuid')),
    pciAddress: pciAddress(field(element, '@_id')),
    memory: readMemory(element),
    utilizationPercent: percent(field(element, 'gpu_util')),
    processes: readProcesses(field(element, 'processes')),
    mig: migEnabled ? list(field(element, 'mig_devices', 'mig_device')).map(readMigDevice) : undefined,
    fault: nvidiaFault(field(element, 'fb_memory_usage', 'total'), field(element, 'gpu_recovery_action')),
  };
}

function readMemory(element: unknown): GpuMemory {
  const read = (part: string): number | undefined => sizeBytes(field(element, 'fb_memory_usage', part), 'mb');
  return { totalBytes: read('total'), usedBytes: read('used'), freeBytes: read('free') };
}

function readMigDevice(element: unknown, position: number): MigDevice {
  return {
    index: wholeNumber(field(element, 'index')) ?? position,
    instanceId: wholeNumber(field(element, 'gpu_instance_id')),
    computeInstanceId: wholeNumber(field(element, 'compute_instance_id')),
    memory: readMemory(element),
  };
}

function readProcesses(element: unknown): GpuProcess[] | undefined {
  if (element === '') return [];
  if (typeof element !== 'object') return undefined;
  return list(field(element, 'process_info')).flatMap((info) => {
    const pid = wholeNumber(field(info, 'pid'));
    const usedBytes = sizeBytes(field(info, 'used_memory'), 'mb');
    return pid === undefined ? [] : [{ pid, usedBytes, instanceId: wholeNumber(field(info, 'gpu_instance_id')) }];
  });
}

/** A sick card either has an error where its memory should be, or reads well and asks to be recovered. */
export function nvidiaFault(memoryTotal: unknown, recoveryAction: unknown): Fault | undefined {
  const error = /gpu is lost|gpu requires reset|unknown error/i.exec(
    typeof memoryTotal === 'string' ? memoryTotal : '',
  );
  if (error) return { kind: 'lost', reason: `the driver reports "${error[0]}"` };
  const action = /reset|reboot|drain/i.test(String(recoveryAction)) ? modelName(recoveryAction) : undefined;
  return action ? { kind: 'lost', reason: `the driver asks for the recovery action "${action}"` } : undefined;
}

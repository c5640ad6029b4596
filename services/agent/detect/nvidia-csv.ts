import { parse } from 'csv-parse/sync';
import { MAX_GPUS, type DetectedGpu } from './facts.js';
import { nvidiaFault } from './nvidia-xml.js';
import { modelName, nvidiaUuid, pciAddress, sizeBytes, versionText, wholeNumber } from './values.js';

const COMMON_FIELDS = [
  'index',
  'uuid',
  'name',
  'pci.bus_id',
  'driver_version',
  'memory.total',
  'memory.used',
  'memory.free',
];

/** One field that the binary does not know fails a whole query, so these are tried from the richest to the plainest. */
export const GPU_QUERIES = [
  [...COMMON_FIELDS, 'mig.mode.current', 'gpu_recovery_action'],
  [...COMMON_FIELDS, 'mig.mode.current'],
  COMMON_FIELDS,
  ['name', 'memory.total'],
];

export function queryArgs(subject: 'gpu' | 'compute-apps', fields: string[]): string[] {
  return [`--query-${subject}=${fields.join(',')}`, '--format=csv,noheader,nounits'];
}

/** Keeps the complete rows, dropping the error lines that a bad card puts between them and a last line cut short. */
export function parseRows(output: string, fields: string[]): Record<string, string | undefined>[] {
  const wholeLines = output.slice(0, output.lastIndexOf('\n') + 1) || output;
  const rows: string[][] = parse(wholeLines, { quote: false, trim: true, relax_column_count: true, to: 4096 });
  return rows
    .filter((row) => row.length === fields.length)
    .map((row) => Object.fromEntries(fields.map((name, column) => [name, row[column]])));
}

export function parseNvidiaCsv(output: string, fields: string[]): DetectedGpu[] {
  return parseRows(output, fields)
    .filter((row) => /^(\d+( MiB)?|\[.+\])$/.test(row['memory.total'] ?? ''))
    .slice(0, MAX_GPUS)
    .map((row, position) => ({
      vendor: 'nvidia',
      index: wholeNumber(row.index) ?? position,
      model: modelName(row.name),
      uuid: nvidiaUuid(row.uuid),
      pciAddress: pciAddress(row['pci.bus_id']),
      driverVersion: versionText(row.driver_version),
      memory: {
        totalBytes: sizeBytes(row['memory.total'], 'mb'),
        usedBytes: sizeBytes(row['memory.used'], 'mb'),
        freeBytes: sizeBytes(row['memory.free'], 'mb'),
      },
      mig: row['mig.mode.current'] === 'Enabled' ? [] : undefined,
      fault: nvidiaFault(row['memory.total'], row.gpu_recovery_action),
    }));
}

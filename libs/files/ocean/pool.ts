import { isBytes } from '../../model/amounts.js';
import type { RangeDefinition, ReferenceDefinition } from '../../model/environment-view.js';
import type { NodeConfigDocument } from '../../model/node-config.js';
import type { Quantity } from '../../model/units.js';
import { InvalidField } from '../../model/validate.js';
import { vendorOf } from '../vendor.js';
import type { Remarks } from './remarks.js';
import * as ocean from './schema.js';

type Entry = NonNullable<NodeConfigDocument['resources']>[number];

/** Ocean says GB, and means GiB. */
const inUnits = (id: string, amount: number | undefined): Quantity | undefined =>
  amount !== undefined && isBytes(id) ? `${amount}GiB` : amount;

export function convertLimits(
  { id, total, min, max, constraints }: ocean.Limits,
  remarks: Remarks,
): ReferenceDefinition {
  return {
    id,
    total: inUnits(id, total),
    min: inUnits(id, min),
    max: inUnits(id, max),
    constraints: constraints?.flatMap((written, index): RangeDefinition[] => {
      const here = remarks.at('constraints', index);
      const other = written.id ?? written.type;
      if (other === undefined) throw new InvalidField([...here.path, 'id'], 'is required');
      if (written.perUnit === false) return (here.drop("Berth's constraints are always per unit"), []);
      here.known(written, ocean.constraint);
      return [{ id: other, min: inUnits(other, written.min), max: inUnits(other, written.max) }];
    }),
  };
}

export function convertResource(written: ocean.Resource, remarks: Remarks): Entry {
  const { id, type, kind, description, shareable, cpuList, driverVersion, platform } = remarks.known(
    written,
    ocean.resource,
  );
  const { total, ...bounds } = convertLimits(written, remarks);
  if (cpuList)
    remarks.at('cpuList').drop('only the number of cores is kept; start the agent under taskset to choose them');
  const isGpu = type?.toLowerCase() === 'gpu' || (!type && /^gpu\d*$/.test(id));
  return {
    ...{ id, type, kind, total: cpuList ? countCores(cpuList) : total, shareable, driverVersion },
    ...(isGpu ? describeGpu(written) : { description, vendor: platform }),
    memory: written.memoryTotal?.replace(/^([\d.]+)\s*([KMGT])B$/i, '$1$2iB'),
    ...bounds,
    init: written.init && convertInit(written.init, remarks.at('init')),
  };
}

function describeGpu({ description, platform, init }: ocean.Resource): Partial<Entry> {
  const [device = '', another] = init?.deviceRequests?.DeviceIDs ?? [];
  return {
    vendor: platform ?? vendorOf(description ?? ''),
    model: description,
    uuid: !another && /^(GPU|MIG)-/.test(device) ? device : undefined,
    // Ocean gives a job the whole device.
    slicing: false,
  };
}

function convertInit(written: NonNullable<ocean.Resource['init']>, remarks: Remarks): Entry['init'] {
  const { deviceRequests, advanced } = remarks.known(written, ocean.init);
  return {
    deviceRequests: deviceRequests && remarks.at('deviceRequests').known(deviceRequests, ocean.deviceRequests),
    advanced: advanced && remarks.at('advanced').known(advanced, ocean.advanced),
  };
}

function countCores(list: string): number {
  const ranges = list.split(',').map((range) => range.split('-').map(Number));
  return ranges.reduce((sum, [first = 0, last = first]) => sum + last - first + 1, 0);
}

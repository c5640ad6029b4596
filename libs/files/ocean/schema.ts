// The part of Ocean Node's compute configuration that has a counterpart in Berth. Other fields pass, to be listed.
import { z } from 'zod';
import * as field from '../../model/fields.js';
import { LIMITS } from '../../model/limits.js';

const text = field.loose(z.string().trim());
const amount = field.decimal.optional();
const seconds = field.decimal.optional();
const notHere = z.undefined(
  "describes hardware, so it belongs in the connection's resources; Ocean refuses it here too",
);

export const constraint = z.looseObject({
  id: text.optional(),
  type: text.optional(),
  min: amount,
  max: amount,
  perUnit: z.boolean().optional(),
});

const limits = { id: text, total: amount, min: amount, max: amount, constraints: z.array(constraint).optional() };

export const deviceRequests = z.looseObject({
  Driver: text.optional(),
  DeviceIDs: z.array(text).optional(),
  Capabilities: z.array(z.array(text)).optional(),
});

const texts = z.array(text).optional();

export const advanced = z.looseObject({
  Devices: texts,
  GroupAdd: texts,
  Binds: texts,
  CapAdd: texts,
  CapDrop: texts,
  SecurityOpt: z.union([z.array(text), z.record(z.string(), text)]).optional(),
  IpcMode: text.optional(),
  ShmSize: field.quantity.optional(),
});

export const init = z.looseObject({ deviceRequests: deviceRequests.optional(), advanced: advanced.optional() });

export const resource = z.looseObject({
  ...limits,
  type: text.optional(),
  kind: z.enum(['fungible', 'discrete']).optional(),
  description: text.optional(),
  shareable: z.boolean().optional(),
  platform: text.optional(),
  driverVersion: text.optional(),
  memoryTotal: text.optional(),
  cpuList: text.refine((list) => /^\d+(-\d+)?(, ?\d+(-\d+)?)*$/.test(list), 'must be cores such as 0-7,12').optional(),
  init: init.optional(),
});

export const reference = z.looseObject({ ...limits, init: notHere.optional(), driverVersion: notHere.optional() });

export const access = z.looseObject({ addresses: z.array(text).nullish() });

export const tier = z.looseObject({
  minJobDuration: seconds,
  maxJobDuration: seconds,
  maxJobs: amount,
  resources: z.array(reference).optional(),
  access: access.nullish(),
});

export const price = z.looseObject({ id: text, price: field.decimal });
export const fee = z.looseObject({ prices: z.array(price).prefault([]) });

export const environment = tier.extend({
  id: text.optional(),
  description: text.optional(),
  fees: z.record(z.string(), z.array(fee)).nullish(),
  free: tier.nullish(),
});

export const connection = z.looseObject({
  resources: z.array(resource).prefault([]),
  environments: z.array(environment).min(1),
});

export const connections = z.array(connection).min(1).max(LIMITS.environments);

export type Limits = z.output<z.ZodObject<typeof limits>>;
export type Resource = z.output<typeof resource>;
export type Tier = z.output<typeof tier>;
export type Environment = z.output<typeof environment>;
export type Connection = z.output<typeof connection>;

import { Cluster, Redis, type RedisOptions } from 'ioredis';
import { BerthError } from '../model/index.js';

export type RedisClient = Redis | Cluster;

export interface RedisTarget {
  client: RedisClient;
  /** How many replicas must have a commit before it is acknowledged. */
  replicas: number;
  /** Without the password. */
  where: string;
}

const URL_FORM =
  /^(rediss?)(?:\+(sentinel|cluster))?:\/\/(?:([^:@/]*)(?::([^@/]*))?@)?([^/?]+)(?:\/([^?]*))?(?:\?(.*))?$/;
const ADDRESS = /^(?:\[([^\]]+)\]|([^:\s]+))(?::(\d{1,5}))?$/;
const RECONNECT_MS = 200;

function badUrl(): BerthError {
  const forms =
    'redis://host:6379, redis+sentinel://host:26379,host:26379/primary or redis+cluster://host:6379,host:6379';
  return new BerthError('invalid', `The Redis URL must look like ${forms}; rediss:// for TLS.`);
}

function parseAddress(text: string, defaultPort: number): { host: string; port: number } {
  const [, bracketed, plain, port = defaultPort] = ADDRESS.exec(text.trim()) ?? [];
  const host = bracketed ?? plain;
  if (!host || Number(port) > 65535) throw badUrl();
  return { host, port: Number(port) };
}

/** A command is never queued or sent again: one whose fate is unknown ends the leader's term instead. */
const NO_SECOND_TRIES: RedisOptions = {
  enableOfflineQueue: false,
  autoResendUnfulfilledCommands: false,
  maxRetriesPerRequest: 0,
  commandTimeout: 10_000,
  // Else a connection that has gone silent is never replaced.
  socketTimeout: 10_000,
  connectTimeout: 3000,
};

export function openRedis(url: string, ca?: string): RedisTarget {
  const [, scheme, topology, user, password, hosts, path = '', search] = URL_FORM.exec(url.trim()) ?? [];
  if (!hosts) throw badUrl();
  const query = new URLSearchParams(search);
  const replicas = Number(query.get('wait') ?? (topology === 'sentinel' ? 1 : 0));
  const db = topology ? 0 : Number(path);
  if (![replicas, db].every((value) => Number.isInteger(value) && value >= 0)) throw badUrl();
  const addresses = hosts.split(',').map((text) => parseAddress(text, topology === 'sentinel' ? 26379 : 6379));
  const tls = scheme === 'rediss' ? { ca } : undefined;
  const login = {
    username: user ? decodeURIComponent(user) : undefined,
    password: password && decodeURIComponent(password),
  };
  const options = { ...NO_SECOND_TRIES, ...login, tls };
  const retry = (): number => RECONNECT_MS;

  if (topology === 'cluster') {
    const settings = { enableOfflineQueue: false, clusterRetryStrategy: retry, redisOptions: options };
    return { client: new Cluster(addresses, settings), replicas, where: hosts };
  }
  if (topology === 'sentinel' ? !path : addresses.length > 1) throw badUrl();
  const sentinel: RedisOptions = {
    sentinels: addresses,
    name: decodeURIComponent(path),
    sentinelPassword: query.get('sentinelPassword') ?? undefined,
    sentinelRetryStrategy: retry,
    sentinelTLS: tls,
    enableTLSForSentinelMode: tls !== undefined,
    failoverDetector: true,
    // A primary that has become a replica keeps its connections.
    reconnectOnError: (error) => error.message.includes('READONLY'),
  };
  const client = new Redis({ ...options, retryStrategy: retry, ...(topology ? sentinel : { ...addresses[0], db }) });
  return { client, replicas, where: hosts };
}

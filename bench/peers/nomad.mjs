// Measures a single Nomad server scheduling batch jobs onto fake nodes. See docs/performance.md.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import net from 'node:net';
import path from 'node:path';
import { HOST, client, freePorts, inParallel, run, versionOf, waitFor } from './common.mjs';

const RPC_CONNECTIONS = 16;

// ---- Just enough MessagePack for node registration ----

function tagged(tag, number) {
  const bytes = Buffer.alloc(5, tag);
  bytes.writeUInt32BE(number, 1);
  return bytes;
}

function encode(value) {
  if (typeof value === 'boolean') return Buffer.of(value ? 0xc3 : 0xc2);
  if (typeof value === 'number') return tagged(0xce, value);
  if (typeof value === 'string') return Buffer.concat([tagged(0xdb, Buffer.byteLength(value)), Buffer.from(value)]);
  if (Array.isArray(value)) return Buffer.concat([tagged(0xdd, value.length), ...value.map(encode)]);
  const entries = Object.entries(value);
  return Buffer.concat([tagged(0xdf, entries.length), ...entries.flat().map(encode)]);
}

/** Decodes `count` values, or returns undefined if they have not all arrived. Numbers are skipped. */
function decode(buffer, count) {
  let offset = 0;
  const take = (length) => {
    if (offset + length > buffer.length) throw new RangeError('incomplete');
    return buffer.subarray(offset, (offset += length));
  };
  const size = (bytes) => take(bytes).readUIntBE(0, bytes);
  const list = (length) => Array.from({ length }, next);
  const map = (length) => Object.fromEntries(Array.from({ length }, () => list(2)));
  function next() {
    const tag = size(1);
    if (tag < 0x80 || tag >= 0xe0 || tag === 0xc0) return null;
    if (tag < 0x90) return map(tag & 0x0f);
    if (tag < 0xa0) return list(tag & 0x0f);
    if (tag < 0xc0) return take(tag & 0x1f).toString();
    if (tag === 0xc2 || tag === 0xc3) return tag === 0xc3;
    if (tag >= 0xca && tag <= 0xd3) return void take(1 << (tag & 3));
    if (tag >= 0xd9 && tag <= 0xdb) return take(size(1 << (tag - 0xd9))).toString();
    if (tag === 0xdc || tag === 0xdd) return list(size(2 << (tag & 1)));
    if (tag === 0xde || tag === 0xdf) return map(size(2 << (tag & 1)));
    throw new Error(`unsupported MessagePack tag ${tag}`);
  }
  try {
    return list(count);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
}

/** One RPC connection, carrying one call at a time. */
async function connectRpc(port) {
  const socket = net.connect({ host: HOST, port, noDelay: true });
  await once(socket, 'connect');
  socket.write(Buffer.of(0x01));
  const chunks = socket[Symbol.asyncIterator]();
  let seq = 0;
  return {
    close: () => socket.end(),
    async call(method, args) {
      socket.write(
        Buffer.concat([encode({ ServiceMethod: method, Seq: seq++ }), encode({ Region: 'global', ...args })]),
      );
      let received = Buffer.alloc(0);
      let reply;
      while (!(reply = decode(received, 2))) {
        const { done, value } = await chunks.next();
        if (done) throw new Error(`${method}: connection closed`);
        received = Buffer.concat([received, value]);
      }
      if (reply[0].Error) throw new Error(`${method}: ${reply[0].Error}`);
    },
  };
}

// ---- Nomad objects ----

// Server only: a Nomad client would probe cloud metadata addresses. Nomad polls Consul even with
// every Consul feature off, so that address is a socket path in the temp dir that never exists.
const serverConfig = (dir, [http, rpc, serf]) => `
name                        = "peer"
data_dir                    = "${path.join(dir, 'data')}"
bind_addr                   = "${HOST}"
log_level                   = "WARN"
disable_update_check        = true
disable_anonymous_signature = true
ports {
  http = ${http}
  rpc  = ${rpc}
  serf = ${serf}
}
advertise {
  http = "${HOST}:${http}"
  rpc  = "${HOST}:${rpc}"
  serf = "${HOST}:${serf}"
}
limits {
  http_max_conns_per_client = 0
  rpc_max_conns_per_client  = 0
}
server {
  enabled           = true
  bootstrap_expect  = 1
  min_heartbeat_ttl = "1h"
  heartbeat_grace   = "1h"
  event_buffer_size = 1000
}
telemetry {
  collection_interval           = "1h"
  in_memory_collection_interval = "1h"
  in_memory_retention_period    = "1h"
}
client {
  enabled = false
}
consul {
  address          = "unix://${path.join(dir, 'no-consul.sock')}"
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
`;

// One milli-CPU is one MHz, all on a single core: the cheapest topology for Nomad to evaluate.
const nomadNode = (node) => ({
  ID: randomUUID(),
  SecretID: randomUUID(),
  Name: node.name,
  Datacenter: 'dc1',
  Attributes: { 'kernel.name': 'linux', 'driver.exec': '1' },
  Drivers: { exec: { Detected: true, Healthy: true } },
  NodeResources: {
    Cpu: { CpuShares: node.cpu, TotalCpuCores: 1, ReservableCpuCores: [0] },
    Processors: { Topology: { Nodes: [0], Cores: [{ ID: 0, BaseSpeed: node.cpu }] } },
    Memory: { MemoryMB: node.memory },
    Disk: { DiskMB: 10_000_000 },
    Networks: [{ Mode: 'host' }],
    Devices: node.gpus
      ? [
          {
            Vendor: 'nvidia',
            Type: 'gpu',
            Name: node.model,
            Instances: Array.from({ length: node.gpus }, (_, i) => ({ ID: `${node.name}-gpu-${i}`, Healthy: true })),
          },
        ]
      : [],
  },
});

const nomadJob = (task) => ({
  ID: task.name,
  Type: 'batch',
  Datacenters: ['dc1'],
  TaskGroups: [
    {
      Name: 'main',
      Count: 1,
      Tasks: [
        {
          Name: 'main',
          Driver: 'exec',
          Config: { command: 'true' },
          Resources: {
            CPU: task.cpu,
            MemoryMB: task.memory,
            Devices: task.gpus ? [{ Name: 'nvidia/gpu', Count: task.gpus }] : [],
          },
        },
      ],
    },
  ],
});

async function start({ sandbox, nodes, onPlaced }) {
  const ports = await freePorts(3);
  sandbox.start('nomad', ['agent', `-config=${sandbox.write('server.hcl', serverConfig(sandbox.dir, ports))}`]);
  const api = client(sandbox, { port: ports[0] });
  const get = async (url) => JSON.parse(await api.send('GET', url));
  // Registering a node needs the signing key, which the leader creates once elected.
  await waitFor('nomad', async () => (await get('/.well-known/jwks.json')).keys?.length);

  const connections = await Promise.all(Array.from({ length: RPC_CONNECTIONS }, () => connectRpc(ports[1])));
  await inParallel(nodes.map(nomadNode), RPC_CONNECTIONS, async (node, lane) => {
    await connections[lane].call('Node.Register', { Node: node });
    await connections[lane].call('Node.UpdateStatus', { NodeID: node.ID, Status: 'ready', AuthToken: node.SecretID });
  });
  for (const connection of connections) connection.close();
  const ready = (await get('/v1/nodes')).filter((node) => node.Status === 'ready').length;
  if (ready !== nodes.length) throw new Error(`${ready} of ${nodes.length} nodes are ready`);

  let index = 0;
  await api.follow(
    () => `/v1/event/stream?topic=Allocation&index=${index}`,
    ({ Index = index, Events = [] }) => {
      index = Index;
      for (const { Payload } of Events) onPlaced(Payload.Allocation.JobID, Payload.Allocation.NodeName);
    },
  );
  return (task) => api.send('POST', '/v1/jobs', { Job: nomadJob(task) });
}

await run({ name: 'nomad', versions: () => ({ nomad: versionOf('nomad') }), start });

// Measures etcd, kube-apiserver and kube-scheduler binding pods to fake nodes. See docs/performance.md.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { HOST, client, freePorts, inParallel, run, versionOf, waitFor } from './common.mjs';

const PODS = '/api/v1/namespaces/default/pods';

const quantities = ({ cpu, memory, gpus }) => ({
  cpu: `${cpu}m`,
  memory: `${memory}Mi`,
  ...(gpus ? { 'nvidia.com/gpu': String(gpus) } : {}),
});

function kubeNode(node) {
  const capacity = { ...quantities(node), pods: '1000' };
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name: node.name },
    status: { capacity, allocatable: capacity, conditions: [{ type: 'Ready', status: 'True' }] },
  };
}

const kubePod = (task) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: task.name },
  spec: {
    restartPolicy: 'Never',
    containers: [{ name: 'main', image: 'none', resources: { requests: quantities(task), limits: quantities(task) } }],
  },
});

async function startEtcd(sandbox, clientPort, peerPort) {
  const clientUrl = `http://${HOST}:${clientPort}`;
  const peerUrl = `http://${HOST}:${peerPort}`;
  sandbox.start('etcd', [
    '--name=peer',
    `--data-dir=${path.join(sandbox.dir, 'etcd')}`,
    `--listen-client-urls=${clientUrl}`,
    `--advertise-client-urls=${clientUrl}`,
    `--listen-peer-urls=${peerUrl}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    `--initial-cluster=peer=${peerUrl}`,
  ]);
  await waitFor('etcd', () => client(sandbox, { port: clientPort }).send('GET', '/health'));
  return clientUrl;
}

async function startApiServer(sandbox, port, etcdUrl) {
  const token = randomUUID();
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const keyFile = sandbox.write('signing.key', privateKey.export({ type: 'pkcs1', format: 'pem' }));
  const caFile = path.join(sandbox.dir, 'apiserver.crt'); // Self-signed by the server on start.
  sandbox.start('kube-apiserver', [
    `--bind-address=${HOST}`,
    `--advertise-address=${HOST}`,
    `--secure-port=${port}`,
    '--endpoint-reconciler-type=none',
    `--etcd-servers=${etcdUrl}`,
    `--cert-dir=${sandbox.dir}`,
    `--token-auth-file=${sandbox.write('tokens.csv', `${token},peer,peer,system:masters\n`)}`,
    '--anonymous-auth=false',
    `--service-account-issuer=https://${HOST}:${port}`,
    `--service-account-key-file=${keyFile}`,
    `--service-account-signing-key-file=${keyFile}`,
    '--disable-admission-plugins=ServiceAccount,TaintNodesByCondition',
    '--enable-priority-and-fairness=false',
    '--max-requests-inflight=0',
    '--max-mutating-requests-inflight=0',
    '--profiling=false',
  ]);
  let api;
  await waitFor('kube-apiserver', async () => {
    api = client(sandbox, { port, ca: fs.readFileSync(caFile), headers: { authorization: `Bearer ${token}` } });
    await api.send('GET', '/readyz');
    return api.send('GET', '/api/v1/namespaces/default');
  });
  const kubeconfig = sandbox.write(
    'kubeconfig.json',
    JSON.stringify({
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'peer', cluster: { server: `https://${HOST}:${port}`, 'certificate-authority': caFile } }],
      users: [{ name: 'peer', user: { token } }],
      contexts: [{ name: 'peer', context: { cluster: 'peer', user: 'peer' } }],
      'current-context': 'peer',
    }),
  );
  return { api, kubeconfig };
}

function startScheduler(sandbox, kubeconfig, scorePercent) {
  const config = sandbox.write(
    'scheduler.json',
    JSON.stringify({
      apiVersion: 'kubescheduler.config.k8s.io/v1',
      kind: 'KubeSchedulerConfiguration',
      clientConnection: { kubeconfig, qps: 10_000, burst: 10_000 },
      leaderElection: { leaderElect: false },
      enableProfiling: false,
      enableContentionProfiling: false,
      percentageOfNodesToScore: scorePercent,
      // Nomad does not preempt for batch jobs either.
      profiles: [
        { schedulerName: 'default-scheduler', plugins: { multiPoint: { disabled: [{ name: 'DefaultPreemption' }] } } },
      ],
    }),
  );
  sandbox.start('kube-scheduler', [`--config=${config}`, `--bind-address=${HOST}`, '--secure-port=0']);
}

async function start({ sandbox, nodes, options, onPlaced }) {
  const [etcdPort, etcdPeerPort, apiPort] = await freePorts(3);
  const { api, kubeconfig } = await startApiServer(sandbox, apiPort, await startEtcd(sandbox, etcdPort, etcdPeerPort));
  await inParallel(nodes, 16, (node) => api.send('POST', '/api/v1/nodes', kubeNode(node)));
  // Started last, so that it has listed the whole fleet before it places anything.
  startScheduler(sandbox, kubeconfig, options['score-percent']);

  const bound = encodeURIComponent('spec.nodeName!=');
  let version = '0';
  await api.follow(
    () => `${PODS}?watch=true&resourceVersion=${version}&fieldSelector=${bound}`,
    ({ type, object }) => {
      if (type === 'ERROR') return sandbox.fail(`watch: ${object.message}`);
      version = object.metadata.resourceVersion;
      onPlaced(object.metadata.name, object.spec.nodeName);
    },
  );
  return (task) => api.send('POST', PODS, kubePod(task));
}

await run({
  name: 'kube',
  options: { 'score-percent': 1 },
  versions: () =>
    Object.fromEntries(['etcd', 'kube-apiserver', 'kube-scheduler'].map((name) => [name, versionOf(name)])),
  start,
});

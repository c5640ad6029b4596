// Runs the lab guide as it is printed. The guest is both the server and the machine gpu-1.
import { afterAll, expect, test } from 'vitest';
import { blocksOf, scriptOf } from '../guides/blocks.js';
import { inGuest, writeInGuest } from './support/guest.js';

/** An emulated processor can keep a leader from its lease, and an agent from its heartbeats, for many seconds. */
const PATIENT = 'BERTH_LEADER_LEASE=2m\nBERTH_MISSED_HEARTBEATS=60\nBERTH_OFFLINE_AFTER=1h\n';
const CLEAN = `
  systemctl disable --now berth berth-agent berth-backup.timer || true
  rm -rf /etc/berth /var/lib/berth /var/lib/berth-agent /var/cache/berth /var/backups/berth /home/ann/.berth
  rm -rf /etc/systemd/system/berth.service /etc/systemd/system/berth-*`;

afterAll(() => inGuest(`${CLEAN}; cp /opt/berth/infra/systemd/*.service /etc/systemd/system; systemctl daemon-reload`));

test(
  'the lab guide sets up a server and a machine, on which a job runs as its owner',
  { timeout: 1_800_000 },
  async () => {
    await inGuest(`${CLEAN}; userdel berth`);
    await writeInGuest('/etc/berth/berth.env', PATIENT, '600');
    const output = await inGuest(`cd /root; set -o pipefail\n${scriptOf(blocksOf('docs/guides/lab.md'))}`);
    expect(output).toMatch(/gpu-1 +online[^]*is warned, and then evicted[^]*^ann$[^]*\.backup$[^]*^ann +0/m);
    expect(await inGuest('systemctl is-enabled berth berth-agent | xargs')).toBe('enabled enabled');
    expect(await inGuest('stat -c "%a %U" /etc/berth/agent.env')).toBe('600 root');

    await inGuest('systemctl start berth-backup.service; berth systemd up --listen 0.0.0.0');
    expect(await inGuest('BERTH_HOME=/var/lib/berth berth token list')).toMatch(/^bob +client/m);
  },
);

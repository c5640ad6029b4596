// Keeps a second `berth up` out of a BERTH_HOME. The kernel holds the lock for an open file, so it ends with its
// process however that ends, and there is no stale lock to guess at.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { makePrivateDir } from './private-files.js';

export interface HomeLock {
  release(): void;
}

const { O_CREAT, O_RDWR, O_NONBLOCK } = fs.constants;
const DARWIN_O_EXLOCK = 0x20;

export function lockHome(home: string): HomeLock {
  makePrivateDir(home);
  const file = path.join(home, 'up.lock');
  const fd = process.platform === 'darwin' ? openLockedOnDarwin(file) : openLocked(file);
  if (fd === undefined) {
    const pid = fs.readFileSync(file, 'utf8').trim();
    const holder = pid ? `Another \`berth up\` (process ${pid})` : 'Another `berth up`';
    throw new Error(`${holder} is using ${home}. Stop it first, or set BERTH_HOME to another folder.`);
  }
  fs.ftruncateSync(fd);
  fs.writeSync(fd, `${process.pid}\n`);
  let held = true;
  return {
    // The file stays: deleting it would let two processes lock two different files of one name.
    release(): void {
      if (held) fs.closeSync(fd);
      held = false;
    },
  };
}

/** Node has no flock. The `flock` command locks the open file that it inherits, which then stays locked here. */
function openLocked(file: string): number | undefined {
  const fd = fs.openSync(file, O_CREAT | O_RDWR, 0o600);
  const { status, error, stderr } = spawnSync('flock', ['-n', '3'], { stdio: ['ignore', 'ignore', 'pipe', fd] });
  if (status === 0) return fd;
  fs.closeSync(fd);
  if (error) throw new Error(`Cannot lock ${file} (${error.message}). Install util-linux, which has \`flock\`.`);
  if (stderr.length > 0) throw new Error(`Cannot lock ${file} (${String(stderr).trim()}). Use a local disk.`);
  return undefined;
}

function openLockedOnDarwin(file: string): number | undefined {
  try {
    return fs.openSync(file, O_CREAT | O_RDWR | O_NONBLOCK | DARWIN_O_EXLOCK, 0o600);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EAGAIN') return undefined;
    throw error;
  }
}

// Checks the version of Node, and installs the dependencies if they are missing or differ from the lock file.
// It runs before any install, perhaps on an old Node, so it keeps to Node's own modules and to old syntax.
import { spawnSync } from 'child_process';
import fs from 'fs';
import path from 'path';
import { fileURLToPath } from 'url';

const root = fileURLToPath(new URL('..', import.meta.url));
const modules = path.join(root, 'node_modules');

checkNode();
if (!isInstalled()) install();

function checkNode() {
  const needed = readJson('package.json').engines.node.replace('>=', '');
  if (process.versions.node.localeCompare(needed, 'en', { numeric: true }) >= 0) return;
  fail(`Berth needs Node ${needed} or later, and this is ${process.versions.node}. Get it from https://nodejs.org.`);
}

function isInstalled() {
  // npm writes this record last, so an install that was interrupted has none.
  const record = 'node_modules/.package-lock.json';
  if (!fs.existsSync(path.join(root, record))) return false;
  const installed = readJson(record).packages;
  return Object.entries(readJson('package-lock.json').packages).every(
    ([name, wanted]) => name === '' || (installed[name] ? installed[name].version === wanted.version : wanted.optional),
  );
}

function install() {
  if (isLink(modules)) {
    // Installing would empty a folder that other checkouts use.
    console.error(`${modules} links to a folder that differs from package-lock.json. Run \`npm ci\` where that is.`);
    return;
  }
  console.error('Installing dependencies');
  // No dependency needs its install script, and our own would build what the caller builds next.
  const args = ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'];
  const { status, error } = spawnSync('npm', args, { cwd: root, stdio: ['ignore', 2, 2] });
  if (status !== 0) fail(`\`npm ci\` failed: ${error ? error.message : 'see its output above'}.`);
}

function isLink(file) {
  return fs.readdirSync(path.dirname(file)).includes(path.basename(file)) && fs.lstatSync(file).isSymbolicLink();
}

function readJson(file) {
  return JSON.parse(fs.readFileSync(path.join(root, file), 'utf8'));
}

function fail(message) {
  console.error(message);
  process.exit(1);
}

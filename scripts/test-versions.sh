#!/bin/sh
# Runs the integration and fault tests on newer versions: Node 24 with Redis 8, then Node 26 with Valkey.
# Needs micromamba. Arguments choose among `redis` and `valkey`; the default is both.
set -eu
cd "$(dirname "$0")/.."

if ! command -v micromamba >/dev/null; then
  echo 'This script needs micromamba on PATH, to get Node, Redis and Valkey from conda-forge.' >&2
  exit 1
fi
folder=${BERTH_VERSIONS_DIR:-${TMPDIR:-/tmp}/berth-versions-$(id -u)}

# Arguments: a folder's name, a program in it, and its package.
fetch() {
  [ -x "$folder/$1/bin/$2" ] || micromamba create --quiet --yes --prefix "$folder/$1" --channel conda-forge "$3"
}

# Arguments: Node's major version, the server's name, and its package.
run() (
  fetch "node$1" node "nodejs=$1"
  fetch "$2" "$2-server" "$3"
  export PATH="$folder/node$1/bin:$PATH" BERTH_REDIS_SERVER="$folder/$2/bin/$2-server"
  echo "Node $(node --version), $("$BERTH_REDIS_SERVER" --version)"
  node node_modules/vitest/vitest.mjs run tests/integration tests/faults
)

node scripts/setup.js
node scripts/build.js
[ $# -gt 0 ] || set -- redis valkey
for server in "$@"; do
  case $server in
    redis) run 24 redis redis-server=8 ;;
    valkey) run 26 valkey valkey-server ;;
    *) echo "Choose redis or valkey, not $server." >&2 && exit 2 ;;
  esac
done

#!/bin/sh
# Lints all of the Python, and checks the types of the client's source.
set -eu
cd "$(dirname "$0")/.."
programs=$(scripts/install-python.sh)

"$programs/ruff" check --quiet --no-cache .
"$programs/ruff" format --quiet --no-cache --diff libs/python examples
"$programs/mypy" --config-file libs/python/pyproject.toml --cache-dir .cache/mypy libs/python/berth

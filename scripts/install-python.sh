#!/bin/sh
# Installs conda-forge's Python 3.9, the oldest that the client supports, with ruff and mypy into .cache/python, unless
# they are there. It prints the folder of the programs.
set -eu
prefix=$(cd "$(dirname "$0")/.." && pwd)/.cache/python

if ! "$prefix/bin/mypy" --version >/dev/null 2>&1; then
  if ! command -v micromamba >/dev/null; then
    echo 'This script needs micromamba on PATH, to get Python, ruff and mypy from conda-forge.' >&2
    exit 1
  fi
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
    python=3.9 pip setuptools wheel ruff mypy >&2
fi
echo "$prefix/bin"

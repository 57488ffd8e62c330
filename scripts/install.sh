#!/usr/bin/env bash
# Installs nmt into .venv, with the given extras if any: scripts/install.sh [dev|ja,parquet|...]
# PYTHON names the interpreter that makes .venv (default: python3).
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ ! -x .venv/bin/pip ]]; then
    python=${PYTHON:-python3}
    "$python" -c 'import sys; sys.version_info >= (3, 11) or sys.exit("nmt needs Python 3.11 or later: set PYTHON")'
    "$python" -m venv .venv
fi

# Each install leaves a copy of the pyproject.toml that it satisfied, so that the next one can be skipped.
installed=.venv/installed${1:+-$1}.toml
if ! cmp -s pyproject.toml "$installed"; then
    export PIP_DISABLE_PIP_VERSION_CHECK=1
    .venv/bin/pip install torch==2.13.0 # first and alone, or pip takes the newest that pyproject.toml allows
    .venv/bin/pip install --editable ".${1:+[$1]}"
    cp pyproject.toml "$installed"
fi

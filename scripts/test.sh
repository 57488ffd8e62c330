#!/usr/bin/env bash
# Installs what the tests need and runs them on all cores. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install.sh dev
exec .venv/bin/pytest --numprocesses auto --maxprocesses 8 "$@"

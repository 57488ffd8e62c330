#!/usr/bin/env bash
# Measures nmt beside its peers: scripts/bench/run.sh train|race|decode|serve|evaluate [--help]
# Peers are installed on first use into NMT_BENCH_DIR (default: .bench), which also holds the work files.
# NMT_PYTHON names an interpreter that already has nmt (default: that of .venv, installed if need be).
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)

if [[ ! ${1:-} =~ ^(train|race|decode|serve|evaluate)$ ]]; then
    echo "usage: $0 train|race|decode|serve|evaluate [--help]" >&2
    exit 2
fi
[[ -n ${NMT_PYTHON:-} || -x $root/.venv/bin/nmt ]] || "$root/scripts/install.sh" >&2
exec "${NMT_PYTHON:-$root/.venv/bin/python}" "$root/scripts/bench/$1.py" "${@:2}"

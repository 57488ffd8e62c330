#!/usr/bin/env bash
# Starts `nmt train` so that it outlives this terminal: scripts/detach.sh LOG --config FILE [--set key=value]...
# Prints the process's id. `kill ID` saves and stops it, and the same command resumes it.
set -euo pipefail

if (($# < 2)) || [[ $1 == -* ]]; then
    echo "usage: $0 LOG --config FILE [--set key=value]..." >&2
    exit 2
fi
log=$1
shift
PATH=$PATH:$(dirname "$0")/../.venv/bin

: >>"$log" # a log that cannot be written is reported now, and not in the background
setsid nmt train "$@" </dev/null >>"$log" 2>&1 &
echo "$!"

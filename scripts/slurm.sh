#!/usr/bin/env bash
# A Slurm job that saves before its time limit and requeues itself, until the run is finished:
#   sbatch --nodes=2 --gpus-per-node=4 --cpus-per-task=16 --time=4:00:00 scripts/slurm.sh --config FILE
#SBATCH --job-name=nmt
#SBATCH --ntasks-per-node=1
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@180
set -uo pipefail

PATH=$PATH:$PWD/.venv/bin
export TORCH_ELASTIC_SHUTDOWN_TIMEOUT=150 # seconds that torchrun leaves the ranks to save in
nodes=$(scontrol show hostnames "$SLURM_JOB_NODELIST")

srun --kill-on-bad-exit --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" torchrun \
    --nnodes="$SLURM_JOB_NUM_NODES" --nproc-per-node="${RANKS_PER_NODE:-gpu}" \
    --rdzv-backend=c10d --rdzv-id="$SLURM_JOB_ID" \
    --rdzv-endpoint="${nodes%%$'\n'*}:${RENDEZVOUS_PORT:-$((20000 + SLURM_JOB_ID % 10000))}" \
    --signals-to-handle=SIGTERM,SIGINT,SIGUSR1 \
    -m nmt train "$@" &
step=$!

# torchrun exits with 1 whatever stopped the ranks, so the trap is what tells a time limit from a failure.
out_of_time=false
trap 'out_of_time=true; kill -USR1 "$step"' USR1
trap : TERM # on pre-emption Slurm signals the ranks and requeues by itself; stay until they have saved

while kill -0 "$step" 2>/dev/null; do wait "$step"; done # a trap cuts `wait` short
wait "$step"
status=$?

if $out_of_time && ((status != 0)); then
    exec scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"

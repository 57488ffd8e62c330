#!/usr/bin/env bash
# Checks nmt on this machine's GPU: the CUDA tests, a training run, and the training and decoding benchmarks.
#     scripts/gpu_check.sh FOLDER [CONFIG]
# Figures go to FOLDER as JSON, and summary.json has each stage's exit status (124: it ran out of time).
# The stages' limits add up to under 10 minutes; a first installation comes on top. A peer that cannot be installed
# is skipped. CONFIG names the corpus: the default is the synthetic sample, whose figures say little about real text.
# DEVICE=cpu is a quick rehearsal. NMT_PYTHON names an interpreter that already has nmt and pytest.
set -euo pipefail

if (($# < 1 || $# > 2)) || [[ $1 == -* ]]; then
    echo "usage: $0 FOLDER [CONFIG]" >&2
    exit 2
fi
mkdir -p "$1"
out=$(realpath "$1")
config=$(realpath -e "${2:-$(dirname "$0")/../configs/sample.yaml}")
cd "$(dirname "$0")/.."

device=${DEVICE:-cuda}
case $device in
cuda)
    budget=train.max_time=60s
    train=(--preset base --batch-tokens 25000 --warm-up 10 --steps 30 --repeats 2 --peers eole transformers:1)
    decode=(--lines 4096 --transformers-lines 1024 --latency-lines 20 --repeats 1 --beams 5)
    ;;
cpu)
    budget=train.max_steps=60
    train=(--preset tiny --batch-tokens 512 --warm-up 1 --steps 2 --repeats 1)
    decode=(--lines 32 --warm-up 8 --latency-lines 3 --repeats 1 --beams 5)
    ;;
*)
    echo "DEVICE is $device; use cuda or cpu" >&2
    exit 2
    ;;
esac

[[ -n ${NMT_PYTHON:-} || -x .venv/bin/pytest ]] || scripts/install.sh dev
export NMT_PYTHON=${NMT_PYTHON:-$PWD/.venv/bin/python}
if [[ $device == cuda ]] && ! "$NMT_PYTHON" -c 'import sys, torch; sys.exit(not torch.cuda.is_available())'; then
    echo "torch sees no GPU; check the driver and torch's build, or rehearse with DEVICE=cpu" >&2
    exit 2
fi
for peer in eole transformers; do
    # Without a network, pip is to give up soon.
    PIP_DEFAULT_TIMEOUT=15 scripts/bench/install_peer.sh $peer || echo "Could not install $peer; going on" >&2
done

run=$(mktemp -d)
trap 'rm -rf "$run"' EXIT
rm -f "$out"/{summary,evaluate,train,decode}.json "$out"/{metrics.jsonl,tests.xml} # no figure of an earlier check stays
stages='' failed=0

# stage NAME SECONDS COMMAND...: a failure is recorded, and the next stage still runs.
stage() {
    local status=0 started=$SECONDS
    echo "== $1" >&2
    timeout --kill-after 3 "${@:2}" || status=$?
    stages+="${stages:+, }\"$1\": {\"status\": $status, \"seconds\": $((SECONDS - started))}"
    echo "{\"device\": \"$device\", \"stages\": {$stages}}" >"$out/summary.json"
    ((status == 0)) || failed=1
}

valid=(--model "$run" --source "$run/data/valid.source" --reference "$run/data/valid.target" --device "$device")
stage tests 120 "$NMT_PYTHON" -m pytest --quiet -m cuda --junitxml "$out/tests.xml"
stage training 100 "$NMT_PYTHON" -m nmt train --config "$config" --set "run_dir=$run" --set "device=$device" \
    --set train.max_time= --set train.max_steps= --set train.max_epochs= --set $budget
[[ ! -f $run/metrics.jsonl ]] || cp "$run/metrics.jsonl" "$out"
stage evaluation 20 "$NMT_PYTHON" -m nmt evaluate "${valid[@]}" --json >"$out/evaluate.json"
stage train_benchmark 200 scripts/bench/run.sh train --config "$config" --device "$device" "${train[@]}" \
    --no-install --json "$out/train.json"
stage decode_benchmark 130 scripts/bench/run.sh decode "${valid[@]}" "${decode[@]}" --no-install --json "$out/decode.json"

cat "$out/summary.json"
exit $failed

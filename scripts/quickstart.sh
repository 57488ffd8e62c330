#!/usr/bin/env bash
# Installs nmt, trains a model on the synthetic sample, translates with it and scores it.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install.sh
.venv/bin/nmt train --config configs/sample.yaml

sentence="I know that the small dog must help a tired woman in the garden."
printf '\n%s\n' "$sentence"
.venv/bin/nmt translate --model runs/sample <<<"$sentence"
echo
.venv/bin/nmt evaluate --model runs/sample

cat <<'END'

The sample is synthetic, so this score shows only that everything works. For real text:
    source .venv/bin/activate
    scripts/get_data.sh multi30k
    nmt train --config configs/multi30k-en-de.yaml
END

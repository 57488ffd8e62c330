#!/usr/bin/env bash
# Back-translation (Sennrich et al., 2016): a model of the other direction gives monolingual target text a source side.
#   scripts/back_translate.sh en de TRAIN VALID MONOLINGUAL FOLDER [--set key=value]...
# TRAIN and VALID are stems, as in TRAIN.en. The settings go to both trainings, and the result is FOLDER/forward.
# Paths in the settings start at FOLDER.
set -euo pipefail
(($# >= 6)) || { sed -n '2,5s/^# //p' "$0" >&2 && exit 2; }
source=$1 target=$2 train=$3 valid=$4 monolingual=$5 folder=$6
shift 6

mkdir -p "$folder"
link() { [[ $folder/$2 -ef $1 ]] || ln -srT -- "$(realpath -e -- "$1")" "$folder/$2"; } # never over another file
link "$train.$source" train.source && link "$train.$target" train.target || exit 2
link "$valid.$source" valid.source && link "$valid.$target" valid.target || exit 2
link "$monolingual" extra.target || exit 2
cd "$folder"

nmt train --config /dev/stdin "$@" <<YAML
run_dir: backward
data:
  source_lang: $target
  target_lang: $source
  train: {source: train.target, target: train.source}
  valid: {source: valid.target, target: valid.source}
YAML
[[ -e extra.source ]] || nmt translate --model backward --input extra.target --output extra.source
nmt train --config /dev/stdin "$@" <<YAML
run_dir: forward
data:
  source_lang: $source
  target_lang: $target
  train: [{source: train.source, target: train.target, weight: 2}, {source: extra.source, target: extra.target}]
  valid: {source: valid.source, target: valid.target}
YAML
nmt evaluate --model forward --source valid.source --reference valid.target

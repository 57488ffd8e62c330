#!/usr/bin/env bash
# Sequence-level distillation (Kim and Rush, 2016): a small model learns a teacher's translations, which vary less.
#   scripts/distil.sh en de TRAIN VALID TEACHER FOLDER [--set key=value]...
# TRAIN and VALID are stems, as in TRAIN.en. The settings shape the student, and the result is FOLDER/student.
# Paths in the settings start at FOLDER.
set -euo pipefail
(($# >= 6)) || { sed -n '2,5s/^# //p' "$0" >&2 && exit 2; }
source=$1 target=$2 train=$3 valid=$4 teacher=$5 folder=$6
shift 6

mkdir -p "$folder"
link() { [[ $folder/$2 -ef $1 ]] || ln -srT -- "$(realpath -e -- "$1")" "$folder/$2"; } # never over another file
link "$train.$source" train.source && link "$teacher" teacher || exit 2
link "$valid.$source" valid.source && link "$valid.$target" valid.target || exit 2
cd "$folder"

[[ -e teacher.target ]] || nmt translate --model teacher --input train.source --output teacher.target
nmt train --config /dev/stdin "$@" <<YAML
run_dir: student
data:
  source_lang: $source
  target_lang: $target
  train: {source: train.source, target: teacher.target}
  valid: {source: valid.source, target: valid.target}
YAML
nmt evaluate --model student --source valid.source --reference valid.target

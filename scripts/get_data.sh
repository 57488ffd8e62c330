#!/usr/bin/env bash
# Downloads a corpus into data/NAME and checks it: scripts/get_data.sh multi30k|multi30k-tok|tatoeba|wmt14
# NMT_DATA_URL names a mirror that holds the files of downloads.txt side by side.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
PATH=$root/.venv/bin:$PATH

fail() {
    echo "get_data.sh: $2" >&2
    exit "$1"
}

matches() { # FILE ALGORITHM CHECKSUM
    [[ -f $1 && $("$2sum" <"$1") == "$3 "* ]]
}

download() { # ALGORITHM CHECKSUM ADDRESS
    local file=${3##*/} address=$3
    matches "$file" "$1" "$2" && return
    [[ -z ${NMT_DATA_URL:-} ]] || address=${NMT_DATA_URL%/}/$file
    echo "Downloading $address" >&2
    curl --fail --location --retry 3 --progress-bar --output "$file.part" "$address" ||
        fail 1 "cannot download $address; try again, or set NMT_DATA_URL to a mirror"
    if ! matches "$file.part" "$1" "$2"; then
        rm "$file.part"
        fail 1 "$address has the wrong $1 checksum; try again, or set NMT_DATA_URL to a mirror"
    fi
    mv "$file.part" "$file"
}

sacrebleu_set() { # TEST_SET NAME
    sacrebleu --test-set "$1" --language-pair en-de --echo src >"$2.en.part"
    sacrebleu --test-set "$1" --language-pair en-de --echo ref >"$2.de.part"
    mv "$2.en.part" "$2.en"
    mv "$2.de.part" "$2.de"
}

corpus=$*
case $corpus in
multi30k | multi30k-tok | tatoeba) ;;
wmt14) command -v sacrebleu >/dev/null || fail 2 "the WMT test sets come through sacrebleu: run scripts/install.sh first" ;;
*) fail 2 "name one corpus: multi30k, multi30k-tok, tatoeba or wmt14" ;;
esac

mkdir -p "$root/data/$corpus"
cd "$root/data/$corpus"
while read -r name algorithm checksum address; do
    [[ $name != "$corpus" ]] || download "$algorithm" "$checksum" "$address"
done <"$root/scripts/downloads.txt"

case $corpus in
tatoeba)
    python3 -m zipfile --extract fra-eng.zip .
    mv fra-eng/fra.txt en-fr.tsv
    ;;
wmt14)
    tar -xzf training-parallel-europarl-v7.tgz training/europarl-v7.de-en.{en,de}
    tar -xzf training-parallel-commoncrawl.tgz commoncrawl.de-en.{en,de}
    tar -xzf training-parallel-nc-v9.tgz training/news-commentary-v9.de-en.{en,de}
    sacrebleu_set wmt13 newstest2013
    sacrebleu_set wmt14/full newstest2014
    ;;
esac
cd "$root"
echo "data/$corpus is ready. Train on it with: nmt train --config" configs/"$corpus"-??-??.yaml >&2

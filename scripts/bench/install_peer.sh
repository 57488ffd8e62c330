#!/usr/bin/env bash
# Installs a peer into an environment of its own, unless it is there: install_peer.sh eole|transformers
# NMT_PYTHON names the interpreter that makes the environment (default: that of .venv).
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)

case ${1:-} in
eole)
    peer=(eole==0.6.4 torch-optimi)
    needs=(aiohttp configargparse 'ctranslate2<5' datasets fastapi fasttext-wheel huggingface_hub 'numpy>=2' pandas
        protobuf pyahocorasick pydantic 'pyonmttok>=1.38.1,<2' pyyaml rapidfuzz rich sacrebleu safetensors
        'sentencepiece<=0.2.2' six spacy subword-nmt tensorboard tokenizers uvicorn waitress)
    ;;
transformers)
    peer=('transformers==5.27.*')
    needs=('huggingface-hub>=2.4,<3' 'kernels>=0.19.1,<0.20' numpy packaging pyyaml regex safetensors sentencepiece
        'tokenizers>=0.23.1,<0.24' tqdm typer)
    ;;
*)
    echo "usage: $0 eole|transformers" >&2
    exit 2
    ;;
esac

environment=${NMT_BENCH_DIR:-$root/.bench}/$1
# The peer goes in last, so an environment that holds it is whole.
compgen -G "$environment/lib/python*/site-packages/$1-*.dist-info" >/dev/null && exit

"${NMT_PYTHON:-$root/.venv/bin/python}" -m venv "$environment"
install=("$environment/bin/python" -m pip install --quiet --disable-pip-version-check --retries 1)
"${install[@]}" torch==2.13.0 # first and alone, and the peer without its dependencies, or pip fetches another torch
"${install[@]}" "${needs[@]}"
"${install[@]}" --no-deps "${peer[@]}"

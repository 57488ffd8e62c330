#!/usr/bin/env bash
# Installs nmt without extras into a new environment outside the checkout, and uses it there:
#     scripts/check_install.sh wheel|git...
# `wheel` is built from the working tree, and `git` is the last commit. PYTHON names the interpreter (default: python3).
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

if [[ ! "$* " =~ ^((wheel|git)\ )+$ ]]; then
    echo "usage: $0 wheel|git..." >&2
    exit 2
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
"${PYTHON:-python3}" -m venv environment
unset PYTHONPATH
export PATH=$work/environment/bin:$PATH PIP_DISABLE_PIP_VERSION_CHECK=1
install=(pip install --quiet --no-compile) # compiling all of torch takes longer than the rest of this check
"${install[@]}" torch==2.13.0              # first and alone, or pip takes the newest that pyproject.toml allows

for way in "$@"; do
    echo "== Installing from $way" >&2
    cd "$(mktemp -d --tmpdir="$work")"
    if [[ $way == wheel ]]; then
        mkdir source # a copy, since what earlier builds left in the checkout could supply files that the wheel lacks
        cp -R "$root"/{pyproject.toml,README.md,nmt} source
        pip wheel --quiet --no-deps ./source
        "${install[@]}" ./nmt-*.whl
    else
        git clone --quiet "$root" source
        "${install[@]}" "git+file://$PWD/source"
    fi
    rm -rf source

    # Every module finds its libraries, but for those of import, export and the server, which need extras, and the
    # Triton kernel, whose library comes only with a torch for CUDA.
    python - <<'END'
import importlib.resources, pkgutil, sys
import nmt

assert nmt.__file__.startswith(sys.prefix), nmt.__file__
assert (importlib.resources.files(nmt) / "py.typed").is_file()
assert (importlib.resources.files(nmt) / "server/page.html").is_file()
for module in pkgutil.walk_packages(nmt.__path__, "nmt."):
    if not module.name.startswith(("nmt.interop.", "nmt.server.", "nmt.kernels.triton_cache")):
        importlib.import_module(module.name)
END

    cp "$root"/data/sample/{train,valid}.{en,de} .
    nmt --version
    nmt init --source train.en --target train.de
    nmt train --config en-de.yaml --set 'data.valid={source: valid.en, target: valid.de}' \
        --set 'data.test={source: valid.en, target: valid.de}' --set 'train={max_steps: 60, batch_tokens: 512}' \
        --set 'model={d_model: 64, encoder_layers: 1, decoder_layers: 1}'
    nmt translate --model runs/en-de --input valid.en --output output.de
    [[ $(grep --count . output.de) == $(wc --lines <valid.en) ]]
    nmt evaluate --model runs/en-de --source valid.en --reference valid.de | grep BLEU
    nmt report --model runs/en-de --output report.html
    grep --quiet BLEU report.html
    # A missing extra is refused, with the command that installs it.
    nmt export --model runs/en-de --to ctranslate2 --output export 2>refusal || (($? == 2))
    grep --fixed-strings "pip install 'ctranslate2" refusal
    nmt serve --model runs/en-de --port 0 2>refusal || (($? == 2))
    grep --fixed-strings "pip install 'fastapi" refusal
    pip uninstall --quiet --yes nmt
done
echo "nmt installs and works from: $*"

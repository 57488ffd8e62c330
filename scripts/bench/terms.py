"""How often a glossary's terms reach the translation, and what a large glossary costs.

    python scripts/bench/terms.py --model runs/en-de --glossary terms.tsv --source dev.en --reference dev.de

The glossary is a TSV file with a header, and with the source first. `use` removes all tags, and takes the lines that
hold a term as whole words and whose reference holds its target. It looks for that target letter for letter, so an
inflected form may count as a miss. `speed` fills the glossary up with random phrases from the words of the two files.
"""

import argparse
import logging
import re
import resource
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import nmt
from nmt.text.lines import read_lines
from nmt.text.metrics import Metrics


def use(args: argparse.Namespace, entries: list[list[str]]) -> Iterator[str]:
    """Compare translations with and without the glossary."""
    rows = []
    for pair in zip(read_lines(args.source), read_lines(args.reference), strict=True):
        source, reference = (re.sub("<[^<>]*>", "", text) for text in pair)
        targets = [b for a, b in entries if b in reference and re.search(rf"(?<!\w){re.escape(a)}(?!\w)", source)]
        if targets:
            rows.append((source, reference, targets, source != pair[0]))
    translator = nmt.Translator.load(args.model)
    for kind, chosen in {"all lines": rows, "lines that had no tags": [row for row in rows if not row[3]]}.items():
        sources, references, wanted, _ = zip(*chosen, strict=True)
        for name, glossary in {"Without": None, "With": args.glossary}.items():
            texts = translator.translate(sources, glossary=glossary)
            held = [target in text for text, targets in zip(texts, wanted, strict=True) for target in targets]
            scores = Metrics(translator.target_lang).report(texts, references)
            yield (
                f"{name} the glossary, {kind} ({len(texts)}): {sum(held)} of {len(held)} terms "
                f"({sum(held) / len(held):.1%}), BLEU {scores.bleu:.2f}, chrF {scores.chrf:.2f}"
            )


def cpu_seconds(*arguments: object) -> float:
    """Run `nmt translate`, and return the CPU time of the whole command."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-m", "nmt", "translate", *map(str, arguments)], check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def speed(args: argparse.Namespace, entries: list[list[str]]) -> Iterator[str]:
    """Compare the command's CPU time with a large glossary and with none."""
    random, large = Random(0), dict(entries)
    sides = [
        sorted({*re.findall(r"[^\W\d]{4,}", " ".join(read_lines(path)))}) for path in (args.source, args.reference)
    ]
    while len(large) < args.terms:
        source, target = (" ".join(random.sample(words, random.randint(2, 3))) for words in sides)
        large[source] = target
    with TemporaryDirectory() as folder:
        path = Path(folder, "terms.tsv")
        path.write_text("".join(f"{a}\t{b}\n" for a, b in [("source", "target"), *large.items()]), "utf-8")
        command = "--model", args.model, "--input", args.source
        plain, with_terms = cpu_seconds(*command), cpu_seconds(*command, "--glossary", path)
    yield f"Plain {plain:.1f} s; with {len(large):,} terms {with_terms:.1f} s: {plain / with_terms:.0%} of the speed"


PARTS = {"use": use, "speed": speed}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for option in ("--model", "--glossary", "--source", "--reference"):
        parser.add_argument(option, type=Path, required=True)
    parser.add_argument("--terms", type=int, default=100_000, help="for `speed`")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    args = parser.parse_args()
    logging.getLogger("nmt").setLevel(logging.ERROR)
    entries = [line.split("\t") for line in args.glossary.read_text("utf-8").splitlines()[1:]]
    for part in args.parts:
        for row in PARTS[part](args, entries):
            print(row, flush=True)

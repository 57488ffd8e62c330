"""How well `confidence` ranks translations: its Spearman correlation with each sentence's chrF.

python scripts/bench/confidence.py --model runs/en-de --source test.en --reference test.de
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sacrebleu import sentence_chrf

import nmt
from nmt.text.lines import read_lines


def ranks(values: Sequence[float]) -> np.ndarray:
    """Rank the values. Equal ones share the mean of their ranks."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for option in ("--model", "--source", "--reference"):
        parser.add_argument(option, type=Path, required=True)
    args = parser.parse_args()
    best = [ranked[0] for ranked in nmt.Translator.load(args.model).search(read_lines(args.source))]
    references = read_lines(args.reference)
    chrf = [sentence_chrf(each.text, [reference]).score for each, reference in zip(best, references, strict=True)]
    for name in ("confidence", "score"):
        correlation = np.corrcoef(ranks([getattr(each, name) for each in best]), ranks(chrf))[0, 1]
        print(f"Spearman correlation of {name} with chrF, over {len(best):,} lines: {correlation:.3f}")

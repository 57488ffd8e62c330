"""The alignment error rate (AER) of `nmt align`, against links that people have made.

    python scripts/bench/alignment.py --model runs/ja-en --source words.ja --target words.en --gold links.txt

The gold file has a line of `i-j` links for each pair, and all count as sure. AER is then 100 minus the F1 score.
"""

import argparse
from pathlib import Path

import nmt
from nmt.text.lines import read_lines

Links = set[tuple[int, ...]]


def report(found: list[Links], gold: list[Links]) -> str:
    """Give the error rate, the precision and the recall over all links."""
    right = sum(len(own & wanted) for own, wanted in zip(found, gold, strict=True))
    given, wanted = sum(map(len, found)), sum(map(len, gold))
    return f"AER {100 - 200 * right / (given + wanted):.1f}, precision {right / given:.1%}, recall {right / wanted:.1%}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for option in ("--model", "--source", "--target", "--gold"):
        parser.add_argument(option, type=Path, required=True)
    parser.add_argument("--first", type=int, default=100, help="the pairs on which settings were chosen")
    args = parser.parse_args()
    found = [
        set(pair["alignment"]) for window in nmt.align_file(args.model, args.source, args.target) for pair in window
    ]
    gold = [{tuple(map(int, link.split("-"))) for link in line.split()} for line in read_lines(args.gold)]
    for name, part in {"First": slice(args.first), "Other": slice(args.first, None), "All": slice(None)}.items():
        if gold[part]:
            print(f"{name} {len(gold[part])} pairs: {report(found[part], gold[part])}")

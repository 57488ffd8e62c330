"""A comparison as plain text."""

from nmt.text.bootstrap import LEVEL
from nmt.text.comparison import Comparison, System
from nmt.text.lines import normalise
from nmt.text.metrics import LABELS, score_line

LEGEND = f"± is the 95% confidence interval. * marks a significant difference from the first system (p < {LEVEL})."


def _table(rows: list[list[str]], text_columns: int) -> str:
    """The first columns hold text and are flush left. The others hold numbers."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{'<' if at < text_columns else '>'}{width}" for at, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, row, formats)).rstrip() for row in rows)


def _figure(system: System, metric: str) -> str:
    interval = system.confidence.get(metric)
    return f"{system.scores[metric]:6.2f}" + (f" ± {interval.ci:.2f}" if interval else "")


def _p_value(system: System, metric: str) -> str:
    test = system.paired.get(metric)
    return f"{test.p_value:.4f}{'*' if test.significant else ' '}" if test else ""


def _systems(systems: list[System]) -> str:
    metrics = systems[0].scores
    rows = [["System", *(cell for metric in metrics for cell in (LABELS[metric], "p "))]]
    for system in systems:
        rows.append([normalise(system.name), *(f(system, metric) for metric in metrics for f in (_figure, _p_value))])
    return _table(rows, text_columns=1)


def _lengths(systems: list[System]) -> str:
    rows = [["Words", "System", "Lines", *(LABELS[metric] for metric in systems[0].scores)]]
    for buckets in zip(*(system.by_length for system in systems), strict=True):
        for system, bucket in zip(systems, buckets, strict=True):
            words = f"{bucket.min_words}-{bucket.max_words}" if bucket.max_words else f"{bucket.min_words}+"
            scores = (f"{score:.2f}" for score in bucket.scores.values())
            rows.append([words, normalise(system.name), str(bucket.lines), *scores])
    if len(systems) == 1:
        return _table([[words, *numbers] for words, _, *numbers in rows], text_columns=1)
    return _table(rows, text_columns=2)


def format_comparison(comparison: Comparison) -> str:
    """A line for each metric if there is one system, and otherwise a table."""
    systems, signatures = comparison.systems, comparison.signatures
    width = max(len(LABELS[metric]) for metric in signatures)
    labels = {metric: LABELS[metric].ljust(width) for metric in signatures}
    if len(systems) == 1:
        parts = ["\n".join(score_line(labels[m], _figure(systems[0], m), signatures[m]) for m in signatures)]
    else:
        parts = [_systems(systems), "\n".join([LEGEND, *(f"{labels[m]}  {signatures[m]}" for m in signatures)])]
    if systems[0].by_length:
        parts.append(_lengths(systems))
    return "\n\n".join(parts)

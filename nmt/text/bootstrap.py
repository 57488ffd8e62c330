"""Confidence intervals and paired bootstrap tests (Koehn 2004), with sacreBLEU's resamples and its figures.

sacreBLEU gathers every resample's rows at once, which for chrF takes 72 kB a line. Here a resample is a weight for
each line, so that its totals are a matrix product.
"""

from dataclasses import dataclass

import numpy as np
from sacrebleu.significance import estimate_ci

from nmt.text.metrics import Metrics

RESAMPLES, SEED = 1000, 12345  # sacreBLEU's
LEVEL = 0.05
WEIGHTS_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Interval:
    mean: float  # of the resamples' scores
    ci: float  # half the width of the range that holds 95% of them

    @classmethod
    def of(cls, resampled: np.ndarray) -> "Interval":
        return cls(*map(float, estimate_ci(resampled)))


@dataclass(frozen=True)
class PairedTest:
    p_value: float
    significant: bool

    @classmethod
    def of(cls, difference: float, resampled: np.ndarray, baseline: np.ndarray) -> "PairedTest":
        """How often chance alone, which is the spread of the resamples' differences, exceeds the real difference."""
        gaps = np.abs(resampled - baseline)
        p_value = (int(np.sum(gaps - gaps.mean() > abs(difference))) + 1) / (len(gaps) + 1)
        # Without any spread, as between two copies of one system, that formula gives its least value and means nothing.
        return cls(p_value, significant=p_value < LEVEL and bool(np.ptp(gaps)))


def resample(metrics: Metrics, statistics: dict[str, np.ndarray]) -> dict[str, list[np.ndarray]]:
    """For each metric and system, its scores on test sets drawn with replacement. All see the same draws."""
    lines = statistics[metrics.names[0]].shape[1]
    random, step = np.random.default_rng(SEED), max(1, WEIGHTS_AT_ONCE // lines)
    totals: dict[str, list[np.ndarray]] = {name: [] for name in statistics}
    for done in range(0, RESAMPLES, step):
        draws = (random.integers(lines, size=lines) for _ in range(min(step, RESAMPLES - done)))
        weights = np.array([np.bincount(drawn, minlength=lines) for drawn in draws], float)  # (resample, segment)
        for name, counts in statistics.items():
            totals[name].append((weights @ counts).astype(np.float32))  # sacreBLEU's precision, for its very figures
    return {
        name: [np.array([metrics.score(name, row) for row in system]) for system in np.concatenate(parts, axis=1)]
        for name, parts in totals.items()
    }

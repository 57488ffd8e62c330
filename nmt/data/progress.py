"""Progress through a corpus: a bar on a terminal, and a plain line now and then in a log."""

import logging
import time
from collections.abc import Iterable

from tqdm import tqdm

log = logging.getLogger(__name__)

LOG_SECONDS = 30


def follow(work: Iterable[int], doing: str, unit: str, total: int | None = None) -> None:
    """Run `work` to its end. It yields how many units each of its steps has done."""
    done, logged = 0, time.monotonic()
    with tqdm(desc=doing, total=total, unit=f" {unit}", unit_scale=True, leave=False, disable=None) as bar:
        for units in work:
            bar.update(units)
            done += units
            if bar.disable and time.monotonic() - logged >= LOG_SECONDS:
                log.info("%s: %s%s %s", doing, f"{done:,}", f" of {total:,}" if total else "", unit)
                logged = time.monotonic()

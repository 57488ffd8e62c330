"""Detects which of the served languages a text is in, with py3langid."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TypedDict

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from nmt.text.languages import language_code, same_language

SAMPLE = 1000  # characters, from the start of a text
UNKNOWN_SHARE = 0.5


class Detection(TypedDict):
    """A language, and its probability in percent."""

    confidence: float
    language: str


class Detector:
    """Ranks the served languages for a text.

    A text in a language that py3langid lacks looks most like some other language, which is seldom a served one. So such
    a language gets a share of the probability of the likeliest language that is not served.
    """

    def __init__(self, codes: Sequence[str]) -> None:
        self.identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
        labels = self.identifier.labels
        self.labels = {
            code: [label for label in labels if same_language(label, code)]
            or [label for label in labels if language_code(label) == language_code(code)]
            for code in codes
        }
        self.served = {label for own in self.labels.values() for label in own}

    def __call__(self, texts: Iterable[str], among: Sequence[str]) -> list[Detection]:
        """Rank some of the served languages for these texts together, the likeliest first."""
        sample = " ".join(text[:SAMPLE] for text in islice(filter(None, texts), SAMPLE))[:SAMPLE]
        if not any(map(str.isalpha, sample)):
            return [{"confidence": 0.0, "language": among[0]}]
        found = dict(self.identifier.rank(sample))
        unknown = UNKNOWN_SHARE * next((found[label] for label in found if label not in self.served), 0)
        shares = {code: sum(found[label] for label in self.labels[code]) or unknown for code in among}
        total = sum(shares.values()) or 1
        ranked = sorted(among, key=lambda code: -shares[code])
        return [{"confidence": round(100 * shares[code] / total, 1), "language": code} for code in ranked]

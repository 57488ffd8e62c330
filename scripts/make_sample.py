"""Write data/sample: synthetic English-German pairs from a small grammar. The same files on every run.

A model cannot translate them word for word: German articles and adjectives agree in case and gender, and the verb
moves to the end after a modal verb or a conjunction.
"""

import argparse
import random
from pathlib import Path
from typing import NamedTuple

SIZES = {"train": 4000, "valid": 100, "test": 200}

NOMINATIVE, ACCUSATIVE, DATIVE = range(3)
MASCULINE, FEMININE, NEUTER = range(3)

NOUNS = [
    ("dog", "Hund", MASCULINE),
    ("man", "Mann", MASCULINE),
    ("teacher", "Lehrer", MASCULINE),
    ("bird", "Vogel", MASCULINE),
    ("king", "König", MASCULINE),
    ("woman", "Frau", FEMININE),
    ("cat", "Katze", FEMININE),
    ("mouse", "Maus", FEMININE),
    ("goat", "Ziege", FEMININE),
    ("dancer", "Tänzerin", FEMININE),
    ("child", "Kind", NEUTER),
    ("girl", "Mädchen", NEUTER),
    ("horse", "Pferd", NEUTER),
    ("sheep", "Schaf", NEUTER),
]
ADJECTIVES = [("small", "klein"), ("big", "groß"), ("young", "jung"), ("tired", "müd"), ("happy", "fröhlich")]

# Each table has a row per case and a column per gender.
DEFINITE = [["der", "die", "das"], ["den", "die", "das"], ["dem", "der", "dem"]]
INDEFINITE = [["ein", "eine", "ein"], ["einen", "eine", "ein"], ["einem", "einer", "einem"]]
ENDING_AFTER_DEFINITE = [["e", "e", "e"], ["en", "e", "e"], ["en", "en", "en"]]
ENDING_AFTER_INDEFINITE = [["er", "e", "es"], ["en", "e", "es"], ["en", "en", "en"]]

# English infinitive and third person, the same in German, and the case of the object if there is one.
VERBS = [
    ("see", "sees", "sehen", "sieht", ACCUSATIVE),
    ("find", "finds", "finden", "findet", ACCUSATIVE),
    ("hear", "hears", "hören", "hört", ACCUSATIVE),
    ("paint", "paints", "malen", "malt", ACCUSATIVE),
    ("help", "helps", "helfen", "hilft", DATIVE),
    ("follow", "follows", "folgen", "folgt", DATIVE),
    ("sleep", "sleeps", "schlafen", "schläft", None),
    ("play", "plays", "spielen", "spielt", None),
    ("sing", "sings", "singen", "singt", None),
]
MODALS = [("can", "kann"), ("must", "muss"), ("wants to", "will")]
PLACES = [("in the garden", "im Garten"), ("in the snow", "im Schnee"), ("on the street", "auf der Straße")]
OPENINGS = [
    ("I know that", "Ich weiß, dass"),
    ("We laugh because", "Wir lachen, weil"),
    ("She asks if", "Sie fragt, ob"),
]

# Every noun has one adjective that describes it in the test set only.
UNSEEN = [f"{ADJECTIVES[index % len(ADJECTIVES)][0]} {noun[0]}" for index, noun in enumerate(NOUNS)]


class Phrase(NamedTuple):
    english: str = ""
    german: str = ""


def join(*words: str) -> str:
    return " ".join(word for word in words if word)


def maybe(rng: random.Random, chance: float, choices: list[tuple[str, str]]) -> Phrase:
    return Phrase(*rng.choice(choices)) if rng.random() < chance else Phrase()


def noun_phrase(rng: random.Random, case: int) -> Phrase:
    english, german, gender = rng.choice(NOUNS)
    article, articles, endings = rng.choice(
        [("the", DEFINITE, ENDING_AFTER_DEFINITE), ("a", INDEFINITE, ENDING_AFTER_INDEFINITE)]
    )
    adjective = maybe(rng, 0.5, ADJECTIVES)
    declined = adjective.german and adjective.german + endings[case][gender]
    return Phrase(join(article, adjective.english, english), join(articles[case][gender], declined, german))


def sentence(rng: random.Random) -> Phrase:
    english_infinitive, english_finite, infinitive, finite, case = rng.choice(VERBS)
    subject = noun_phrase(rng, NOMINATIVE)
    object_ = Phrase() if case is None else noun_phrase(rng, case)
    opening, modal, place = maybe(rng, 0.35, OPENINGS), maybe(rng, 0.3, MODALS), maybe(rng, 0.35, PLACES)

    verb = join(modal.english, english_infinitive) if modal.english else english_finite
    english = join(opening.english, subject.english, verb, object_.english, place.english)

    finite, infinitive = (modal.german, infinitive) if modal.german else (finite, "")
    rest = join(object_.german, place.german, infinitive)
    german = join(opening.german, subject.german, *((rest, finite) if opening.german else (finite, rest)))
    return Phrase(*(f"{text[0].upper()}{text[1:]}." for text in (english, german)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parents[1] / "data" / "sample")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    rng = random.Random(1)
    used: set[Phrase] = set()
    for split, size in SIZES.items():
        pairs: list[Phrase] = []
        while len(pairs) < size:
            pair = sentence(rng)
            if pair not in used and any(words in pair.english for words in UNSEEN) == (split == "test"):
                used.add(pair)
                pairs.append(pair)
        for lang, lines in zip(("en", "de"), zip(*pairs, strict=True), strict=True):
            (folder / f"{split}.{lang}").write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()

"""Truecasing: a model has hardly seen words in CAPITALS or in Title Case, but knows them well in their usual case."""

import re
from dataclasses import replace

from nmt.text.languages import language_code
from nmt.tokenizer.base import Tokenizer
from nmt.translation.segment import Edit, Kind, Segment, Span

# A word, after its opening punctuation. It is not part of a code or a file name.
WORD = re.compile(r"(?<![^\s(\[\"'“‘«„¿¡])(?:[^\W\d_]|['’-](?=\w))+(?=[^\w\s]*(?!\S))")
FAR_RARER = 4  # times the rank in the vocabulary
LEAST_SAVING = 0.25  # of the pieces. Unknown names and acronyms are no shorter in another case, and stay as they are
DOTTED_I = {"tr", "az"}  # where I and i are not the same letter


def upper(text: str, lang: str) -> str:
    """Write a text in capitals, by the rules of its language."""
    return (text.replace("i", "İ") if language_code(lang) in DOTTED_I else text).upper()


def lower(text: str, lang: str) -> str:
    """Write a text in lower case, by the rules of its language."""
    return (text.replace("I", "ı") if language_code(lang) in DOTTED_I else text).replace("İ", "i").lower()


def rarity(ids: list[int]) -> tuple[int, int]:
    """Return a key that sorts the spellings of a word by their pieces, the most familiar first."""
    return len(ids), sum(ids)  # a vocabulary lists the commonest pieces first


def _is_capitals(word: str) -> bool:
    return word.replace("ß", "").isupper()


def _is_shouted(text: str, words: list[re.Match[str]]) -> bool:
    """Tell whether a text is in capitals, apart from words like "km" or "iPhone". One acronym in Japanese is not."""
    small = [word[0] for word in words if not _is_capitals(word[0])]
    mostly = 3 * sum(map(str.isupper, text)) >= 2 * sum(map(str.isalpha, text)) > 0
    return mostly and all(len(word) <= 4 or not word[1:].islower() for word in small)


def _is_headline(text: str) -> bool:
    """Tell whether a text is in Title Case. A list of names or an address has commas between its few words."""
    words = text.split()
    if 4 * sum(map(str.islower, words)) > len(words):
        return False
    plain = [word for word in words if word[0].islower()]
    longest = max(len(clause.split()) for clause in re.split("[,;]", text))
    return longest >= 4 and 4 * len(plain) <= len(words) and all(len(word) <= 4 for word in plain)


class Truecaser:
    """Rewrites words in the case that the training text had most often."""

    def __init__(self, lang: str, tokenizer: Tokenizer) -> None:
        self.lang, self.tokenizer = lang, tokenizer
        self.capital_nouns = language_code(lang) in {"de", "lb"}

    def _rarity(self, word: str) -> tuple[int, int]:
        return rarity(self.tokenizer.split(word))

    def _usual(self, word: re.Match[str]) -> str:
        """Choose a word's form. A sentence starts with a capital, unless the model knows the word only without one."""
        text, start = word.string, word.start()
        title, small = word[0][0] + lower(word[0][1:], self.lang), lower(word[0], self.lang)
        if not start or text[max(0, start - 2)] in ".!?":
            # A far rarer piece with a capital is often a word of the other language, as the German "Red" is.
            is_foreign = word[0] != title and self._rarity(title)[1] > FAR_RARER * self._rarity(small)[1]
            return min([small, title, word[0]] if is_foreign else [title, small, word[0]], key=self.tokenizer.count)
        # The other language may have the same word with a capital, so being commoner counts only where nouns have one.
        return min([small, title, word[0]], key=self._rarity if self.capital_nouns else self.tokenizer.count)

    def _edits(self, words: list[re.Match[str]], saving: float = LEAST_SAVING) -> list[Edit]:
        """Recase these words, if that makes them clearly more familiar."""
        usual = list(map(self._usual, words))
        before, after = sum(self.tokenizer.count(word[0]) for word in words), sum(map(self.tokenizer.count, usual))
        enough = after <= (1 - saving) * before if len(words) > 1 else after == 1 and before > 2
        return [Edit(*word.span(), form) for word, form in zip(words, usual, strict=True)] if enough else []

    def _emphasis(self, words: list[re.Match[str]]) -> list[Edit]:
        """Recase runs of common words in capitals, within an ordinary sentence."""
        runs: list[list[re.Match[str]]] = []
        for word in words:
            if _is_capitals(word[0]) and len(word[0]) > 1 and self.tokenizer.count(lower(word[0], self.lang)) == 1:
                if not runs or runs[-1][-1].end() + 1 != word.start():
                    runs.append([])
                runs[-1].append(word)
        recased = [self._edits(run) for run in runs if len(run) > 1 or len(run[0][0]) > 4]
        return [
            Edit(run[0].start, run[-1].end, Span(Kind.CAPITALS, "", " ".join(str(e.new) for e in run)))
            for run in recased
            if run
        ]

    def __call__(self, segment: Segment) -> Segment:
        """Recase a sentence that is in capitals or in Title Case, and note what its translation owes to that."""
        text = segment.text
        if text[1:] == text[1:].lower():
            return segment
        has_capitals = max(map(len, filter(str.isupper, text.replace("ß", "").split())), default=0) > 1
        if not (has_capitals or _is_headline(text)):
            return segment
        words = list(WORD.finditer(text))
        if _is_shouted(text, words):
            edits = self._edits([word for word in words if _is_capitals(word[0])])
            kept = tuple(word for word in re.findall(r"[^\W\d_]+", text) if not _is_capitals(word))
            return replace(segment.edit(edits), capitals=kept) if edits else segment
        if _is_headline(text):  # an acronym stays, and so does the name after a title such as "Dr."
            plain = [
                word for word in words if word[0][1:] == word[0][1:].lower() and text[word.start() - 2 :][:2] != ". "
            ]
            # Names save few pieces. So may a sentence, but its short words, such as "Is" and "The", give it away.
            short = [word for word in plain[1:] if len(word[0]) <= 3 and self._usual(word) != word[0]]
            return segment.edit(self._edits(plain, 0 if len(short) > 1 else LEAST_SAVING))
        return segment.edit(self._emphasis(words))

"""The steps before the model: from a line to the segments that the model reads best."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, lru_cache, partial

from nmt.model_dir import ModelInfo
from nmt.search.options import Options
from nmt.text.direction import Direction
from nmt.text.languages import separates_words
from nmt.text.lines import indentation, normalise
from nmt.text.sentences import Certainty, count_sentences
from nmt.token_ids import EOS
from nmt.tokenizer.base import MAX_PIECE_CHARS, Tokenizer
from nmt.translation.casing import Truecaser
from nmt.translation.characters import Characters
from nmt.translation.glossary import Terms
from nmt.translation.protection import protect
from nmt.translation.segment import HIDDEN, Plan, Segment
from nmt.translation.shown_tags import knows_tags, show_tags
from nmt.translation.splitting import LETTER, Splitter, list_mark_end
from nmt.translation.substitutes import MAX_SUBSTITUTES, assign_substitutes
from nmt.translation.terms import protected_target, whole_term

MAX_RAW_PIECES = 500  # even raw text is cut beyond this, or beyond the model's own limit if that is larger
PREFIX = re.compile(r"[^\w\t]*\t[ \t]*|\S{1,6}\t[ \t]*")  # a list mark that a tab follows
LABEL = re.compile(rf"{HIDDEN}(?: ?:| [-–—]) ")  # a protected word before the sentence, as in `{name}: Hello`


def _plain_line(alphabet: list[str]) -> re.Pattern[str]:
    """Make the pattern of one sentence that holds only these characters, in which no markup or list mark can hide."""

    def among(test: Callable[[str], bool]) -> str:
        return f"[{re.escape(''.join(filter(test, alphabet))) or 'a'}]"

    letter, stop = among(str.isalpha), among(".!?。".__contains__)
    words = among(lambda char: char.isalpha() or char.isdecimal() or char in " ,;、，・") + "*+"
    pairs = [pair for pair in ("()", "（）", "「」", "『』") if set(pair) <= set(alphabet)]
    asides = [re.escape(pair[0]) + words + re.escape(pair[1]) for pair in pairs]
    joiner = among("'-".__contains__)
    return re.compile(rf"\d*+{letter}{words}(?:(?:{'|'.join([*asides, joiner + letter])}){words})*+{stop}?")


def each_segment(plan: Iterable[str | Segment], step: Callable[[Segment], Iterable[str | Segment]]) -> Plan:
    """Apply a step to each segment of a plan. A segment without letters has nothing to translate, and is copied."""
    result: Plan = []
    for part in plan:
        if isinstance(part, str):
            result.append(part)
        else:
            result += step(part) if LETTER.search(part.text) else [part.copied()]
    return result


def _with_terms(segment: Segment, terms: Terms) -> Segment:
    """Note the terms that a segment holds."""
    found = terms.find(segment.text)
    return replace(segment, terms=tuple(found)) if found else segment


class Planner:
    """Plans how each line goes through one model, in the direction of `info`."""

    def __init__(self, info: ModelInfo, tokenizer: Tokenizer) -> None:
        self.lang, self.limits, self.tokenizer = info.source_lang, info.limits, tokenizer
        self.direction, self.spaced = Direction(info.source_lang, info.target_lang), separates_words(self.lang)
        self.marks = cache(partial(tokenizer.marks, self.direction))
        self.characters = Characters(tokenizer)
        self.splitter = Splitter(info.source_lang, info.target_lang)
        self.truecase = Truecaser(self.lang, tokenizer)
        self.knows_tags = knows_tags(tokenizer)
        self.plain_line = _plain_line([char for char in self.characters.known if not self.characters.plain_form(char)])
        self._split = lru_cache(maxsize=16)(tokenizer.split)  # several steps ask whether the same text fits

    def plan(self, line: str, options: Options, tag: str | None = None, terms: Terms | None = None) -> Plan:
        """Turn a line, as the user gave it, into segments and final text."""
        text = normalise(line)
        segment = Segment(text, tag, direction=self.direction)
        if not text:
            return []
        if options.raw:
            return self._encoded(self.splitter.to_fit(segment, self._fits_raw))
        plain = not (options.protect or line[0].isspace() or "  " in text) and self.plain_line.fullmatch(text)
        if plain and self.truecase(segment) is segment:  # most lines need none of the steps
            segment.ids = [*self.marks(tag).source, *self.tokenizer.split(text), EOS]
            if len(segment.ids) <= self.limits.max_pieces:
                return whole_term(_with_terms(segment, terms)) if terms else [segment]
        return self._all_steps(line, segment, options, terms)

    def _all_steps(self, line: str, segment: Segment, options: Options, terms: Terms | None = None) -> Plan:
        """Plan a line that is not plain: protect, clean, split, recase and encode it."""
        text, indent = segment.text, indentation(line)
        if not LETTER.search(text):
            return [line.rstrip() if line.replace("\t", "").isprintable() else indent + text]
        unreadable = self.characters.unreadable(text)
        unread_terms = [
            protected_target(term, self.direction.target)
            for term in (terms.find(text) if terms and unreadable else ())
            if not unreadable.isdisjoint(term.text)
        ]
        segment = protect(segment, options.protect, unreadable, self.spaced, unread_terms)
        if not LETTER.search(segment.text):
            return [indent + (segment.copied() if unread_terms else text)]
        plan = self.splitter.at_blocks(self.characters.clean_spaces(segment))
        plan = each_segment(plan, self._without_list_mark)
        if terms:  # before recasing, which would change what they match
            plan = each_segment(plan, lambda part: [_with_terms(part, terms)])
        for step in (self._sentences, whole_term, self.finish):
            plan = each_segment(plan, step)
        if self.knows_tags and "<" in text:
            plan = self._encoded(part if isinstance(part, str) else show_tags(part) for part in plan)
        tabbed = PREFIX.match(line, len(indent))
        if tabbed and isinstance(plan[0], str) and normalise(tabbed[0]) == plan[0].strip():
            plan[0] = tabbed[0]
        return [indent, *plan] if indent else plan

    def _without_list_mark(self, segment: Segment) -> Plan:
        """Keep a bullet, a number or a label at the start out of the model's sight, and also a space at either end."""
        start, end = list_mark_end(segment.text, self.lang), len(segment.text.rstrip())
        if (label := LABEL.match(segment.text, start)) and LETTER.search(segment.text, label.end()):
            start = label.end()
        if (start, end) == (0, len(segment.text)):
            return [segment]
        before, text, after = segment.cut([start, end])
        return [before.copied(), text, after.copied()]

    def _sentences(self, segment: Segment) -> Plan:
        """Split into sentences, unless the model has learnt to translate so many at once and they need no recasing."""
        whole = self._fits(segment) and not re.search(r"[A-Z]{2,} [A-Z]{2,}", segment.text)
        return self.splitter.at_sentences(segment, self.limits.max_sentences if whole else 1)

    def finish(self, segment: Segment) -> Plan:
        """Take the last steps for a sentence, or for a part of a segment that is tried again."""
        segment = self.characters.fold(self.splitter.lift_brackets(segment))
        if segment.capitals is None:
            segment = self.truecase(segment)
        return each_segment(self.splitter.to_fit(segment, self._fits), lambda part: [self.encode(part)])

    def encode(self, segment: Segment, numbers_only: bool = False) -> Segment:
        """Give a segment its substitutes, and split it into tokens."""
        sentences = count_sentences(segment.text, self.splitter.code, Certainty.DOUBTFUL)
        segment = assign_substitutes(segment, numbers_only)
        return replace(segment, sentences=sentences, ids=self._ids(segment))

    def _ids(self, segment: Segment) -> list[int]:
        return [*self.marks(segment.tag).source, *self._split(segment.text), EOS]

    def _encoded(self, plan: Iterable[str | Segment]) -> Plan:
        """Give each segment of a plan its token ids."""
        for part in (plan := list(plan)):
            if isinstance(part, Segment):
                part.ids = self._ids(part)
        return plan

    def _fits(self, segment: Segment) -> bool:
        """Tell whether the model has learnt to read a segment of this size."""
        return segment.text.count(HIDDEN) <= MAX_SUBSTITUTES and self._is_within(segment.text, self.limits.max_pieces)

    def _fits_raw(self, segment: Segment) -> bool:
        return self._is_within(segment.text, max(self.limits.max_pieces, MAX_RAW_PIECES))

    def _is_within(self, text: str, pieces: int) -> bool:
        return len(text) <= MAX_PIECE_CHARS * pieces and len(self._split(text.replace(HIDDEN, "0"))) <= pieces

"""Translates SRT and WebVTT. Only the text of cues is replaced, so their numbers, times and styles stay.

Reading and writing a file with pysubs2 loses data: the numbers and ids of cues, their positions, `{\\an8}`, bold and
coloured text, and WebVTT's voices and styles. It also turns a note into the text of a cue.
"""

import html
import re
from abc import abstractmethod

from nmt.documents.codes import Code, Kind, Part, split_codes, text_of, written
from nmt.documents.cues import Cue, distribute, find_sentences, joined, make_rows
from nmt.documents.document import TextDocument, language_tag
from nmt.text.direction import Direction

TIME = r"(?:\d{1,4}:)?\d\d?:\d\d?[.,]\d{1,3}"
TIMING = re.compile(rf"\s*({TIME})\s*-->\s*({TIME})(?:\s.*)?")
ANY_TIME = r"\d++[:.,][\d:.,]*+"
BROKEN_TIMING = re.compile(rf"\s*(?:{ANY_TIME}\s*(?:-->|[-–—]+ ?>\s*{ANY_TIME})|{TIME}\s*-+\s*(?:{TIME}|$))")
CUT_TIMING = re.compile(rf"\n\n(?:\d+\n)?{ANY_TIME}\s*\Z")
NO_TIMES = "these are not a cue's times, such as 00:01:02.500 --> 00:01:04.000"
# A tag, a time within a cue, or a code such as {\an8}.
CODE = re.compile(r"(<rt>[^<>]*</rt>|</?[A-Za-z][^<>]*>|<[\d:.]+>|\{\\[^{}]*\}|\\[Nh])")
DASH = re.compile(r"((?:<[^<>]*>|\{[^{}]*\})*+)([-–—](?!\d) *)")  # of a new speaker
FRACTION = re.compile(r"(?<=\d:\d\d:\d\d)(?=[.,]\d)")  # the place before a time's milliseconds
TAG_NAME = re.compile(r"<(/?)([A-Za-z]+)")


def _seconds(time: str) -> float:
    return sum(float(part) * 60**power for power, part in enumerate(reversed(time.replace(",", ".").split(":"))))


def _code(source: str) -> Code:
    if (tag := TAG_NAME.match(source)) and tag[2] != "rt":
        return Code(Kind.CLOSE if tag[1] else Kind.OPEN, source, tag[2].lower())
    return Code(Kind.MARK, source)


class Subtitles(TextDocument):
    """What the two formats share."""

    @abstractmethod
    def _text_end(self, start: int, next_timing: int) -> int:
        """Return the number of the line after a cue's text, which begins at `start`."""

    @abstractmethod
    def _unescape(self, text: str) -> str:
        """Return the text that a cue shows."""

    @abstractmethod
    def _escape(self, text: str) -> str:
        """Write text so that it cannot be read as a tag or as a cue's times."""

    def _parse(self, text: str) -> None:
        self.source = text.split("\n")
        timings = {at: found for at, line in enumerate(self.source) if (found := TIMING.fullmatch(line))}
        for at, line in enumerate(self.source):
            if at not in timings and BROKEN_TIMING.match(line):
                raise self.damaged(at + 1, NO_TIMES)
        if CUT_TIMING.search(text):
            raise self.damaged(text.rstrip().count("\n") + 1, NO_TIMES)
        self.cues: dict[tuple[int, int], Cue] = {}  # by the range of their text's lines
        for (at, found), following in zip(timings.items(), [*list(timings)[1:], len(self.source)], strict=False):
            end = self._text_end(at + 1, following)
            rows = make_rows([self._parts(line) for line in self.source[at + 1 : end]])
            self.cues[at + 1, end] = Cue(_seconds(found[1]), _seconds(found[2]), rows)
        self.sentences = [(each, self.add(joined(each))) for each in find_sentences(list(self.cues.values()))]

    def _parts(self, line: str) -> list[Part]:
        line, parts = line.strip(), []
        if dash := DASH.match(line):
            line, parts = line[dash.end() :], [*split_codes(dash[1], CODE, _code), Code(Kind.MARK, dash[2], "dash")]
        parts += split_codes(line, CODE, _code)
        return [self._unescape(part) if isinstance(part, str) else part for part in parts]

    def _write_cue(self, cue: Cue) -> list[str]:
        """Write the rows of a cue. One that got no text must not become a blank line, which would end the cue."""
        lines, tags = [], ""
        for row in cue.rows:
            line = written([*row.before, *row.translation, *row.after], self._escape)
            if text_of(row.text).strip() and not text_of(row.translation).strip():
                tags += line
            else:
                lines.append(tags + line)
                tags = ""
        return [*lines[:-1], "".join(lines[-1:]) + tags] if tags else lines

    def _render(self, direction: Direction) -> str:
        for sentence, passage in self.sentences:
            distribute(sentence, self.translated(passage))
        lines, done = [], 0
        for (start, end), cue in self.cues.items():
            lines += self.source[done:start] + self._write_cue(cue)
            done = end
        return "\n".join(lines + self.source[done:])


class Srt(Subtitles):
    """A SubRip file."""

    def _parse(self, text: str) -> None:
        super()._parse(text)
        if not self.cues:
            raise self.damaged(1, "not an SRT file, since it has no cue")

    def _text_end(self, start: int, next_timing: int) -> int:
        # Real files have blank lines within a cue, and none between two.
        end = next_timing - (next_timing < len(self.source) and self.source[next_timing - 1].strip().isdecimal())
        while end > start and not self.source[end - 1].strip():
            end -= 1
        return max(start, end)

    def _unescape(self, text: str) -> str:
        return text

    def _escape(self, text: str) -> str:
        # SRT has no escapes, so a similar character, or an invisible one, has to do.
        text = re.sub(r"<(?= */? *[A-Za-z][^<>]*>|/?[A-Za-z])", "‹", text).replace("-->", "→")
        return text.replace("{\\", "{\u2060\\")

    def _write_cue(self, cue: Cue) -> list[str]:
        # Some readers take any line with two times for the start of a cue.
        lines = super()._write_cue(cue)
        return [FRACTION.sub("\u2060", line) if len(FRACTION.findall(line)) > 1 else line for line in lines]


class WebVtt(Subtitles):
    """A WebVTT file."""

    def _parse(self, text: str) -> None:
        if not re.match(r"WEBVTT(?:\s|$)", text):
            raise self.damaged(1, "not a WebVTT file, since it does not start with WEBVTT")
        super()._parse(text)

    def _text_end(self, start: int, next_timing: int) -> int:
        return next((at for at in range(start, next_timing) if not self.source[at]), next_timing)

    def _unescape(self, text: str) -> str:
        return html.unescape(text)

    def _escape(self, text: str) -> str:
        return html.escape(text, quote=False).translate({0xA0: "&nbsp;", 0x0A: " "}).replace("{\\", "{&#92;")

    def _write_cue(self, cue: Cue) -> list[str]:
        return [line or " " for line in super()._write_cue(cue)]  # captions that scroll have a line with only a space

    def _render(self, direction: Direction) -> str:
        header, blank, cues = super()._render(direction).partition("\n\n")
        return (
            re.sub(r"(?m)^(Language: *).*", lambda found: found[1] + language_tag(direction.target), header)
            + blank
            + cues
        )

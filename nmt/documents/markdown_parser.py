"""Sets up markdown-it for CommonMark with tables, footnotes and admonitions. Each inline token keeps its source."""

import re
from collections.abc import Callable
from typing import Any

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.footnote import footnote_plugin

from nmt.documents.formulas import FORMULA

Rule = Callable[[StateInline, bool], bool]

# The syntax of common extensions. Each group has the name of the kind of code that it becomes.
EXTENSION = re.compile(
    # alerts, tasks, containers and definitions, at the start of a line
    r"(?<![^\n])(?P<BREAK>\[![A-Za-z]{1,20}\]|\[[ xX]\](?= )|\[TOC\]|:::.*|:(?= ))"
    # references to footnotes, attributes, and a template's statements
    r"|(?P<MARK>\[\^[^\]\s]{1,80}\]|\{[#:.][^{}\n]{0,200}\}|\{%[^{}]{0,500}%\})"
    # formulas between single dollars, a template's values, and wiki links
    r"|(?P<WORD>\$[^\s$][^$\n`]{0,200}(?<!\s)\$(?!\w)"
    r"|\{\{[^{}]{0,500}\}\}|\[\[[^\[\]]{1,200}\]\](?![(\[]))"
)
# Markdown also escapes plain brackets, as in `\[optional\]` or `\(see below\)`. These hold words and no sign of maths.
BRACKETED_WORDS = re.compile(r"(?s)(?=..[^\\^_=+<>{|]*+\\.\Z)\\(?:\[(?!\s).*?[^\W\d]{3}|\(.*?[^\W\d]{2}\s+[^\W\d]{2})")


def _formula(text: str, start: int, end: int) -> re.Match[str] | None:
    r"""Match a formula. Its marks may be escaped, as in `\\(x\\)`."""
    found = FORMULA.match(text, start + text.startswith(("\\\\(", "\\\\["), start), end)
    return None if found and BRACKETED_WORDS.match(found[0]) else found


def _formula_block(state: StateBlock, first: int, limit: int, silent: bool) -> bool:
    """Pass over a formula on lines of its own, which may look like lists or headings."""
    found = _formula(state.src, state.bMarks[first] + state.tShift[first], state.eMarks[limit - 1])
    if not found or not (last := first + found[0].count("\n")) > first:
        return False
    if state.src[found.end() : state.eMarks[last]].strip():
        return False
    if silent:  # within a paragraph, `$$` may be the end of a formula, and the next one may be far away
        return not any(map(state.isEmpty, range(first, last)))
    state.line = last + 1
    return True


def _extension(state: StateInline, silent: bool) -> bool:
    place = state.src, state.pos, state.posMax
    if silent or not (found := _formula(*place) or EXTENSION.match(*place)):
        return False
    token = state.push("extension", "", 0)
    token.info, token.meta["source"], state.pos = (
        found.lastgroup or "WORD",
        state.src[state.pos : found.end()],
        found.end(),
    )
    return True


def _keeping_source(rule: Rule) -> Rule:
    """Make a rule note its source in the last token that it adds, and for a link or a picture where its label ends."""

    def run(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        matches = rule(state, silent)
        if matches and len(state.tokens) > count:
            meta = state.tokens[-1].meta
            meta["source"] = state.src[start : state.pos]
            if rule in {rules_inline.link, rules_inline.image}:
                meta["label_end"] = state.md.helpers.parseLinkLabel(state, state.src.index("[", start)) - start
        return matches

    return run


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Take every link for one. Nothing is rendered here."""
        return True


PARSER = _Parser("js-default", {"html": True}).use(admon_plugin).use(footnote_plugin, inline=False, move_to_end=False)
PARSER.inline.ruler.disable("footnote_ref")  # EXTENSION has these
PARSER.core.ruler.enableOnly(["normalize", "block"])  # inline text is parsed one block at a time, to save memory
PARSER.block.ruler.after("fence", "formula", _formula_block, {"alt": ["paragraph"]})
PARSER.inline.ruler.before("escape", "extension", _extension)
PARSER.inline.ruler.at("backticks", _keeping_source(rules_inline.backtick))
for name in ("escape", "autolink", "link", "image"):
    PARSER.inline.ruler.at(name, _keeping_source(getattr(rules_inline, name)))


def parse_inline(text: str, env: dict[str, Any]) -> list[Token]:
    """Parse the text of a paragraph, a heading or a cell. `env` holds the document's link definitions."""
    return PARSER.inline.parse(text, PARSER, env, [])

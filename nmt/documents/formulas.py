"""Finds formulas in TeX, by the marks that MathJax and KaTeX look for."""

import re

ENVIRONMENTS = r"(?:equation|align|alignat|eqnarray|flalign|gather|multline|displaymath)\*?"
MARKS = [
    (r"\\\(", r"\\\)"),
    (r"\\\[", r"\\\]"),
    (r"\$\$(?!\$)", r"\$\$"),
    (rf"\\begin\{{{ENVIRONMENTS}\}}", rf"\\end\{{{ENVIRONMENTS}\}}"),
]


def formula_pattern(character: str) -> str:
    r"""Return a pattern for a formula of these characters. `\\[2pt]` within one does not start another."""
    return "|".join(rf"{start}(?:\\\\(?![)\]])|(?!{start}|{end}){character})++{end}" for start, end in MARKS)


FORMULA = re.compile(formula_pattern(r"[\s\S]"))

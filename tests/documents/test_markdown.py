import pytest
from markdown_it import MarkdownIt

from tests.documents.translators import shout, translate


@pytest.mark.parametrize(
    "expected",  # what is translated is in capitals
    [
        "---\ntitle: dog\n---\nDOG\n",
        "+++\ntitle = 'dog'\n+++\n\n## DOG ## \n\nCAT\n===",
        "A `dog`\n\n```py\ndog\n```\n\n    dog\n\n<pre>\n  dog\n</pre>\n\n[dog]: dog.html\n",
        '[A DOG](dog.html "A CAT") AND ![A *DOG*](<a dog.png>) AT <http://dog.org>',
        "1) DOG\n\n   > * A **DOG**\n   >   RUNS  \n   >   CAT\nLAZY\n",
        "| DOG | `a \\| b` CAT |\n|:--|--:|\n| | DOG \\| CAT |",
        '<div translate="no">\n\ndog\n\n</div>\n\n<p align="center">\n  A <b>DOG</b>\n</p>',
        "A <kbd>dog</kbd> AND <var>cat\n\nDOG",
        "# DOG {#dog}\n\n- [x] A $dog_1$ RUNS[^dog] {{ dog }}\n\n[^dog]: A DOG\n[^cat]: A CAT\n",
        "> [!note]\n> DOG\n\n::: tip\nDOG\n:::\n\n$$\ndog\n$$",
        "A \\*DOG\\* &copy; AND \\<b>",
        "## 1. DOG\n\n5 * 3 IS A_B < C",
        "---\n\ntitle: dog\n---\nDOG",
        "---\n\nA DOG\n\n---\nCAT",
        "A[^1]\n\n[^1]: DOG\n[^2]: A DOG\n    RUNS\n\n    A CAT\n\n        code",
        '!!! note "NOTE"\n    A DOG\n\n    A CAT\n\n!!! tip\n\n    DOG\n\n??? tip ""\n    CAT\n\n!!! note',
        "DOG\n{% highlight py %}\ndog = 1\n\ncat\n{% endhighlight %}\nCAT",
        "!!! tip A DOG\n\n{{< highlight go >}}\ndog\n{{< /highlight >}}",
    ],
)
def test_prose_is_translated_and_all_else_stays_as_written(expected):
    assert translate(expected.lower(), "markdown", shout) == expected


def test_a_sentence_across_lines_and_markup_is_whole_and_is_wrapped_again():
    source = "> The *big* dog sees\n> the `x` cat."
    line = 'The <g id="1">big</g> dog sees the {2} cat.'
    result = translate(source, "markdown", {line: 'Der <g id="1">große</g> Hund sieht die Katze {2}.'})
    assert result == "> Der *große* Hund sieht\n> die Katze `x`."


def test_a_link_whose_text_was_its_name_keeps_its_target():
    result = translate(
        "A [dog] and a [cat][].\n\n[dog]: d\n[cat]: c", "markdown", lambda line: line.replace("dog", "Hund")
    )
    assert MarkdownIt().render(result) == '<p>A <a href="d">Hund</a> and a <a href="c">cat</a>.</p>\n'


@pytest.mark.parametrize(
    ("source", "output", "html"),
    [
        ("A _dog_ runs", '那只<g id="1">狗</g>在跑', "那只<em>狗</em>在跑"),
        ("A [dog](d) runs", 'Ein!<g id="1">Hund]</g>', 'Ein!<a href="d">Hund]</a>'),
        ("A [dog](d) runs", '<g id="1">[Hund](e)</g>', '<a href="d">[Hund](e)</a>'),
        ("A dog", "1. *Hund* &amp; `b` \\. [a](b)", "1. *Hund* &amp;amp; `b` \\. [a](b)"),
        ("A dog\nruns", "Ein - Hu", "Ein\n- Hu"),
    ],
)
def test_a_reader_sees_just_what_the_model_wrote(source, output, html):
    assert MarkdownIt().render(translate(source, "markdown", lambda _: output)) == f"<p>{html}</p>\n"

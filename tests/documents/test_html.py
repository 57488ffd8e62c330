import pytest

from nmt.text.direction import Direction
from tests.documents.translators import lines, shout, translate


@pytest.mark.parametrize(
    "expected",  # what is translated is in capitals
    [
        "<p class=a>A <b>DOG</b><li>RUNS &amp; SLEEPS",
        '<img alt="A DOG" src=\'dog.png\'><a href="dog" title="A CAT">DOG</a><input placeholder="DOG" value="dog">',
        '<meta name="description" content="DOG"><meta name="robots" content="all"><title>A &lt;b&gt; DOG</title>',
        '<input type=submit value="GO"><input type=submit name=do value="go">',
        '<script>if (a<b) x = "</p>dog"</script><style>p > b {}</style><pre>a\n  <b>dog</b></pre><!-- dog -->DOG',
        'A <code>dog</code> <span class="x notranslate">rex <b>dog</b></span> RUNS',
        '<div translate="no" title="dog">dog <p translate="yes">CAT</p> dog</div>DOG',
        '<ul><li translate="no">dog<li>CAT</ul><p translate=no>dog<p>CAT',
        "{% if a > b %}A {{ dog|f({'a': 1}) }} RUNS{% endif %}",
        "A <b>DOG <i>RUNS</b> FAR</i> </u>AWAY <font>NOW",
        "<title>{{ page.title }} - DOGS</title>{# a dog #}<input {% if a > b %}checked{% endif %}> CAT",
        """<img alt="A {{ dog }}" title="{% trans "dog" %} RUNS"><img alt='<?php echo $a->b["c"] ?> DOG'>""",
        "---\ntitle: dog\n---\n<p>DOG",
        '<a href=dog><span class="material-icons">home</span> DOG</a>',
    ],
)
def test_what_people_read_is_translated_and_nothing_else(expected):
    assert translate(expected.lower(), "html", shout) == expected


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<p>\n  A <b>big\n  dog</b> runs.\n</p>", ['A <g id="1">big dog</g> runs.']),
        ("<h1><a href=a>Dog</a></h1><td>Cat<td>Dog", ["Dog", "Cat"]),
        ("<a>Home</a> | <a>about us</a>", ["Home", "about us"]),
        ("Main Street<br>Bath", ["Main Street", "Bath"]),
        ("The big dog is<br>running.", ['The big dog is<x id="1"/>running.']),
        ("<img src=a> Dogs like <img src=b> and {1}.", ["Dogs like {2} and {1}."]),
        ("Dogs<sup><a>[1]</a></sup> need 5 m<sup>2</sup>.", ["Dogs<sup>{2}</sup> need 5 m<sup>2</sup>."]),
        ("&gt;&gt;fr&lt;&lt; dog", ["{1} dog"]),
        ("狗在\n跑。", ["狗在跑。"]),
    ],
)
def test_a_sentence_is_one_line(page, expected):
    assert lines(page, "html") == expected


def test_tags_follow_their_words():
    line = 'The <g id="1">dog</g> sees the <g id="2">cat</g>.'
    translations = {line: 'Die <g id="2">Katze</g> sieht der <g id="1">Hund</g>.'}
    result = translate("The <a href=d>dog</a> sees the <a href=c>cat</a>.", "html", translations)
    assert result == "Die <a href=c>Katze</a> sieht der <a href=d>Hund</a>."


def test_a_break_within_a_pair_keeps_its_spaces():
    page = "See <b>one. <br>\n Two</b> dogs"
    assert translate(page, "html", shout) == "SEE <b>ONE. <br>\n TWO</b> DOGS"
    assert lines(page, "html") == ['See <g id="1">one.<br id="2"/>Two</g> dogs']


def test_the_language_is_stated_and_a_quotation_in_another_stays():
    page = '<html lang=en-GB><p lang="en">A long dog says <i lang="fr">oui</i>'
    assert translate(page, "html", shout) == '<html lang="de"><p lang="de">A LONG DOG SAYS <i lang="fr">oui</i>'
    assert translate("<html>a", "html", shout, Direction("en", "arb_Arab")) == '<html lang="ar" dir="rtl">A'


def test_a_page_that_states_no_encoding_stays_ascii():
    assert translate(b"<body>door", "html", {"door": "Tür"}) == b"<body>T&#252;r"
    assert translate(b"<p>door", "html", {"door": "Tür"}) == "<p>Tür".encode()


def test_no_word_crosses_a_statement_of_a_template_but_a_value_is_a_word():
    page = "Hello <?= $name ?>, you have {% if a %}no dog{% else %}a dog{% endif %}{{#if b}}Yes{{/if}}"
    assert lines(page, "html") == ["Hello {1}, you have", "no dog", "a dog", "Yes"]


def test_a_translation_cannot_end_an_attribute_or_start_a_template():
    result = translate("<img alt='dog' title=dog>", "html", {"dog": "' \" {{ a }}"})
    assert result == """<img alt='&#x27; " &#123;{ a }}' title="' &quot; &#123;{ a }}">"""
    assert lines('<img alt="dog?a=1&copy=2 &copy;">', "html") == ["dog?a=1&copy=2 ©"]


@pytest.mark.parametrize("format", ["html", "markdown"])
@pytest.mark.parametrize(
    "expected",
    [
        r"A \(x + y\) AND \[a_b < \frac{{c}}{d}\] OR $$x \text{ if } y$$ RUNS",
        "DOG\n\\[\na\n+ b \\\\[2pt]\n=\nc\n\\]\nCAT\n\n$$\na\n\n- b\n$$\n\nDOG",
        r"A \begin{align*}x &= \begin{cases}y\end{cases}\end{align*} DOG \\(x^n\\) RUNS",
        r'<p title="A \(x\)">A \(x<br>y\) COSTS $$</p><p>OR $$</p>',
        '<script src="a"/>if (a<b) dog()</script><style/>p {}</style>\n\nDOG',
        "<div><svg><script/><title/></svg>DOG</div>",
        'A LONG DOG SAYS <i lang="fr" title="non">oui</i>',
        'HE SAYS <q lang="fr">je ne sais pas du tout</q>',
    ],
)
def test_formulas_scripts_and_foreign_quotations_stay(expected, format):
    assert translate(expected.lower(), format, shout) == expected


def test_escaped_brackets_around_words_are_no_formula_in_markdown():
    assert lines(r"A \[big\] dog \(see below\) \(xy\)", "markdown") == ["A [big] dog (see below) {1}"]


@pytest.mark.parametrize(("start", "name"), [("", "a.xhtml"), ('<?xml version="1.0"?>', "document")])
def test_a_slash_closes_a_script_in_xhtml(start, name):
    assert translate(f"{start}<script/><p>dog</p>", "html", shout, name=name) == f"{start}<script/><p>DOG</p>"


def test_a_language_that_marks_the_whole_document_is_translated():
    assert lines('<div lang="en">\n\nA dog\n\n</div>', "markdown") == ["A dog"]
    assert lines('<!doctype html>\n<html lang="en"><img alt="A dog">', "html") == ["A dog"]
    assert lines('<title>A long title</title><body lang="en">Dog', "html") == ["A long title", "Dog"]

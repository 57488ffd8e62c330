"""What holds for every format, by readers that nmt does not use."""

import codecs
import random
import re
import zipfile
from io import BytesIO

import pytest
from bench.document_outlines import outline

from nmt.documents.formats import read_document
from nmt.errors import UserError
from tests.documents.translators import EN_DE, SAMPLES, TEXTS, TOKEN, lines, shout, translate, word_document

each_format = pytest.mark.parametrize("format", SAMPLES)
each_text_format = pytest.mark.parametrize("format", TEXTS)

MARKUP = [
    *("<script>x</script>", "</p><p>", "<i>", "<!-- a", '" onclick="', "&amp;", "]]>", '<g id="9">', "</g>", "{9}"),
    *("\n\n3\n00:00:05,000 --> 00:00:06,000\n", "{\\an8}", "\x00\x0b\ufffe", '"\nmsgid "', "%s 5% d", "{a} {", "\\"),
    *("[a](b)", "![a](b)", "*a*", "_a_", "`a`", "~~a~~", "<http://a.b>", "[a]: b", "|", "#", "-", "1.", ">", "---"),
    *("===", "```", "!", "<div>", "[^1]", "[^1]: a", "!!! a", "??? a"),
]


@each_format
def test_a_copy_has_the_same_content_and_structure(format):
    assert outline(translate(SAMPLES[format], format, str), format) == outline(SAMPLES[format], format)


@each_format
def test_the_text_is_translated_and_the_structure_stays(format):
    before, after = (outline(each, format) for each in (SAMPLES[format], translate(SAMPLES[format], format, shout)))
    assert after.structure == before.structure
    assert "É" in repr(after.text)
    assert not re.search("dog|cat|é", repr(after.text[0] if format == "xliff" else after.text))  # it keeps its source


@each_format
def test_what_a_model_writes_stays_text(format):
    expected = outline(SAMPLES[format], format).structure
    for markup in MARKUP:
        for place in ("{0} {1}", "{1} {0}", "{0}{1}{0}", None):

            def insert(line, markup=markup, place=place):
                return place.format(markup, line) if place else re.sub(r" (?!id=)", lambda _: f" {markup} ", line)

            assert outline(translate(SAMPLES[format], format, insert), format).structure == expected, (markup, place)


@pytest.mark.parametrize("format", ["html", "markdown", "xliff", "docx"])
def test_codes_that_are_lost_doubled_or_shuffled_come_back_in_their_pairs(format):
    rng, expected = random.Random(1), outline(SAMPLES[format], format).structure

    def garble(line):
        pieces = re.split(TOKEN, line)
        return " ".join(["word", *rng.choices(pieces, k=len(pieces))])

    for _ in range(30):
        assert outline(translate(SAMPLES[format], format, garble), format).structure == expected


def test_a_lost_code_is_a_warning():
    document = read_document("<p>Open <code>x</code> now</p><p>Go</p>", "html")
    content, warnings = document.write(["Jetzt öffnen", "Los"], EN_DE)
    assert content == "<p>Jetzt öffnen <code>x</code></p><p>Los</p>"
    assert list(warnings) == ["Open {1} now"]


@each_text_format
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_byte_order_mark_and_crlf_stay_and_change_nothing_else(format, encoding):
    clean = translate(SAMPLES[format], format, shout).replace(b"\n", b"\r\n")
    saved = translate(TEXTS[format].replace("\n", "\r\n").encode(encoding), format, shout)
    assert saved == (clean if format == "po" else codecs.BOM_UTF8 + clean)  # msgfmt refuses the mark


@each_text_format
def test_another_encoding_is_read_if_it_is_stated_and_never_guessed(format):
    clean = translate(SAMPLES[format], format, shout)
    assert translate(TEXTS[format].encode("cp1252"), format, shout, encoding="cp1252") == clean
    with pytest.raises(UserError, match=r"document, line \d+: not UTF-8"):
        lines(TEXTS[format].encode("cp1252"), format)
    if format in {"po", "xliff", "html"}:
        stating = re.sub("(?i)utf-8", "ISO-8859-1", TEXTS[format])
        assert translate(stating.encode("latin-1"), format, shout) == clean
        assert translate(stating.encode(), format, shout) == clean


@each_text_format
def test_a_string_gives_a_string(format):
    assert translate(TEXTS[format], format, shout).encode() == translate(SAMPLES[format], format, shout)


def zipped(**files):
    with zipfile.ZipFile(packed := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


LAUGHS = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(9))
DAMAGED = {
    "cut-po": ("po", TEXTS["po"][:-30], "line 12"),
    "open-quote": ("po", 'msgid "a\nmsgstr ""\n', "line 1"),
    "no-msgstr": ("po", 'msgid "a"\nmsgstr ""\n\nmsgid "b"\n', "line 4: this message has no msgstr"),
    "cut-context": ("po", 'msgid "a"\nmsgstr ""\n\nmsgctxt "b"\n', "line 4: this message has no msgstr"),
    "stray-string": ("po", '"b"\nmsgid "a"\nmsgstr ""\n', "line 1"),
    "forms-swapped": ("po", 'msgid "a"\nmsgid_plural "b"\nmsgstr[1] "c"\nmsgstr[0] ""\n', "not numbered"),
    "prose-po": ("po", "A dog runs.\n", "line 1"),
    "cut-xliff": ("xliff", TEXTS["xliff"][:-30], "not valid XML"),
    "other-root": ("xliff", "<tmx/>", "its root is <tmx>"),
    "entity": ("xliff", '<!DOCTYPE x [<!ENTITY a SYSTEM "absent.txt">]><xliff>&a;</xliff>', "entities"),
    "laughs": ("xliff", f'<!DOCTYPE x [<!ENTITY a0 "ha">{LAUGHS}]><xliff a="&a9;">&a9;</xliff>', "(?i)entit"),
    "cut-html": ("html", '<p>A\n<a href="dog', "line 2: not valid HTML"),
    "many-open-tags": ("html", "<a " * 100_000, "never ends"),
    "deep": ("html", "<b>a " * 5000 + "</b>" * 5000, "nested too deeply"),
    "long": ("markdown", "dog " * 300_000, "limit of 1 MB"),
    "binary": ("markdown", b"\x00\x01\x02", "not text"),
    "pdf": ("html", b"%PDF-1.7", "this is PDF"),
    "bad-time": ("srt", TEXTS["srt"].replace("02,000 -->", "02,000 ->"), "line 6"),
    "odd-time": ("srt", TEXTS["srt"].replace("02,000 -->", "02:000 ->"), "line 6"),
    "cut-time": ("srt", TEXTS["srt"] + "\n3\n00:00:0", "line 11"),
    "prose-srt": ("srt", "A dog runs.\n", "no cue"),
    "no-header": ("vtt", TEXTS["srt"], "WEBVTT"),
    "cut-docx": ("docx", SAMPLES["docx"][:-100], "not a whole Word document"),
    "changed-docx": ("docx", SAMPLES["docx"].replace(b"a cat", b"a dog"), "CRC"),
    "bad-xml": ("docx", word_document("<w:p>"), "word/document.xml, line"),
    "other-zip": ("docx", zipped(**{"[Content_Types].xml": "<Types/>"}), "spreadsheet"),
    "bomb": ("docx", zipped(a=" " * (17 << 20)), "unpacks to over"),
    "password": ("docx", b"\xd0\xcf\x11\xe0", "password"),
}


@pytest.mark.parametrize("case", DAMAGED)
def test_a_damaged_file_is_refused_by_name(case):
    format, content, complaint = DAMAGED[case]
    with pytest.raises(UserError, match=complaint) as refusal:
        read_document(content, format, name="mine")
    assert str(refusal.value).startswith("mine")


@each_format
def test_a_file_cut_or_changed_anywhere_is_translated_or_refused(format):
    rng, data = random.Random(1), SAMPLES[format]
    for _ in range(10 if format == "docx" else 150):
        start = rng.randrange(len(data))
        try:
            translate(data[:start] + data[start + rng.choice([1, 5, 40, 9999]) :], format, shout)
        except UserError:
            continue


def backwards(line):
    """Reverse the order of the words and of the marks between them."""
    return "".join(reversed(re.findall(r'<g id="\d+"></g>|<[^<>]*>|\w+|.', line)))


@pytest.mark.parametrize(
    ("format", "source", "expected"),
    [
        ("html", "a <!--start-->b<!--end--> c", "c <!--start-->b<!--end--> a"),
        ("markdown", "a {% if x %}b{% endif %} c", "c {% if x %}b{% endif %} a"),
        ("markdown", "a[^1]-b[^2]-c", "c-[^2]b-[^1]a"),  # a footnote follows its word
        ("vtt", "a <00:01.200>b <00:01.400>c", "c<00:01.200> b<00:01.400> a"),
    ],
)
def test_marks_that_depend_on_each_other_keep_their_order(format, source, expected):
    start = "WEBVTT\n\n00:01.000 --> 00:02.000\n" if format == "vtt" else ""
    assert translate(start + source, format, backwards) == start + expected

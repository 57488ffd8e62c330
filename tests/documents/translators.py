"""Scripted translators, and model-written documents, for the tests of the formats."""

import re
import zipfile
from io import BytesIO

import docx

from nmt.documents.formats import read_document
from nmt.text.direction import Direction

EN_DE = Direction("en", "de")
TOKEN = r"(<[^<>]*>|\{\w+\}|%\S*[a-z])"


def translate(content, format, translator, direction=EN_DE, **options):
    """Return the translated content. `translator` is a function of one line, or a dict that must have every line."""
    document = read_document(content, format, **options)
    each = translator.__getitem__ if isinstance(translator, dict) else translator
    return document.write(list(map(each, document.lines)), direction).content


def lines(content, format):
    return read_document(content, format).lines


def shout(line):
    """Write all but the codes in capitals, which shows what was translated."""
    return "".join(piece if at % 2 else piece.upper() for at, piece in enumerate(re.split(TOKEN, line)))


def word_document(body, **parts):
    """Make a Word document from the XML of its body, and that of further parts such as `footnotes`."""
    docx.Document().save(empty := BytesIO())
    with zipfile.ZipFile(empty) as template, zipfile.ZipFile(packed := BytesIO(), "w") as archive:
        files = {name: template.read(name) for name in template.namelist()}
        start, _ = files["word/document.xml"].decode().split("<w:body>")
        files["word/document.xml"] = f"{start}<w:body>{body}</w:body></w:document>"
        for name, content in parts.items():
            root = {"header": "hdr"}.get(name, name)
            files[f"word/{name}.xml"] = f"{start.replace('<w:document', f'<w:{root}')}{content}</w:{root}>"
            kind = f"application/vnd.openxmlformats-officedocument.wordprocessingml.{name}+xml"
            listed = f'<Override PartName="/word/{name}.xml" ContentType="{kind}"/></Types>'
            files["[Content_Types].xml"] = files["[Content_Types].xml"].replace(b"</Types>", listed.encode())
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


TEXTS = {
    "po": """msgid ""
msgstr "Content-Type: text/plain; charset=UTF-8\\n"

#. a note
#: dog.c:1
#, c-format
msgid "The café sees %s and %d dogs.\\n"
msgstr ""

#, python-brace-format
msgid "A dog sees {name}."
msgid_plural "Dogs see {name}."
msgstr[0] ""
msgstr[1] ""
""",
    "xliff": """<?xml version="1.0" encoding="UTF-8"?>
<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2"><file source-language="en" original="a"><body>
<trans-unit id="1"><source>The café sees <g id="7">a <x id="8"/> dog</g> &amp; a cat.</source></trans-unit>
</body></file></xliff>
""",
    "html": """<!DOCTYPE html>
<html><head><meta charset="utf-8"><title>The café</title></head>
<body><p>The <b>big
dog</b> sees <a href="a?b=1&amp;c" title="A cat">the <code>x</code> cat</a>.<br>
<img alt="A dog" src="a.png"></p></body></html>
""",
    "markdown": """# The café

Setext heading
---

> The **big dog** sees [the `x` cat](a.html "A cat") and then it
> sees _a dog_ ![A dog](a.png) there.

- One dog runs
  and sleeps\\
  Two dogs.

| A dog | A cat |
|---|---|
""",
    "srt": """1
00:00:01,000 --> 00:00:02,000
<i>The café sees</i>

2
00:00:02,000 --> 00:00:03,000
a <b>big</b> dog
and a cat.
""",
    "vtt": """WEBVTT

first
00:01.000 --> 00:02.000 align:start
<v Anna>The café sees

00:02.000 --> 00:03.000
a <b>big</b> dog &amp; a cat.
""",
}
LINK = f'<w:hyperlink w:anchor="a">{run("a cat")}</w:hyperlink>'
SAMPLES = {format: text.encode() for format, text in TEXTS.items()}
SAMPLES["docx"] = word_document(f"<w:p>{run('The café ')}{run('sees', '<w:b/>')}{run(' ')}{LINK}{run('.')}</w:p>")

import shutil
import subprocess
from io import BytesIO

import pytest
from babel.messages.pofile import read_po

from nmt.documents.formats import read_document
from nmt.errors import UserError
from nmt.text.direction import Direction
from tests.documents.translators import EN_DE, lines, shout, translate

TEMPLATE = """#, fuzzy
msgid ""
msgstr ""
"Language: \\n"
"Content-Type: text/plain; charset=CHARSET\\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\\n"

"""
GERMAN = 'msgid ""\nmsgstr "Language: de\\nContent-Type: text/plain; charset=UTF-8\\n"\n\n'


def checked(text):
    """Return the messages of a file that msgfmt accepts, fuzzy ones included."""
    if shutil.which("msgfmt"):
        command = ["msgfmt", "--check", "--use-fuzzy", "--output-file=-", "-"]
        result = subprocess.run(command, input=text.encode(), capture_output=True)
        assert not result.returncode, result.stderr
    return read_po(BytesIO(text.encode()))


def one(source, translator, flag=""):
    """Translate a message that is given as it stands in the file."""
    text = translate(f'{TEMPLATE}#, {flag or "no-wrap"}\nmsgid "{source}"\nmsgstr ""\n', "po", translator)
    return list(checked(text))[1].string


def test_only_untranslated_messages_are_filled_and_marked():
    kept = """# A person's note
#, fuzzy
#| msgid "cats"
msgid "cat"
msgstr "Katzen"

msgid "bird"
msgstr "Vogel"

msgid "translator-credits"
msgstr ""

#~ msgid "fish"
#~ msgstr ""

# The last note
"""
    message = '# Ask\n{}#. For pets\n#: a.c:1\n#, {}c-format\nmsgctxt "pet"\nmsgid "dog"\nmsgstr "{}"\n\n'
    result = translate(GERMAN + message.format("", "", "") + kept, "po", {"dog": "Hund"})
    assert result.endswith(message.format("# nmt: machine translation\n", "fuzzy, ", "Hund") + kept)
    assert checked(result).get("dog", "pet").fuzzy
    assert translate(result, "po", {}) == result


@pytest.mark.parametrize(
    ("lang", "singular", "forms"),
    [
        ("de", "One dog", "1n"),
        ("ja", "%d dog", "n"),
        ("rus_Cyrl", "%d dog", "1nn"),
        ("ru", "One dog", "nnn"),  # the first form is also that for 21
        ("ar", "One dog", "n1nnnn"),
        ("pt-BR", "%d dog", "1n"),
    ],
)
def test_plural_forms_follow_the_target_language(lang, singular, forms):
    template = f'{TEMPLATE}#, c-format\nmsgid "{singular}"\nmsgid_plural "%d dogs"\nmsgstr[0] ""\nmsgstr[1] ""\n'
    catalogue = checked(result := translate(template, "po", shout, Direction("en", lang)))
    assert ("inflect each" in result) == (forms.count("n") > 1)
    assert catalogue.num_plurals == len(forms)
    assert str(catalogue.locale) == {"rus_Cyrl": "ru", "pt-BR": "pt_BR"}.get(lang, lang)
    assert list(catalogue[singular].string) == [shout(singular) if form == "1" else "%d DOGS" for form in forms]


def test_the_files_own_plural_rule_and_forms_stay():
    header = GERMAN.replace("de\\n", "de\\nPlural-Forms: nplurals=3; plural=n%3;\\n")
    message = 'msgid "dog"\nmsgid_plural "dogs"\nmsgstr[0] "Hunde"\nmsgstr[1] ""\nmsgstr[2] ""\n'
    assert checked(translate(header + message, "po", shout))["dog"].string == ("Hunde", "DOG", "DOGS")


@pytest.mark.parametrize("forms", [("Hund", "Hunde", ""), ("", "", "Hunden")])
def test_a_message_with_more_forms_than_its_language_keeps_peoples_work(forms):
    message = 'msgid "dog"\nmsgid_plural "dogs"\n' + "".join(
        f'msgstr[{at}] "{text}"\n' for at, text in enumerate(forms)
    )
    result = translate(GERMAN + message, "po", shout)
    assert result.endswith(message)
    assert "fuzzy" not in result
    assert ("left as it was" in result) == (not forms[0])


def test_a_file_of_another_language_or_unknown_plurals_are_refused():
    with pytest.raises(UserError, match="its target language is de, but the model translates en to fr"):
        translate(f'{GERMAN}msgid "dog"\nmsgstr ""\n', "po", shout, Direction("en", "fr"))
    with pytest.raises(UserError, match="plural forms of xx"):
        translate('msgid "a"\nmsgid_plural "b"\nmsgstr[0] ""\n', "po", shout, Direction("en", "xx"))


@pytest.mark.parametrize(
    ("flag", "source", "output", "expected"),
    [
        ("c-format", "%s has %d dogs", "%d Hunde hat %s", "%2$d Hunde hat %1$s"),
        ("c-format", "%s has half", "%s hat 50% der %s", "%s hat 50%% der %%s"),
        ("c-format", "%s has %d dogs", "%2$d Hunde hat %1$s", "%2$d Hunde hat %1$s"),
        ("c-format", "a %-*s b %<PRIu64>: %m", "A %-*s B {1}: %m", "A %-*s B %<PRIu64>: %m"),
        ("c-format", "%s has dogs", "Hunde", ""),
        ("python-format", "%s has %d dogs", "%d Hunde hat %s", ""),
        ("python-format", "%(a)s has %(b)d", "%(b)d hat %(a)s", "%(b)d hat %(a)s"),
        ("python-brace-format", "{a} runs", "{a} {b} rennt {", "{a} {{b}} rennt {{"),
        ("java-format", "{0} isn''t here", "{0} n'est pas là", "{0} n''est pas là"),
        ("qt-format", "%1 runs", "%1 rennt %2", "%1 rennt 2"),
        ("sh-format", "$a runs", "$a rennt $b", "$a rennt b"),
        ("no-c-format", "half", "50% der", "50% der"),
    ],
)
def test_a_translation_takes_the_arguments_of_its_source(flag, source, output, expected):
    assert one(source, lambda _: output, flag) == expected


def test_a_message_that_is_left_empty_is_a_warning():
    document = read_document(f'{GERMAN}#, c-format\nmsgid "%s runs"\nmsgstr ""\n', "po")
    content, warnings = document.write(["rennt"], EN_DE)
    assert "left untranslated" in warnings["%s runs"][0]
    assert "# nmt: its format directives" in content


def test_layout_stays_and_a_wrapped_sentence_is_whole():
    source = r"\n  -o, --out FILE   write all of the dogs\n          to this file\n\tDone.\n"
    translations = {"write all of the dogs to this file": "alle Hunde in diese Datei schreiben", "Done.": "Fertig."}
    assert (
        one(source, translations) == "\n  -o, --out FILE   alle Hunde in diese Datei\n          schreiben\n\tFertig.\n"
    )


@pytest.mark.parametrize(
    ("source", "line", "output", "expected"),
    [
        ("Save _As", "Save As", "Datei ablegen", "Datei _ablegen"),
        ("Show _Size", "Show Size", "Show Size", "Show _Size"),
        ("E&xit", "Exit", "Beenden", "&Beenden"),
        ("~Open %s", "Open %s", "%s öffnen", "%s ~öffnen"),
        ("Ask AT&T", "Ask AT&T", "AT&T fragen", "AT&T fragen"),
        ("Wait ~5 min", "Wait ~5 min", "~5 min warten", "~5 min warten"),
        ("Bad user_id", "Bad user_id", "user_id falsch", "user_id falsch"),
    ],
)
def test_a_label_keeps_one_shortcut(source, line, output, expected):
    assert one(source, {line: output}) == expected


def test_escapes_are_decoded_and_written_again():
    assert lines(r'msgid "a \"caf\303\251\" \\ b"' + '\nmsgstr ""', "po") == ['a "café" \\ b']
    assert one("dog", {"dog": 'a "b" \\n'}) == 'a "b" \\n'

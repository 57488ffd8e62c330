import re

import pytest
from lxml import etree

from nmt.corpus.inline import InlineText
from nmt.errors import UserError
from nmt.text.direction import Direction
from tests.documents.translators import TEXTS, lines, shout, translate

MACHINE = 'state="needs-review-translation" state-qualifier="mt-suggestion"'


def version_1(units, languages='source-language="en" target-language="de"'):
    return f'<xliff version="1.2"><file {languages}><body>{units}</body></file></xliff>'


def version_2(segments):
    return f'<xliff version="2.0" srcLang="en"><file id="f"><unit id="u">{segments}</unit></file></xliff>'


def test_peoples_work_stays():
    kept = version_1(
        """<!-- a comment -->
<trans-unit id="1"><source>dog</source><target>Hund</target><note>A pet</note></trans-unit>
<trans-unit id="2"><source>Bus</source><target>Bus</target></trans-unit>
<trans-unit id="3"><source>cats</source><target state="needs-translation"><![CDATA[Katze]]></target></trans-unit>
<trans-unit id="4" translate="no"><source>dog</source></trans-unit>
<group translate="no"><trans-unit id="5"><source>dog</source></trans-unit></group>
<trans-unit id="6"><source>dog</source><target state="final"/></trans-unit>"""
    )
    assert translate(kept, "xliff", {}) == kept


@pytest.mark.parametrize("target", ["", "\n <target/>", '\n <target state="new">dog</target>'])
def test_an_untranslated_unit_is_filled_and_marked(target):
    unit = '<trans-unit id="1">\n <source>dog</source>{}\n <note>A pet</note>\n</trans-unit>'
    result = translate(version_1(unit.format(target), 'source-language="en"'), "xliff", {"dog": "Hund"})
    assert result == version_1(unit.format(f"\n <target {MACHINE}>Hund</target>"))


def test_version_2_keeps_its_codes_and_what_is_not_to_be_translated():
    source = (
        'A <pc id="1">dog</pc> <mrk id="m" translate="no">Rex</mrk> sees <ph id="2" equiv="%s"/>, '
        '<sc id="3"/>a cat<ec startRef="3"/> and <sm id="4" translate="no"/>Tom<em startRef="4"/>.'
    )
    kept = '<segment state="reviewed"><source>dog</source><target>Hund</target></segment>'
    result = translate(version_2(f"<segment><source>{source}</source></segment>{kept}"), "xliff", shout)
    target = re.sub(r"\b(dog|sees|a cat|and)\b", lambda word: word[0].upper(), source)
    filled = f'<segment state="initial" subState="nmt:machine-translation"><source>{source}</source><target>{target}'
    assert result == version_2(f"{filled}</target></segment>{kept}").replace('"en"', '"en" trgLang="de"')


def test_only_the_empty_segments_of_a_divided_unit_are_filled():
    unit = """<trans-unit xmlns:sdl="http://sdl.com/FileTypes/SdlXliff/1.0" id="1"><source>Dog. Cat.</source>
<seg-source><mrk mtype="seg" mid="1">Dog.</mrk> <mrk mtype="seg" mid="2">Cat.</mrk></seg-source>
<target{}><mrk mtype="seg" mid="1">Hund.</mrk> <mrk mtype="seg" mid="2">{}</mrk></target>
<sdl:seg-defs><sdl:seg id="1" conf="Translated"/><sdl:seg id="2"{}/></sdl:seg-defs></trans-unit>"""
    result = translate(version_1(unit.format("", "", "")), "xliff", {"Cat.": "Katze."})
    assert result == version_1(unit.format(f" {MACHINE}", "Katze.", ' conf="Draft" origin="mt"'))


def test_a_line_has_the_tags_that_training_and_a_memory_have():
    source = etree.fromstring(TEXTS["xliff"].encode()).find(".//{*}source")
    assert lines(TEXTS["xliff"], "xliff") == [InlineText("a").of(source)]


@pytest.mark.parametrize(("direction", "side"), [(("en", "fr"), "target"), (("fr", "de"), "source")])
def test_a_file_of_other_languages_is_refused(direction, side):
    with pytest.raises(UserError, match=f"its {side} language is"):
        translate(version_1(""), "xliff", shout, Direction(*direction))


def test_a_marker_forbids_translating_until_it_ends_in_a_later_segment():
    sources = ['a <sm id="1" translate="no"/>dog.', "Rex.", 'cat<em startRef="1"/> runs']
    result = translate(
        version_2("".join(f"<segment><source>{each}</source></segment>" for each in sources)), "xliff", shout
    )
    assert ["".join(each.itertext()) for each in etree.fromstring(result).iter("target")] == [
        "A dog.",
        "Rex.",
        "cat RUNS",
    ]


def test_a_new_target_that_has_only_the_codes_is_filled():
    unit = '<trans-unit id="1"><source>a <g id="1">dog</g></source><target {}</target></trans-unit>'
    result = translate(version_1(unit.format('state="new"><g id="1"/>')), "xliff", shout)
    assert result == version_1(unit.format(f'{MACHINE}>A <g id="1">DOG</g>'))

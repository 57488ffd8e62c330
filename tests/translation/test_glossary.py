"""A glossary's terms reach the translation, however poor the model is. The sample text is model-written."""

import json
import pickle
import re

import numpy as np
import openpyxl
import pytest

import nmt
from nmt import Glossary, Memory, UserError
from nmt.search.beam import Hypothesis
from nmt.text.direction import Direction
from nmt.text.model_languages import Languages
from nmt.translation import files
from nmt.translation.segment import Edit, Segment, Term
from nmt.translation.words import occurrences
from tests.toys import save_toy, toy_transformer

EN_DE, EN_FR = Direction("en", "de"), Direction("en", "fr")
SEVERAL = Languages(("en", "de"), ("de", "fr"))


def found(entries, text, direction=EN_DE, languages=None):
    return [(term.text, *term.targets) for term in Glossary(entries).index(languages, direction).find(text)]


@pytest.fixture
def scripted(load):
    """Makes a Translator whose search answers with a function of the source's text. It ignores all constraints."""

    def scripted(answer):
        translator = load(toy_transformer())
        tokenizer, translator.searches = translator.tokenizer, 0

        def search(requests, *arguments, **keywords):
            translator.searches += len(requests)
            sources = tokenizer.decode([request.source[:-1] for request in requests])
            return [[Hypothesis(-1.0, -1.0, tokenizer.split(answer(source)))] for source in sources]

        translator.searcher.search = search
        return translator

    return scripted


@pytest.mark.parametrize(
    ("terms", "text", "expected"),
    [
        (["mask", "face mask"], "a face mask, a mask, unmasked masks", ["face mask", "mask"]),
        (["red wine", "wine cellar door"], "the red wine cellar door", ["wine cellar door"]),
        (["WHO", "Save"], "Who may save? The WHO. SAVE or Save.", ["WHO", "Save"]),
        (["face mask"], "Face Mask or FACE MASK", ["Face Mask", "FACE MASK"]),
        (["京都", "東京都", "CPU"], "東京都と京都のCPUとCPUs", ["東京都", "京都", "CPU"]),
        (["แมว"], "ฉันรักแมวมาก", ["แมว"]),
        (["바이러스"], "바이러스가 코로나바이러스", ["바이러스"]),
        (["कम"], "कमी कम", ["कम"]),
        (["l’eau", "a\u00a0 b", "C++"], "İİ l'eau a b C++", ["l'eau", "a b", "C++"]),
    ],
)
def test_terms_match_as_whole_words_and_the_longest_wins(terms, text, expected):
    assert [each[0] for each in found(dict.fromkeys(terms, "x"), text)] == expected


def test_the_entry_in_the_same_case_wins():
    assert found({"title": "a", "Title": "b"}, "title Title TITLE") == [("title", "a"), ("Title", "b"), ("TITLE", "a")]


@pytest.mark.parametrize(
    ("lang", "target", "forms", "others"),
    [
        ("de", "Hund", ["den Hunden", "Hundeleine", "HUND"], ["Hundert", "Mund", "hund"]),
        ("de", "roter Apfel", ["Rote Äpfel"], ["roter Saft, Apfel"]),
        ("de", "Form", ["Formen"], ["Format", "Formel", "Reform"]),
        ("fr", "contagieux", ["contagieuses"], ["contagion"]),
        ("fr", "période d'essai", ["les périodes d’essai"], ["période"]),
        ("ru", "книга", ["книгу", "книгами"], ["книжный"]),
        ("ar", "كتاب", ["الكتاب", "وبالكتاب"], ["مكتاب"]),
        ("he", "ספר", ["הספר", "ובספר"], ["סופר"]),
        ("ko", "학교", ["학교에서"], ["학생"]),
        ("ja", "東京タワー", ["あの東京タワーへ"], ["東京の塔"]),
        ("en", "COVID-19", ["(COVID-19)"], ["COVID-195", "covid"]),
    ],
)
def test_inflected_forms_count_and_other_words_do_not(lang, target, forms, others):
    assert [text for text in forms + others if any(occurrences(target, text, lang))] == forms


def test_terms_move_with_edits_and_cuts():
    segment = Segment("a big cat and a dog", terms=(Term(2, 9, "", ()), Term(16, 19, "", ())))
    edits = [Edit(0, 1, "The"), Edit(2, 2, '"'), Edit(6, 9, "kitten"), Edit(9, 9, '"')]
    parts = segment.edit(edits).cut([17])
    assert [[part.text[term.start : term.end] for term in part.terms] for part in parts] == [["big kitten"], ["dog"]]


TBX = """<martif type="TBX"><text><body><termEntry>
<langSet xml:lang="en-US"><tig><term>dog</term></tig><tig><term>hound</term></tig></langSet>
<langSet xml:lang="de"><tig><term>Rüde</term></tig>
<tig><term>Köter</term><termNote type="administrativeStatus">deprecatedTerm-admn-sts</termNote></tig>
<ntig><termGrp><term>Hund</term><termNote type="administrativeStatus">preferredTerm-admn-sts</termNote></termGrp></ntig>
</langSet><langSet xml:lang="fr"><tig><term>chien</term></tig></langSet></termEntry></body></text></martif>"""
TBX_3 = re.sub("</?termGrp>", "", TBX).replace('martif type="TBX"', 'tbx xmlns="urn:iso:std:iso:30042:ed-2"')
for old, new in {"martif": "tbx", "termEntry": "conceptEntry", "langSet": "langSec", "n?tig": "termSec"}.items():
    TBX_3 = re.sub(old, new, TBX_3)
GLOSSARIES = {
    "two.tbx": TBX,
    "three.tbx": TBX_3,
    "header.csv": "\ufeffGerman;English\r\nHund;dog\r\nRüde;dog\r\nHund;dog\r\nKatze;\r\n",
    "bare.tsv": "dog\tHund\ndog\tRüde\n",
    "roles.csv": "Term,Translation\ndog,Hund\ndog,Rüde\n",
    "deepl.csv": "dog,Hund,EN,DE\ndog,chien,EN,FR\ndog,Rüde,EN,DE\n",
    "rows.csv": "id,sourceLang,targetLang,sourceString,targetString\n"
    "1,en,de-DE,dog,Hund\n2,en,fr,dog,chien\n3,en,de-DE,dog,Rüde\n",
}


@pytest.mark.parametrize("name", [*GLOSSARIES, "book.xlsx"])
@pytest.mark.parametrize("languages", [None, SEVERAL])
def test_each_format_gives_alternatives(tmp_path, name, languages):
    if name in GLOSSARIES:
        (tmp_path / name).write_text(GLOSSARIES[name], "utf-8")
    else:
        book = openpyxl.Workbook()
        for row in [("en", "de"), ("dog", "Hund"), ("dog", "Rüde")]:
            book.active.append(row)
        book.save(tmp_path / name)
    assert found(tmp_path / name, "a dog, a cat", EN_DE, languages) == [("dog", "Hund", "Rüde")]


def test_each_direction_has_its_own_terms(tmp_path):
    (path := tmp_path / "a.tbx").write_text(TBX, "utf-8")
    assert found(path, "hound Hund", EN_FR, SEVERAL) == [("hound", "chien")]
    assert found(path, "dog Hund", Direction("mul", "fr"), SEVERAL) == [("dog", "chien"), ("Hund", "chien")]
    (path := tmp_path / "a.csv").write_text("en,de\ndog,Hund\n")
    assert found(path, "dog", EN_FR, SEVERAL) == []
    unnamed = Glossary({"dog": "Hund"})
    unnamed.index(SEVERAL, EN_DE)
    with pytest.raises(UserError, match="cannot serve both de and fr"):
        unnamed.index(SEVERAL, EN_FR)


def test_terms_may_look_like_identifiers_and_be_in_the_encoding_of_the_input(tmp_path):
    (path := tmp_path / "a.csv").write_bytes("en,de\ne-mail,Mail\nlog-in,Zugänge\n".encode("cp1252"))
    [term] = pickle.loads(pickle.dumps(Glossary(path, "cp1252").index(None, EN_DE))).find("log-in")
    assert term.targets == ("Zugänge",)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "en,fr\ndog,chien\n", "both en and de; the glossary must name the two languages"),
        ("a.csv", "en,de\ndog,Hund\nyes, please,ja\n", "line 3: cannot tell"),
        ("a.tbx", TBX[:-9], "not valid XML"),
        ("a.pdf", "%PDF", "unknown file extension"),
    ],
)
def test_a_bad_file_is_refused_before_any_line_comes(load, tmp_path, name, text, message):
    (tmp_path / name).write_text(text, "utf-8")
    with pytest.raises(UserError, match=message):
        load(toy_transformer()).translate([], glossary=tmp_path / name)


@pytest.mark.parametrize(
    "options", [{"glossary": {"a": None}}, {"memory": 3}, {"memory": "no.tmx"}, {"glossary": {"a": "b"}, "raw": True}]
)
def test_bad_options_are_refused(load, options):
    with pytest.raises(UserError, match=r"glossary|memory"):
        load(toy_transformer()).translate(["A dog."], **options)


@pytest.mark.parametrize(
    "options", [{"beam": 1}, {"nbest": 3}, {"temperature": 1.0, "nbest": 2}], ids=["greedy", "nbest", "samples"]
)
def test_a_random_model_writes_every_term(load, options):
    glossary = {"dog": "Wauwau", "big garden": "großer Park", "14 days": "2 Wochen", "cat": ["猫", "Mieze"]}
    lines = {
        "The dog sees {name}.": ["Wauwau", "{name}"],
        "A cat is in the <b>big</b> garden for 14 days.": ["猫|Mieze", "großer Park", "2 Wochen"],
        "A dog, a dog, a dog and a dog.": ["Wauwau.*Wauwau.*Wauwau.*Wauwau"],
    }
    results = load(toy_transformer()).search(lines, glossary=glossary, **options)
    for wanted, ranked in zip(lines.values(), results, strict=True):
        for each in ranked:
            assert all(re.search(term, re.sub("</?b>", "", each.text), re.IGNORECASE) for term in wanted), each.text


def test_the_models_own_form_or_alternative_needs_no_second_search(scripted):
    translator = scripted(lambda source: "Mit den Hunden und einer Mieze.")
    glossary = {"dog": "Hund", "cat": ["Katze", "Mieze"]}
    assert translator.translate(["With dog and cat."], glossary=glossary) == ["Mit den Hunden und einer Mieze."]
    assert translator.searches == 1


def test_a_term_takes_its_own_place_and_none_in_protected_text(scripted):
    kept = "<code>dog</code>, http://dog.org/dog, {dog}, dog_id and my dog"
    lines = [f"The dog sees {kept}.", "THE DOG SLEEPS IN THE SNOW."]
    results = scripted(str).translate(lines, glossary={"dog": "Hund"}, protect="my dog")
    assert results == [f"The Hund sees {kept}.", "THE HUND SLEEPS IN THE SNOW."]


def test_a_term_may_hold_characters_that_the_model_cannot_read(scripted):
    lines = ["We see 東京 and <code>東京</code> today.", "東京", "We like C⊕ a lot."]
    results = scripted(str).translate(lines, glossary={"東京": "Tokio", "C⊕": "Cis"})
    assert results == ["We see Tokio and <code>東京</code> today.", "Tokio", "We like Cis a lot."]


def test_a_target_keeps_its_signs_beside_markup(load):
    glossary = {"dog": ["F&E", "Q&A"]}
    assert re.search("F&E|Q&A", load(toy_transformer()).translate(["The <b>old</b> dog."], glossary=glossary)[0])


@pytest.mark.parametrize(
    ("forced", "expected"),
    [
        ("Der Hund spielt. Wachhund.", "Der Wachhund spielt."),
        ("Der Hund spielt Wachhund.", "Der Wachhund spielt."),
        ("Ein Wachhund spielt.", "Ein Wachhund spielt."),
    ],
)
def test_a_term_that_search_only_appends_replaces_the_models_own_word(scripted, forced, expected):
    answers = iter(["Der Hund spielt.", forced])
    translator = scripted(lambda source: next(answers))
    tokenizer = translator.tokenizer

    def align(sources, targets):
        """Link the second word of the translation to `dog`, and all others to the full stop."""
        [text] = tokenizer.decode([targets[0][:-1]])
        matrix = np.zeros((len(targets[0]) - 1, len(sources[0]) - 1))
        for row, (_, end) in zip(matrix, tokenizer.offsets(text, target=True), strict=True):
            row[len(tokenizer.split("The dog")) - 1 if len(text[:end].split()) == 2 else -1] = 1
        return [matrix]

    translator.searcher.align = align
    assert translator.translate(["The dog plays."], glossary={"dog": ["Wachhund", "Rüde"]}) == [expected]


def test_a_label_that_is_only_a_term_needs_no_model(scripted):
    translator, glossary = scripted(str), {"face mask": "masque"}
    lines = ["face mask", "• <b>Face mask</b>:", "FACE MASK"]
    assert translator.translate(lines, glossary=glossary) == ["masque", "• <b>Masque</b>:", "MASQUE"]
    assert not translator.searches


def test_a_term_that_nothing_brings_is_inserted_with_a_warning(scripted):
    [[result]] = scripted(lambda source: "Er schläft.").search(["The dog sleeps."], glossary={"dog": "Hund"})
    assert "Hund" in result.text and "left out Hund" in result.warnings[0]


def test_a_term_that_is_inserted_before_a_full_stop_is_a_word_of_its_own(scripted, monkeypatch):
    monkeypatch.setattr("nmt.translation.restoring._aligned_range", lambda start, end, links: links.words[-1])
    translator = scripted(lambda source: "Er schläft.")
    assert translator.translate(["The dog sleeps."], glossary={"dog": "Hund"}) == ["Er schläft Hund."]


def test_workers_follow_a_glossary_that_changes(scripted, tmp_path):
    translator, path = scripted(str), tmp_path / "terms.tsv"
    translator.spreader.cores = 2
    for target in ("Hund", "Wauwau"):
        path.write_text(f"en\tde\ndog\t{target}\n")
        assert translator.translate(["The dog sleeps."] * 16, glossary=path) == [f"The {target} sleeps."] * 16
    assert translator.spreader.workers
    translator.spreader.stop()


@pytest.mark.parametrize("option", ["glossary", "memory"])
def test_a_stopped_job_notices_other_entries(tmp_path, monkeypatch, option):
    model, entries, output = save_toy(tmp_path / "model", toy_transformer()), tmp_path / "a.tsv", tmp_path / "out"
    (tmp_path / "in").write_text("dog\n")

    def stop(*_):
        raise KeyboardInterrupt

    entries.write_text("en\tde\ndog\tHund\n")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("nmt.translation.jobs.xopen", lambda *_, **__: stop())
        files.translate_file(model, tmp_path / "in", output, **{option: entries})
    assert list(tmp_path.glob("out.nmt-partial/*.part"))
    entries.write_text("en\tde\ndog\tTier\n")
    nmt.translate_file(model, tmp_path / "in", output, **{option: entries})
    assert output.read_text() == "Tier\n"


def test_the_memory_gives_exact_matches_that_people_have_approved(scripted, tmp_path):
    units = [("A dog.", "Alt."), ("A dog.", "Ein Hund."), ("Café", "Kaffee")]
    entries = "".join(f'msgctxt "{n}"\nmsgid "{a}"\nmsgstr "{b}"\n\n' for n, (a, b) in enumerate(units))
    (path := tmp_path / "de.po").write_text(f'{entries}#, fuzzy\nmsgid "A cat."\nmsgstr "Unsicher."\n', "utf-8")
    lines = ["  A dog. ", "a dog.", "", "A cat.", "Cafe\u0301"]
    results = [ranked[0] for ranked in scripted(str).search(lines, memory=path, glossary={"Café": "Bar"})]
    assert [each.text for each in results] == ["  Ein Hund.", "a dog.", "", "A cat.", "Kaffee"]
    assert [each.from_memory for each in results] == [True, False, False, False, True]


def test_the_memory_brings_no_formatting_of_another_document():
    memory = Memory({"a": 'x <x id="1"/>', '<g id="1">b</g>': '<g id="1">y</g>'})
    assert list(memory.index(None, EN_DE)) == ['<g id="1">b</g>']


def test_the_command(cli, tmp_path):
    model = save_toy(tmp_path / "model", toy_transformer())
    (tmp_path / "terms.csv").write_text("en,de\ndog,Wauwau\n")
    (tmp_path / "memory.jsonl").write_text('{"en": "A cat.", "de": "Eine Katze."}\n')
    options = ["--glossary", "terms.csv", "--memory", "memory.jsonl", "--alignment", "--format", "jsonl"]
    result = cli("translate", "--model", model, *options, input="A dog.\nA cat.\n\n", cwd=tmp_path)
    dog, cat, empty = map(json.loads, result.stdout.splitlines())
    assert "Wauwau" in dog["text"] and not dog["from_memory"] and 0 <= dog["confidence"] < 1
    assert (cat["text"], cat["from_memory"], cat["confidence"]) == ("Eine Katze.", True, 1)
    assert re.fullmatch(r"[01]-[01]( [01]-[01])*", cat["alignment"]) and empty["alignment"] == ""
    refused = cli("translate", "--model", model, "--alignment")
    assert refused.returncode == 2 and "--format jsonl" in refused.stderr

"""Ordinary text through a model: nothing is lost, altered or invented, however poor the model is."""

import json
import pickle
import random
import re
from collections import Counter
from dataclasses import replace

import pytest
from lxml import etree

from nmt import Translator
from nmt.search.beam import Hypothesis
from nmt.search.options import Options
from nmt.text.direction import Direction
from nmt.token_ids import EOS
from nmt.translation.segment import Segment
from tests.marians import marian_tokenizer
from tests.toys import favour, sample_lines, save_toy, toy_transformer

CAT, KATZE = "The big cat sleeps in the snow.", "Die große Katze schläft im Schnee."
DOG, HUND = "The dog sees a horse.", "Der Hund sieht ein Pferd."
SPANS = ["{name}", "%1$s", "{{ count }}", "&amp;", "🐶", "https://zh.wikipedia.org/wiki/北京", "2024-05-03", "7351"]
MARKED = [f"The dog sees {span} in the <b>big garden</b>." for span in SPANS]


def assert_whole(lines, results):
    for line, ranked in zip(lines, results, strict=True):
        for text, _, _ in ranked:
            assert all(text.count(span) == line.count(span) for span in [*SPANS, "<b>", "</b>"]), text
            assert text.index("<b>") < text.index("</b>")


@pytest.fixture
def scripted(load):
    """Makes a Translator whose search answers with a function of the source's text. It ignores all constraints."""

    def scripted(answer):
        translator = load(toy_transformer())
        tokenizer = translator.tokenizer

        def search(requests, *arguments, **keywords):
            sources = tokenizer.decode([request.source[:-1] for request in requests])
            return [[Hypothesis(-1.0, -1.0, tokenizer.split(answer(source)))] for source in sources]

        translator.searcher.search = search
        return translator

    return scripted


@pytest.mark.parametrize("line", ["5", "50%", "***", "©", "😀", "  1. ", "{name}", "<br/>", "%s: %d", "http://a.org"])
def test_a_line_without_words_is_copied(trained, line):
    assert trained.translate([line]) == [line.rstrip()]


@pytest.mark.parametrize(
    "mark",
    ["• ", "- ", "-", "A. ", "A1. ", "1.2 ", "1. ", "(a) ", "2.1.3 ", "    ", "\t* ", "1.\t", "## ", "- [x] ", "😀 "],
)
def test_list_marks_and_indentation_stay(trained, mark):
    assert trained.translate([mark + CAT]) == [mark + KATZE]


@pytest.mark.parametrize("odd", ["big\u00a0cat", "big  cat", "b\u00adig cat", "big \u200bcat", "ｂig cat\u200e"])
def test_invisible_and_rare_characters_make_no_difference(trained, odd):
    assert trained.translate([CAT.replace("big cat", odd)]) == [KATZE]


@pytest.mark.parametrize(
    "frame", ['"{} {}"', "({} {})", "“{} {}”", "[{}] ({})", "<p>{}</p><p>{}</p>", "{}<br>{}", "{}\\n{}", "{} {} 🎉"]
)
def test_sentences_keep_the_marks_around_them(trained, frame):
    assert trained.translate([frame.format(CAT, DOG)]) == [frame.format(KATZE, HUND)]


@pytest.mark.parametrize(
    ("opener", "closer"), [("<b>", "</b>"), ("**", "**"), ('<g id="1">', "</g>"), ("[", "](a.html)")]
)
def test_tags_go_around_the_matching_words(trained, opener, closer):
    source = "I know that the cat {}sleeps{} in the snow."
    expected = "Ich weiß, dass die Katze im Schnee {}schläft{}."
    assert trained.translate([source.format(opener, closer)]) == [expected.format(opener, closer)]


@pytest.mark.parametrize("end", ["TV.", "the U.S.", "plan B.", "Main St.", "12.", "etc.", "home..."])
def test_no_sentence_is_dropped_by_a_model_that_stops_after_one(scripted, end):
    translator = scripted(lambda source: re.sub(r"(?<=\.) Children.*", "", source))
    line = f"The tired dancer and the big cat look at {end} Children play."
    assert translator.translate([line]) == [line]


def test_a_short_last_sentence_is_brought_back_even_if_the_rest_gets_shorter(scripted):
    translator = scripted(lambda source: source.replace("We smile.", "or so or") if "dog" in source else source)
    line = "The tired dancer and the big dog look at the old horse in the U.S. We smile."
    assert translator.translate([line]) == [line]


def test_a_name_in_code_is_neither_recased_nor_mistaken_for_a_word(scripted):
    translator = scripted(lambda source: re.sub(r"(?<=\.) Children.*", "", source).replace("dog", "Hund"))
    lines = ["The Big Cat Sees A <code>foo</code> Horse In The U.S. Children Play.", "The dog sees `Hund` now."]
    first, second = translator.translate(lines)
    assert "<code>foo</code>" in first and second == "The Hund sees `Hund` now."


def test_bytes_that_spell_no_character_are_removed(scripted):
    assert scripted(lambda source: source + "\ufffd").translate([CAT]) == [CAT]


def test_a_dropped_clause_is_brought_back(scripted):
    line = "The big cat sleeps in the snow; the dog sees a horse"
    assert scripted(lambda source: re.sub(r"(?<=;) .*", "", source)).translate([line]) == [line]


def test_a_name_is_not_split_from_its_title_or_initial(scripted):
    translator = scripted(lambda source: f"«{source.replace('Mr.', 'Herr')}»")
    lines = ["The dog sees Mr. Smith in the park.", "The dog sees J. Smith and the U.S. team."]
    assert [text.count("«") for text in translator.translate(lines)] == [1, 1]


def test_a_substitute_never_joins_the_digits_beside_it(scripted):
    assert scripted(str).translate(["The dog has 12\u00ad{name} and 5%1$s."]) == ["The dog has 12 {name} and 5%1$s."]


def test_a_scrap_of_a_number_is_removed(scripted):
    translator = scripted(lambda source: source.replace("7351", "7351 or 51"))
    assert translator.translate(["The dog is 7351 today."]) == ["The dog is 7351 or today."]


def test_a_garbled_number_is_repaired_and_raw_output_is_not(scripted):
    translator = scripted(lambda source: "Die Katze wiegt 25 kg.")
    assert translator.translate(["The cat has 2.5 kg."]) == ["Die Katze wiegt 2,5 kg."]
    assert translator.translate(["The cat has 2.5 kg."], raw=True) == ["Die Katze wiegt 25 kg."]


@pytest.mark.parametrize(
    ("line", "answer", "warning"),
    [
        ("The dog sees {name}.", "Der Hund sieht.", "the model left out {name}"),
        ("The dog runs 10 miles.", "Der Hund läuft 16 km.", "the number 10 may be missing or wrong"),
        ("The dog is 12.", "Der Hund ist 12 oder 57.", "the number 57 is not in the source"),
        ("The %s sees %d here.", "Hier sieht 50 der 40.", "placeholders without a name or number have changed order"),
        (" ".join(["the dog sees the horse and"] * 8), "a", "much shorter than its source"),
    ],
)
def test_what_cannot_be_repaired_is_reported(scripted, line, answer, warning):
    [[found]] = pickle.loads(pickle.dumps(scripted(lambda source: answer).search([line])))
    assert any(warning in each for each in found.warnings)


@pytest.mark.parametrize("options", [{"beam": 1}, {"nbest": 3}, {"temperature": 1, "nbest": 3}], ids=str)
@pytest.mark.parametrize("end_bonus", [0, 40], ids=["random", "ends at once"])
def test_every_span_comes_through_any_model(load, options, end_bonus):
    results = load(favour(toy_transformer(), {EOS: end_bonus})).search(MARKED, **options)
    assert_whole(MARKED, results)
    assert all(ranked == sorted(ranked, key=lambda each: -each.score) for ranked in results)


def test_every_span_comes_through_an_ensemble(load):
    assert_whole(MARKED, load(toy_transformer(), toy_transformer(seed=1)).search(MARKED, beam=2))


def test_every_span_comes_through_the_lossy_tokenizer_of_an_imported_model(tmp_path):
    tokenizer = marian_tokenizer(tmp_path / "pieces", tags=[])
    save_toy(tmp_path / "model", toy_transformer(len(tokenizer)), tokenizer)
    assert_whole(MARKED, Translator.load(tmp_path / "model", precision="fp32").search(MARKED, beam=1))


def test_random_nests_of_tags_stay_well_formed(trained):
    rng = random.Random(0)

    def nest(words):
        if len(words) == 1:
            return words[0] + rng.choice(["", "", "<x/>"])
        at, name = rng.randrange(1, len(words)), rng.choice("abi")
        return rng.choice(["{1} {2}", "<{0}>{1}</{0}> {2}", "{1} <{0}>{2}</{0}>"]).format(
            name, nest(words[:at]), nest(words[at:])
        )

    def shape(line):
        tree = etree.fromstring(f"<line>{line}</line>")
        return Counter(tuple(parent.tag for parent in [node, *node.iterancestors()]) for node in tree.iter())

    single = sample_lines("test.en")[:30]
    plain = single + [f"{line} {DOG}" for line in single]
    lines = [nest(line.split()) for line in plain]
    for line, text, expected in zip(lines, trained.translate(lines), trained.translate(plain), strict=True):
        assert shape(text) == shape(line) if expected.count(HUND) == 0 else shape(text).total() == shape(line).total()
        assert re.sub("<[^>]*>", "", text) == expected


@pytest.mark.parametrize(
    "line",
    [
        "<i>" * 5000 + CAT + "</i>" * 5000,
        "<b>cat </i>dog " * 300,
        "</b>" * 5000 + CAT + "<b>" * 5000,
        " ".join(f"cat {1000 + n}" for n in range(200)),
    ],
    ids=["nested", "crossed", "unbalanced", "numbers"],
)
def test_nothing_is_lost_from_a_crowded_line(trained, line):
    [text] = trained.translate([line], beam=1)
    assert Counter(re.findall(r"</?[bi]>|\d{4}", text)) == Counter(re.findall(r"</?[bi]>|\d{4}", line))


def test_the_quick_plan_for_plain_lines_equals_the_full_one(trained):
    planner, options, rng = trained.pipeline.steps(Direction("en", "de")).planner, Options(1, 1.0), random.Random(0)
    parts = ["the", "The", "CAT", "a", " ", " ", " ", ",", ".", "?", "-", "'", "1", "(", ")"]
    lines = ["".join(rng.choices(parts, k=rng.randint(1, 7))).strip() for _ in range(3000)]
    plain = [line for line in lines + sample_lines("test.en") if planner.plain_line.fullmatch(line)]
    assert len(plain) > 300
    for line in plain:
        [quick], [full] = (
            planner.plan(line, options),
            planner._all_steps(line, Segment(line, direction=planner.direction), options),
        )
        assert replace(quick, spans=list(quick.spans)) == replace(full, spans=list(full.spans))


def test_the_command_protects(cli, trained_run):
    lines = f"  {CAT}\nThe dog sees Big Cat.\n"
    result = cli("translate", "--model", trained_run, "--protect", "Big Cat", "--format", "jsonl", input=lines)
    first, second = map(json.loads, result.stdout.splitlines())
    assert (first["text"], first["warnings"]) == (f"  {KATZE}", [])
    assert second["text"].count("Big Cat") == 1


def test_the_command_reports(cli, tmp_path):
    """An untrained model goes wrong on every CPU. What a trained one writes depends on the CPU that trained it."""
    model, lines = save_toy(tmp_path / "model", toy_transformer()), "***\nThe dog runs 10 miles, 16 miles or 1 mile.\n"
    result = cli("translate", "--model", model, "--format", "jsonl", input=lines)
    first, second = map(json.loads, result.stdout.splitlines())
    assert not first["warnings"] and second["warnings"]
    assert "1 of 2 lines may be translated wrongly" in result.stderr


@pytest.mark.parametrize("label", ["{name}: ", "%s - ", "• {0} – ", "https://a.org/x: "])
def test_a_protected_label_stays_before_its_sentence(scripted, label, monkeypatch):
    monkeypatch.setattr("nmt.translation.characters.Characters.unreadable", lambda *_: set())  # the toy has no colon
    translator = scripted(lambda source: "Falsch 40." if "40" in source else "Der Hund sieht.")
    assert translator.translate([f"{label}The dog sees."]) == [f"{label}Der Hund sieht."]


@pytest.mark.parametrize(
    ("line", "answer", "expected"),
    [
        ("The dog sees {name} here.", "Der Hund sieht 40er hier.", "Der Hund sieht {name} hier."),
        ("The dog sees {name} here.", "Der Hund sieht 40ko hier.", "Der Hund sieht {name}ko hier."),
        ("The dog sees the cat of {name}.", "Der Hund sieht 40s Katze.", "Der Hund sieht {name}s Katze."),
        ("The dog sees the {n}th cat.", "Der Hund sieht die 40te Katze.", "Der Hund sieht die {n}te Katze."),
    ],
)
def test_a_placeholder_does_not_gain_the_ending_of_a_number(scripted, line, answer, expected):
    assert scripted(lambda _: answer).translate([line]) == [expected]

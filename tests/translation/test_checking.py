"""Word alignment and confidence, which show a reviewer what to check. The sample text is model-written."""

import numpy as np
import pytest

from nmt.search.options import Options
from nmt.translation.aligning import Side
from nmt.translation.joining import Translation, join
from nmt.translation.linking import choose_links
from nmt.translation.segment import Segment
from tests.toys import save_toy, toy_transformer

SOURCE, TARGET = "I know that the cat sleeps in the snow.", "Ich weiß, dass die Katze im Schnee schläft."


def test_words_are_linked_across_a_change_of_order():
    scores = np.zeros((5, 5))
    scores[range(5), order := [0, 1, 4, 2, 3]] = 6
    assert np.argwhere(choose_links(scores)).tolist() == [[i, j] for i, j in enumerate(order)]


def test_each_sentence_is_aligned_by_itself(load):
    sources, targets = [SOURCE, f"{SOURCE}  {SOURCE}"], [TARGET, f"{TARGET} {TARGET}"]
    one, two = load(toy_transformer()).align(sources, targets)
    assert one and two == [*one, *((i + 9, j + 8) for i, j in one)]


def test_a_translation_has_the_links_that_align_gives(load):
    translator, lines = load(toy_transformer()), ["  A <b>dog</b> sees {name}.", "", "5"]
    found = [ranked[0] for ranked in translator.search(lines, alignment=True)]
    assert [each.alignment for each in found] == translator.align(lines, [each.text for each in found])
    assert [each.alignment for each in found[1:]] == [[], [(0, 0)]]


@pytest.mark.parametrize(
    ("line", "read"), [("京都 の CPU は 1 台 。", "京都のCPUは1台。"), ("a  dog ( big ) , too .", "a dog (big), too.")]
)
def test_the_model_reads_words_that_a_tool_has_split_as_ordinary_text(line, read):
    side = Side.of(line)
    assert side.text == read
    words = ["".join(char for char, own in zip(*side, strict=True) if own == n) for n in range(len(line.split()))]
    assert words == line.split()


def test_a_pair_of_any_length_gets_links_within_its_words(load):
    numbers = " ".join(map(str, range(1000)))
    pairs = [(numbers, numbers), ("x" * 9000, "y"), ("dog", ""), ("a ▁ \u200b b", "<s> ▁")]
    found = load(toy_transformer()).align(*zip(*pairs, strict=True))
    for (source, target), links in zip(pairs, found, strict=True):
        assert all(0 <= i < len(source.split()) and 0 <= j < len(target.split()) for i, j in links)
    assert max(found[0])[0] > 900


def test_the_command_prints_a_line_for_each_pair(cli, tmp_path):
    (tmp_path / "a.en").write_text("dog\n\ncat\n")
    (tmp_path / "a.de").write_text("Hund\nleer\nKatze\n")
    model = save_toy(tmp_path / "model", toy_transformer())
    result = cli("align", "--model", model, "--source", "a.en", "--target", "a.de", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, "0-0\n\n0-0\n")


@pytest.mark.parametrize("options", [{"nbest": 2}, {"raw": True}, {"temperature": 1.0}, {"glossary": {"dog": "Hund"}}])
def test_every_kind_of_line_has_a_confidence(load, options):
    lines = ["", " ", "12", "{x}", "😀", "<b>A</b> dog %s", "A DOG", "A dog. A cat."]
    assert all(
        0 <= each.confidence <= 1 for ranked in load(toy_transformer()).search(lines, **options) for each in ranked
    )


def test_likelier_pieces_give_more_confidence(load):
    translator, found = load(toy_transformer()), []
    for log_prob in (-0.1, -1.0):
        translator.searcher.score_tokens = lambda _, targets, each=log_prob: [[each] * len(ids) for ids in targets]
        found.append(translator.search([SOURCE])[0][0].confidence)
    assert found[0] > found[1]


def test_a_line_has_the_mean_confidence_of_its_sentences_by_length():
    results = iter([[Translation("Ja.", -1, -1).rated(0.2)], [Translation("Nein nie.", -1, -1).rated(0.6)]])
    [line] = join([Segment("Yes."), " ", Segment("No, never.")], results, Options(1, 1.0), scored=True)
    assert line.confidence == pytest.approx(0.5)


def test_plain_translation_spends_nothing_on_confidence(load):
    translator = load(toy_transformer(), precision="auto")
    translator.searcher.score_tokens = None
    assert translator.translate(["A dog."]) and translator.search(["A dog."], scored=False)[0][0].confidence is None

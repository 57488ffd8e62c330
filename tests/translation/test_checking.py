"""Word alignment and confidence, which show a reviewer what to check. The sample text is model-written."""

import pytest

from nmt.translation.aligning import Side
from tests.toys import sample_lines, save_toy, toy_transformer

SOURCE, TARGET = "I know that the cat sleeps in the snow.", "Ich weiß, dass die Katze im Schnee schläft."
LINKS = {(4, 4), (8, 6), (5, 7)}  # cat, snow and sleeps


def test_words_are_linked_across_a_change_of_order_and_in_each_sentence(trained):
    one, two = trained.align([SOURCE, f"{SOURCE}  {SOURCE}"], [TARGET, f"{TARGET} {TARGET}"])
    assert set(one) >= LINKS and len(one) < 24  # of 72 possible links
    assert two == [*one, *((i + 9, j + 8) for i, j in one)]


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


def test_text_like_the_training_text_gets_more_confidence_than_nonsense(trained):
    lines = sample_lines("test.en")[:30]
    usual, odd = (
        [ranked[0].confidence for ranked in trained.search(texts)]
        for texts in (lines, [line[-2::-1].capitalize() + "." for line in lines])
    )
    assert all(0 <= each <= 1 for each in usual + odd)
    assert sum(map(float.__gt__, usual, odd)) >= 25


def test_a_line_of_several_sentences_has_a_confidence_between_theirs(trained):
    lines = [SOURCE, "Quinces juggle with the zebu."]
    first, second, both = (ranked[0].confidence for ranked in trained.search([*lines, " ".join(lines)]))
    assert min(first, second) < both < max(first, second)


def test_plain_translation_spends_nothing_on_confidence(load):
    translator = load(toy_transformer(), precision="auto")
    translator.searcher.score_tokens = None
    assert translator.translate(["A dog."]) and translator.search(["A dog."], scored=False)[0][0].confidence is None

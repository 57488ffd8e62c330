import random

import pytest
from sacrebleu.metrics import BLEU, CHRF

from nmt.text.ngrams import bleu_statistics, chrf_statistics

PIECES = [*"aab19.,-(')&狗犬😀", " ", " ", " ", " ", "  ", "\xa0", "\u3000", "&amp;", "&quot;", "<skipped>", "ab ab"]


def random_texts(seed, count):
    """So few symbols that n-grams repeat, lengths tie and lines are empty."""
    rng = random.Random(seed)
    return [["".join(rng.choices(PIECES, k=rng.randrange(25))) for _ in range(300)] for _ in range(count)]


@pytest.mark.parametrize("references", [1, 3])
@pytest.mark.parametrize("tokenizer", ["13a", "intl", "zh", "char", "none"])
def test_bleu_counts_equal_sacrebleus_in_every_segment(tokenizer, references):
    hypotheses, *texts = random_texts(references, 1 + references)
    bleu = BLEU(tokenize=tokenizer, force=True)
    assert bleu_statistics(bleu, hypotheses, texts).tolist() == bleu._extract_corpus_statistics(hypotheses, texts)


@pytest.mark.parametrize("references", [1, 3])
@pytest.mark.parametrize("word_order", [0, 2])
def test_chrf_counts_equal_sacrebleus_in_every_segment(word_order, references):
    hypotheses, *texts = random_texts(references, 1 + references)
    chrf = CHRF(word_order=word_order)
    assert chrf_statistics(chrf, hypotheses, texts).tolist() == chrf._extract_corpus_statistics(hypotheses, texts)


@pytest.mark.parametrize(("hypothesis", "reference"), [("", ""), ("", "a b"), ("a b", ""), ("a", "b")])
def test_texts_without_any_match(hypothesis, reference):
    for count, metric in [(bleu_statistics, BLEU()), (chrf_statistics, CHRF(word_order=2))]:
        texts = [hypothesis], [[reference]]
        assert count(metric, *texts).tolist() == metric._extract_corpus_statistics(*texts)

import tracemalloc

import numpy as np
import pytest
from sacrebleu.metrics import BLEU, CHRF

from nmt.errors import UserError
from nmt.text import bootstrap
from nmt.text.comparison import compare
from nmt.text.metrics import Metrics


def sentence(words):
    return " ".join(f"w{number}" for number in range(words))


def test_each_length_bucket_scores_as_its_lines_alone():
    references = [sentence(words) for words in (9, 60, 10, 5, 19, 75, 59)]
    hypotheses = [line.replace("w3", "x").replace("w12 ", "") for line in references]
    (system,) = compare({"a": hypotheses}, [references], Metrics("en"), by_length=True).systems
    expected = {(0, 9): [0, 3], (10, 19): [2, 4], (40, 59): [6], (60, None): [1, 5]}
    assert [(bucket.min_words, bucket.max_words) for bucket in system.by_length] == list(expected)
    for bucket, lines in zip(system.by_length, expected.values(), strict=True):
        texts = [hypotheses[line] for line in lines], [[references[line] for line in lines]]
        assert bucket.lines == len(lines)
        assert bucket.scores == {"bleu": BLEU().corpus_score(*texts).score, "chrf": CHRF().corpus_score(*texts).score}


def test_chinese_lengths_are_in_characters():
    lines = ["我们今天下午在花园里看见了一只小狗。"]
    assert compare({"a": lines}, [lines], Metrics("zh"), by_length=True).systems[0].by_length[0].min_words == 10


def test_a_copy_of_the_baseline_is_not_significantly_different(caplog):
    references = [sentence(words) for words in range(5, 30)]
    lines = [line.replace("w3", "x") for line in references]
    systems = compare({"a": lines, "copy": lines, "better": references}, [references], Metrics("en")).systems
    assert [system.paired["bleu"].significant for system in systems[1:]] == [False, True]
    assert "copy: its BLEU is 0.00 from the baseline's in every resample" in caplog.text
    assert "better" not in caplog.text


def test_resampling_holds_only_some_resamples_at_once(monkeypatch):
    metrics = Metrics("en", ["bleu"])
    statistics = {"bleu": np.random.default_rng(0).integers(1, 9, (2, 2001, 10)).astype(float)}
    at_once = bootstrap.resample(metrics, statistics)
    monkeypatch.setattr(bootstrap, "WEIGHTS_AT_ONCE", 15_000)
    tracemalloc.start()
    in_parts = bootstrap.resample(metrics, statistics)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(in_parts["bleu"], at_once["bleu"])
    assert peak < 2001 * bootstrap.RESAMPLES  # not a byte for each line of each resample


@pytest.mark.parametrize(
    ("systems", "references", "message"),
    [
        ({"a": ["x"]}, [["x", "y"]], "a has 1 lines but reference 1 has 2"),
        ({"a": ["x"]}, [["x"], []], "reference 2 has 0 lines"),
        ({"a": ["x"]}, ["x"], "a list of lines"),
        ({}, [["x"]], "at least one"),
        ({"a": ["x", sentence(2001)]}, [["x", "y"]], "a, line 2: over TER's limit of 2000 words"),
    ],
)
def test_unfit_texts_are_refused(systems, references, message):
    with pytest.raises(UserError, match=message):
        compare(systems, references, Metrics("en", ["ter"]))

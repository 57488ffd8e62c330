import json
import re

import sabotage
import sacrebleu

from nmt import Translator
from nmt.data.prepare import load_prepared

LONG = sabotage.constant("nmt.training.recipe.LONG_RUN", 0)


def valid(sample):
    return f"data.valid={{source: {sample}/valid.en, target: {sample}/valid.de}}"


def stored_penalty(run):
    return json.loads((run.model / "config.json").read_text())["length_penalty"]


def test_a_long_run_stores_the_length_penalty_that_is_best_on_validation(run, sample):
    log = run.train("train.noise=0", "decode.beam=5", "train.valid_every=50", valid(sample), before=LONG)
    tried = [
        float(penalty) for penalty in re.findall(r"\d at ([\d.]+)", log.split("by length penalty")[1].splitlines()[0])
    ]
    translator, pairs = Translator.load(run.path, device="cpu"), load_prepared(run).valid
    scores = [
        sacrebleu.corpus_bleu(translator.translate(pairs.sources, length_penalty=each), [pairs.targets]).score
        for each in tried
    ]
    assert len(set(scores)) > 1
    assert stored_penalty(run) == tried[scores.index(max(scores))]


def test_a_length_penalty_that_is_set_is_kept(run, sample):
    assert "by length penalty" not in run.train("decode.length_penalty=0", valid(sample), before=LONG)
    assert stored_penalty(run) == 0


def test_a_run_with_noise_and_consistency_resumes_exactly(run, undisturbed):
    settings = "train.noise=0.3", "train.consistency=1"
    run.train(*settings, before=sabotage.signal_in(sabotage.STEP, 17, 15), status=143)
    run.train(*settings)
    assert run.outcome == undisturbed(*settings).outcome != undisturbed().outcome
    assert Translator.load(run.path).info.stand_ins

"""The sampled softmax against the exact one."""

from signal import SIGTERM

import numpy as np
import pytest
import torch
from sabotage import STEP, constant, signal_in, together

from nmt.runtime.ranks import Ranks
from nmt.training import sampled_softmax
from nmt.training.sampled_softmax import Columns, ColumnSampler
from tests.training.test_step import copying_batches, gradient, learner

COUNTS = 1e6 / np.arange(1, 8001)


def test_every_target_is_scored_and_the_denominator_is_estimated_without_bias():
    sampler, targets = ColumnSampler(COUNTS, seed=1, ranks=Ranks()), torch.arange(4, 8000, 40).view(10, -1)
    terms = torch.from_numpy(COUNTS**0.5 * np.random.default_rng(0).lognormal(size=len(COUNTS)))
    draws = [sampler.draw(targets, step) for step in range(200)]
    for ids, correction in draws:
        assert len(ids) < 2000 and ids[0] == 0 and torch.isin(targets, ids[correction == 0]).all()
    estimates = torch.stack([terms[ids] @ correction.exp().double() for ids, correction in draws])
    assert estimates.std() > 0 and estimates.mean().item() == pytest.approx(terms.sum().item(), rel=0.01)


@pytest.mark.parametrize("consistency", [0, 1.5])
def test_the_gradient_is_that_of_the_formula(consistency):
    ours, plain, batch = learner(consistency=consistency), learner(plain=True).model, copying_batches()[0]
    batch.target.tokens.clamp_(max=40)
    ids, correction = torch.tensor([*range(41), 50, 60]), torch.tensor([0.0] * 41 + [1.0, 2.0])
    ours.objective.columns = Columns(ids, correction)
    loss = ours.gradients.compute(batch, scale=1)

    logits, targets = plain.logits(plain(batch)), batch.target.tokens
    denominator = (logits[..., ids] + correction).logsumexp(-1)
    expected = (denominator - 0.9 * logits.gather(2, targets[..., None])[..., 0] - 0.1 * logits.mean(-1))[
        targets > 0
    ].sum()
    expected.backward()
    assert loss.item() == pytest.approx(expected.item(), rel=1e-5)
    assert (gradient(ours.model) - gradient(plain)).norm() < 1e-4 * gradient(plain).norm()


SAMPLING = "model.dropout=0", "model.activation=gelu", "train.optimizer=adamw", "train.max_steps=9"
FEW = together(*(constant(f"{sampled_softmax.__name__}.{name}", 16) for name in ("SAMPLED", "MULTIPLE")))


def test_a_run_resumes_exactly_and_differs_from_one_with_the_exact_softmax(run, new_run, undisturbed):
    settings, whole = (*SAMPLING, "train.sampled_softmax=0.7"), new_run()
    whole.train(*settings, before=FEW)
    run.train(*settings, before=together(FEW, signal_in(STEP, 4, SIGTERM)), status=143)
    run.train(*settings, before=FEW)
    assert run.outcome == whole.outcome != undisturbed(*SAMPLING, "train.sampled_softmax=0").outcome


def test_all_ranks_score_the_same_columns(run, new_run):
    settings, alone = (*SAMPLING, "train.sampled_softmax=1"), new_run()
    alone.train(*settings, before=FEW)
    run.train(*settings, before=FEW, ranks=2)
    ours, expected = ([record["loss"] for record in each.records("train")] for each in (run, alone))
    assert ours == pytest.approx(expected, rel=2e-3)


def test_fp32_keeps_the_exact_softmax(run, undisturbed):
    plain = *SAMPLING, "train.precision=fp32"
    run.train(*plain, "train.sampled_softmax=1", before=FEW)
    assert run.records("valid")[-1]["loss"] == undisturbed(*plain).records("valid")[-1]["loss"]

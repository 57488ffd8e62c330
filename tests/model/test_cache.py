"""Decoding one position at a time."""

import pytest
import torch
from torch.testing import assert_close

from nmt.data.batch import Rows
from nmt.model.cache import Seating
from nmt.text.tokenizer import BOS
from tests.toys import each_architecture, pair_logits, random_sentences, toy_transformer

SOURCES, TARGETS = random_sentences([7, 2, 4], seed=1), random_sentences([6, 6, 6], seed=2)
INPUTS = [torch.tensor(column) for column in zip(*([BOS, *target[:-1]] for target in TARGETS), strict=True)]


def stepwise_logits(model, step, cache, seating=None):
    states = [step(tokens, torch.tensor([position]), cache, seating) for position, tokens in enumerate(INPUTS)]
    return model.logits(torch.stack(states, 1))


def full_logits(model, sources):
    return torch.stack([pair_logits(model, *pair) for pair in zip(sources, TARGETS, strict=True)])


def two_seats():
    """Hypothesis 1 translates sentence 0, hypotheses 0 and 2 translate sentence 2, and sentence 1 has none."""
    return Seating(hypothesis_in_seat=torch.tensor([1, 0, 0, 0, 2, 0]), seat_of_hypothesis=torch.tensor([5, 0, 4]))


@each_architecture
@pytest.mark.parametrize("capacity", [6, 16])
def test_steps_equal_a_full_pass(choices, capacity):
    model = toy_transformer(**choices)
    cache = model.start(Rows.one_per_row(SOURCES, width=9), capacity)
    assert_close(stepwise_logits(model, model.step, cache), full_logits(model, SOURCES), atol=1e-5, rtol=0)


@each_architecture
def test_hypotheses_read_the_sentence_they_are_seated_at(choices):
    model = toy_transformer(**choices)
    logits = stepwise_logits(model, model.step, model.start(Rows.one_per_row(SOURCES), 8), two_seats())
    assert_close(logits, full_logits(model, [SOURCES[2], SOURCES[0], SOURCES[2]]), atol=1e-5, rtol=0)


def test_the_model_holds_no_decoding_state():
    model = toy_transformer()
    cache, other = (model.start(Rows.one_per_row(sources), 8) for sources in (SOURCES, SOURCES[::-1]))

    def interleaved(tokens, position, cache, seating):
        model.step(tokens.flip(0), position, other)
        return model.step(tokens, position, cache)

    assert_close(stepwise_logits(model, interleaved, cache), full_logits(model, SOURCES), atol=1e-5, rtol=0)


@each_architecture
def test_a_step_reads_no_value_on_the_host(choices):
    """Tensors on the meta device have shapes but no values, so reading one would raise."""
    meta = torch.device("meta")
    model, seating = toy_transformer(**choices).to(meta), Seating(*(index.to(meta) for index in two_seats()))
    cache = model.start(Rows.one_per_row(SOURCES).to(meta), 8)
    logits = model.logits(model.step(INPUTS[0].to(meta), torch.tensor([0], device=meta), cache, seating))
    assert logits.is_meta and logits.shape == (3, model.arch.vocab_size)


@pytest.mark.parametrize(("norm", "positions"), [("post", "sinusoidal"), ("pre", "rotary")])
def test_one_graph_serves_every_position(norm, positions):
    """A CUDA graph replays fixed operations on fixed memory."""
    model, graphs = toy_transformer(norm=norm, positions=positions, decoder_layers=1), []

    def counting_backend(graph, _inputs):
        graphs.append(graph)
        return graph

    torch.compiler.reset()
    cache = model.start(Rows.one_per_row(SOURCES), 8)
    address = cache.past.data_ptr()
    step = torch.compile(model.step, backend=counting_backend, fullgraph=True, dynamic=False)
    logits = stepwise_logits(model, step, cache, two_seats())
    assert len(graphs) == 1 and cache.past.data_ptr() == address
    assert_close(logits, full_logits(model, [SOURCES[2], SOURCES[0], SOURCES[2]]), atol=1e-5, rtol=0)

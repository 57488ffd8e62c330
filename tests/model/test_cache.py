"""Decoding one position at a time."""

import pytest
import torch
from torch.testing import assert_close

from nmt.data.batch import Rows
from nmt.text.tokenizer import BOS
from tests.toys import each_architecture, pair_logits, random_sentences, toy_transformer

SOURCES, TARGETS = random_sentences([7, 2, 4], seed=1), random_sentences([6, 6, 6], seed=2)
INPUTS = [torch.tensor(column) for column in zip(*([BOS, *target[:-1]] for target in TARGETS), strict=True)]


def stepwise_logits(model, step, cache, sentences=(0, 1, 2)):
    sentences = torch.tensor(sentences)
    states = [step(tokens, sentences, torch.tensor([position]), cache) for position, tokens in enumerate(INPUTS)]
    return model.logits(torch.stack(states, 1))


def full_logits(model, sources):
    return torch.stack([pair_logits(model, *pair) for pair in zip(sources, TARGETS, strict=True)])


@each_architecture
def test_steps_equal_a_full_pass(choices):
    model = toy_transformer(**choices)
    cache = model.start(Rows.one_per_row(SOURCES, width=9))
    assert_close(stepwise_logits(model, model.step, cache), full_logits(model, SOURCES), atol=1e-5, rtol=0)


@each_architecture
def test_hypotheses_read_their_own_sentence(choices):
    model = toy_transformer(**choices)
    logits = stepwise_logits(model, model.step, model.start(Rows.one_per_row(SOURCES)), (2, 0, 2))
    assert_close(logits, full_logits(model, [SOURCES[2], SOURCES[0], SOURCES[2]]), atol=1e-5, rtol=0)


def test_the_model_holds_no_decoding_state():
    model = toy_transformer()
    cache, other = (model.start(Rows.one_per_row(sources)) for sources in (SOURCES, SOURCES[::-1]))

    def interleaved(tokens, sentences, position, cache):
        model.step(tokens.flip(0), sentences, position, other)
        return model.step(tokens, sentences, position, cache)

    assert_close(stepwise_logits(model, interleaved, cache), full_logits(model, SOURCES), atol=1e-5, rtol=0)


@each_architecture
def test_a_step_reads_no_value_on_the_host(choices):
    """Tensors on the meta device have shapes but no values, so reading one would raise."""
    meta = torch.device("meta")
    model, sentences = toy_transformer(**choices).to(meta), torch.arange(3, device=meta)
    cache = model.start(Rows.one_per_row(SOURCES).to(meta))
    logits = model.logits(model.step(INPUTS[0].to(meta), sentences, torch.tensor([0], device=meta), cache))
    assert logits.is_meta and logits.shape == (3, model.arch.vocab_size)


@pytest.mark.parametrize(("norm", "positions"), [("post", "sinusoidal"), ("pre", "rotary")])
def test_one_graph_serves_every_position(norm, positions):
    """A CUDA graph replays fixed operations on fixed memory."""
    model, graphs = toy_transformer(norm=norm, positions=positions, decoder_layers=1), []

    def counting_backend(graph, _inputs):
        graphs.append(graph)
        return graph

    torch.compiler.reset()
    cache = model.start(Rows.one_per_row(SOURCES))
    address = cache.past.keys.data_ptr()
    step = torch.compile(model.step, backend=counting_backend, fullgraph=True, dynamic=False)
    logits = stepwise_logits(model, step, cache, (2, 0, 2))
    assert len(graphs) == 1 and cache.past.keys.data_ptr() == address
    assert_close(logits, full_logits(model, [SOURCES[2], SOURCES[0], SOURCES[2]]), atol=1e-5, rtol=0)

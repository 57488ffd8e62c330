from dataclasses import replace

import pytest

from nmt.config.load import check_config
from nmt.errors import UserError
from nmt.training.capacity import Capacity, parameters
from nmt.training.recipe import Recipe, architecture, choose
from nmt.training.resume import keep_choices


def machine(flops, on_gpu=True, ranks=1, memory=80e9):
    return Capacity(on_gpu, ranks, memory, lambda arch: ranks * flops / (6 * parameters(arch)))


CPU, GPU = machine(400e9, on_gpu=False), machine(100e12)


def config(**sections):
    data = {"source_lang": "en", "target_lang": "de", "train": {"source": "a", "target": "b"}}
    return check_config({"run_dir": "run", "data": data, **sections})


def chosen(epoch_tokens=500_000, device=CPU, **sections):
    return choose(config(**sections), 8000, epoch_tokens, device)[0]


@pytest.mark.parametrize("epoch_tokens", [2, 500_000, 5_000_000_000])
@pytest.mark.parametrize(
    "budget", [{}, {"max_time": "1s"}, {"max_time": "30d"}, {"max_steps": 1}, {"max_epochs": 0.01}]
)
@pytest.mark.parametrize("device", [CPU, GPU])
def test_everything_is_resolved_once_and_for_all(epoch_tokens, budget, device):
    resolved = chosen(epoch_tokens, device, train=budget)
    assert None not in vars(Recipe.of(resolved)).values()
    assert None not in vars(architecture(resolved)).values()
    assert choose(resolved, 8000, epoch_tokens, GPU) == (resolved, [])


def test_settings_override_choices_and_only_choices_are_explained():
    resolved, reasons = choose(config(model={"preset": "base", "heads": 4}, train={"lr": 0.5}), 8000, 1000, CPU)
    assert (resolved.model.d_model, resolved.model.heads, resolved.train.lr) == (512, 4, 0.5)
    explained = [reason.split(":")[0] for reason in reasons]
    assert "train.max_steps" in explained
    assert not {"model.preset", "train.lr"} & set(explained)


def test_the_model_grows_with_the_corpus_and_the_budget():
    assert chosen(500_000, GPU, train={"max_time": "1d"}).model.preset == "tiny"
    assert chosen(100_000_000, CPU, train={"max_time": "10m"}).model.preset == "tiny"
    assert chosen(100_000_000, GPU, train={"max_time": "1d"}).model.preset == "base"


def test_a_slow_or_small_card_gets_a_smaller_model_and_smaller_micro_batches():
    def choice(card, time="1h"):
        return chosen(1_000_000_000, card, train={"max_time": time, "consistency": 0})

    assert [choice(machine(flops)).model.preset for flops in (2e12, 100e12)] == ["small", "base"]
    large, small = (choice(machine(100e12, memory=memory), "10d") for memory in (80e9, 8e9))
    assert (large.model.preset, small.model.preset) == ("big", "base")
    assert small.train.micro_batch_tokens < small.train.batch_tokens < large.train.micro_batch_tokens


@pytest.mark.parametrize("budget", [{}, {"max_steps": 50_000}, {"max_epochs": 10}])
def test_without_a_time_budget_nothing_is_timed(budget):
    untimed = replace(GPU, speed=lambda _: pytest.fail("the speed was asked for"))
    assert chosen(100_000_000, untimed, train=budget) == chosen(100_000_000, GPU, train=budget)


@pytest.mark.parametrize("budget", [{}, {"max_steps": 50_000}, {"max_epochs": 40}])
def test_the_batch_and_the_learning_rate_grow_with_the_ranks(budget):
    one, four, eight = (chosen(100_000_000, machine(100e12, ranks=n), train=budget).train for n in (1, 4, 8))
    assert (four.batch_tokens, eight.batch_tokens) == (4 * one.batch_tokens, 8 * one.batch_tokens)
    assert four.lr == eight.lr == pytest.approx(2 * one.lr, rel=0.01)


def test_the_batch_stops_growing_while_the_run_has_enough_updates():
    many = machine(100e12, ranks=64)
    assert 10_000 <= 10 * 100_000_000 / chosen(100_000_000, many, train={"max_epochs": 10}).train.batch_tokens < 20_000
    for train in ({"max_epochs": 2}, {"max_steps": 5000}, {"max_epochs": 40, "batch_tokens": 100_000}):
        assert chosen(100_000_000, many, train=train) == chosen(100_000_000, GPU, train=train)


def test_dropout_grows_with_the_epochs():
    rates = [chosen(train={"max_epochs": epochs}).model.dropout for epochs in (1, 10, 30)]
    assert 0 == rates[0] < rates[1] < rates[2]


def test_only_many_epochs_with_dropout_pay_for_a_second_pass():
    assert chosen(train={"max_epochs": 10}).train.consistency == 0
    assert chosen(train={"max_epochs": 100}).train.consistency > 0
    assert chosen(train={"max_epochs": 100}, model={"dropout": 0}).train.consistency == 0


def test_only_a_long_run_learns_copying():
    short, long = chosen(train={"max_epochs": 1}), chosen(train={"max_epochs": 20})
    assert 0 == short.train.noise < long.train.noise


def test_a_small_corpus_under_a_large_budget_is_validated_before_it_overfits():
    shape = {"d_model": 128, "heads": 4, "ffn": 256, "encoder_layers": 4, "decoder_layers": 4}
    train = chosen(50_000, GPU, model=shape, train={"max_time": "10m", "init_from": "parent"}).train
    assert train.valid_every * train.batch_tokens < 3 * 50_000


def test_the_languages_do_not_change_the_recipe():
    other = config(data={"source_lang": "ja", "target_lang": "gn", "train": {"file": "multi30k.tsv"}})
    assert choose(other, 8000, 500_000, CPU)[1] == choose(config(), 8000, 500_000, CPU)[1]


def test_a_resumed_run_keeps_its_choices_under_a_new_budget():
    saved = chosen(train={"max_epochs": 3})
    resumed = keep_choices(config(train={"max_time": "5h"}), saved)
    assert (resumed.model, resumed.train.lr) == (saved.model, saved.train.lr)
    assert (resumed.train.max_epochs, resumed.train.max_time) == (None, 5 * 3600)


@pytest.mark.parametrize("model", [{"preset": "base"}, {"ffn": 512}, {"norm": "post"}])
def test_a_resumed_run_refuses_another_shape(model):
    with pytest.raises(UserError, match="set it back"):
        keep_choices(config(model=model), chosen())


def test_a_parent_that_must_learn_a_new_language_is_trained_like_a_new_model():
    shape = {"preset": "tiny"}
    tuning = config(model=config(model=shape).model.expand_preset(), train={"init_from": "parent"})
    new = choose(config(model=shape), 8000, 60_000, CPU)[0].train
    gentle, retrained = (choose(tuning, 8000, 60_000, CPU, retraining=flag)[0].train for flag in (False, True))
    for key in ("optimizer", "lr", "max_steps", "weight_decay"):
        assert getattr(new, key) == getattr(retrained, key) != getattr(gentle, key)


def test_the_validation_sample_fits_the_budget_and_stays_when_that_is_raised():
    data = {"source_lang": "en", "target_lang": ["de", "fr"], "train": {"file": "a.tmx"}}
    budgets = {"max_time": "1m"}, {"max_time": "5m"}, {"max_time": "1h"}, {"max_steps": 2000, "batch_tokens": 1024}
    runs = [chosen(data=data, train=budget, epoch_tokens=5_000_000) for budget in budgets]
    assert [run.train.valid_bytes for run in runs] == [16_000, 30_000, 64_000, 25_600]
    longer = keep_choices(config(data=data, train={"max_time": "1h"}), runs[0])
    assert choose(longer, 8000, 5_000_000, CPU)[0].train.valid_bytes == 16_000


@pytest.mark.parametrize(("epochs", "sizes"), [(2.5, [1024, 1024]), (4, [1024, 2048]), (16, [4096, 4096])])
def test_several_directions_share_a_larger_batch_in_a_run_of_middle_length(epochs, sizes):
    data = [{"source_lang": "en", "target_lang": to, "train": {"file": "a.tmx"}} for to in ("de", ["de", "fr"])]
    runs = [chosen(1_000_000, data=each, train={"max_epochs": epochs}) for each in data]
    assert [run.train.batch_tokens for run in runs] == sizes


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"train": {"max_time": "25s"}}, (3, 1, 2048, 0.018)),
        ({"train": {"max_time": "2m"}}, (4, 4, 1024, 0.01)),
        ({"train": {"max_epochs": 1}}, (4, 4, 1024, 0.01)),
        ({"train": {"max_time": "25s"}, "model": {"preset": "tiny"}}, (4, 4, 1024, 0.01)),
        ({"train": {"max_time": "25s"}, "model": {"encoder_layers": 2}}, (2, 4, 1024, 0.01)),
    ],
)
def test_a_very_short_time_gets_a_shallow_model_unless_the_shape_is_set(settings, expected):
    run = chosen(**settings)
    assert (run.model.encoder_layers, run.model.decoder_layers, run.train.batch_tokens, run.train.lr) == expected


@pytest.mark.parametrize(("vocab_size", "device", "share"), [(16000, CPU, 0.9), (5000, CPU, 0), (16000, GPU, 0)])
def test_the_softmax_is_sampled_for_a_large_vocabulary_on_a_cpu(vocab_size, device, share):
    assert choose(config(), vocab_size, 500_000, device)[0].train.sampled_softmax == share

"""Runs `nmt train`: it prepares the data, chooses the settings, trains or resumes, and scores the test set."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from nmt.config.load import check_config, dump_config, load_config
from nmt.config.schema import Config
from nmt.data.augmentation import Augmentation
from nmt.data.loader import Loader
from nmt.errors import RunError, UserError
from nmt.files import atomic
from nmt.model.transformer import Transformer
from nmt.model_dir import StoredModel, load_model, save_model
from nmt.prepare.store import Prepared, is_prepared, load_prepared, prepare
from nmt.run_dir import RunDir
from nmt.runtime.cuda import refuse_unusable_gpu
from nmt.runtime.device import Hardware, choose_hardware, granted_gpus
from nmt.runtime.launch import launch
from nmt.runtime.precision import choose_search_precision
from nmt.runtime.ranks import Clock, Ranks, process_group, ranks_from_environment
from nmt.runtime.signals import stop_request
from nmt.runtime.slurm import current_task
from nmt.text.metrics import Metrics
from nmt.training.checkpoints import Checkpointer, load_checkpoint, newest_state
from nmt.training.log_file import details, train_log
from nmt.training.loop import Trainer
from nmt.training.monitor import Monitor
from nmt.training.overview import closing_summary, opening_table
from nmt.training.recipe import Recipe, resolve, sampler
from nmt.training.resume import Changes, changed_settings, deciding_settings, keep_choices, refuse_pointless_change
from nmt.training.sampled_softmax import ColumnSampler
from nmt.training.schedule import Schedule
from nmt.training.start import (
    inherit,
    initial_model,
    knows_languages,
    load_parent,
    model_info,
    needs_retraining,
    target_pieces,
)
from nmt.training.state import TrainState
from nmt.training.step import TrainStep
from nmt.training.validation import Validator, sample_sets
from nmt.translation.translator import Translator

log = logging.getLogger(__name__)

FINISHED, READY = "finished", "ready"
COUNTED_PAIRS = 50_000  # from which the sampled softmax learns how frequent each piece is
BEAM_COST = 0.6  # the time that each hypothesis adds to translating the test set, relative to validating as much text


def train(config: Config | Mapping[str, Any] | str | Path, started: float | None = None) -> Path:
    """Train, or resume, and return the model directory. `config` is a YAML file, or the same settings as a dict.

    `started` is the `time.monotonic()` from which `max_time` counts, by default that of this call.
    """
    started = started or time.monotonic()
    if not isinstance(config, Config):
        config = check_config(config) if isinstance(config, Mapping) else load_config(Path(config))
    run, ranks = RunDir(config.run_dir), ranks_from_environment()
    if config.device == "auto":  # which would otherwise train on the CPU, beside a GPU whose driver is too old
        refuse_unusable_gpu()
    task = current_task()
    if (size := task.ranks(granted_gpus(config.device))) > 1 or task.count > 1:
        launch(config, size)
        return run.model
    hardware = choose_hardware(config.device, config.train.precision, ranks)
    for language in config.data.targets:
        Metrics(language)  # finds a missing MeCab before any work is done
    with (
        stop_request() as stop,
        _explain_full_gpu(),
        ExitStack() as held,
        process_group(ranks, hardware.device, lambda: _set_up(config, hardware, held)) as status,
    ):
        if status == READY:
            _train(config, hardware, Clock(ranks, stop, started))
        if ranks.is_main:
            log.info("%s", closing_summary(run, newest_state(run), config.data.targets))
    return run.model


@contextmanager
def _explain_full_gpu() -> Iterator[None]:
    """Turn running out of GPU memory into a message with a remedy."""
    try:
        yield
    except torch.OutOfMemoryError as error:  # outside a step, so a smaller micro-batch would not help
        remedy = "Free the GPU and run the same command again, or choose a smaller model"
        raise RunError(f"out of GPU memory. {remedy} ({error})") from None


def _check_changes(config: Config, run: RunDir, state: TrainState) -> Changes:
    """Return the settings in which this command differs from the run so far. Refuse them if they come too late."""
    if not run.saved_steps():
        return {}
    saved = load_config(run.config)
    changes = changed_settings(config, saved, state)
    refuse_pointless_change(keep_choices(config, saved), changes, state)
    return changes


def _store_decode_settings(config: Config, run: RunDir) -> None:
    """Write changed `decode` settings into the best model so far, which may never be replaced."""
    if run.model.exists():
        best = load_model(run.model)
        save_model(replace(best, info=replace(best.info, **config.decode.model_dump(exclude_none=True))), run.model)


def _set_up(config: Config, hardware: Hardware, held: ExitStack) -> str:
    """On the main rank: claim the run, prepare its data and write its settings. `held` keeps the lock and the log."""
    run = RunDir(config.run_dir)
    state = newest_state(run)
    changes = _check_changes(config, run, state)
    if not changes and state.finished and run.model.exists() and is_prepared(config):
        log.info("%s is finished; raise its budget to continue training", run.path)
        return FINISHED
    held.enter_context(run.claim())
    if run.model.exists() and not run.saved_steps():
        raise UserError(f"{run.path} holds a model, but no checkpoint to resume from; set another `run_dir`")
    # A resumed run may be refused, so it is checked before anything is written, even to its log.
    data = None
    if run.has_trained():
        config, data = keep_choices(config, load_config(run.config)), prepare(config)
    held.enter_context(train_log(run.log, str(hardware)))
    for key, (old, new) in changes.items():
        log.info("This command changes %s from %s to %s", key, old, new)
    if any(key.startswith("decode.") for key in changes):
        _store_decode_settings(config, run)
    if parent := load_parent(config):
        config = inherit(config, parent)
    speed = state.target_tokens / state.seconds if state.seconds else 0
    config, reasons = resolve(config, data or prepare(config), hardware, speed, needs_retraining(config, parent))
    for reason in reasons:
        details.info("Chose %s", reason)
    with atomic(run.config) as draft:
        draft.write_text(dump_config(config), encoding="utf-8")
    return READY


def _build_loader(config: Config, data: Prepared, ranks: Ranks) -> Loader:
    """Create this rank's loader, with data augmentation if the run uses noise."""
    noise = config.train.noise
    augmentation = Augmentation(data.tokenizer, data.train, noise, config.data.max_length) if noise else None
    return Loader(sampler(config, data), Recipe.of(config).batch_tokens, config.seed, augment=augmentation, ranks=ranks)


def _build_step(config: Config, data: Prepared, model: Transformer, hardware: Hardware, loader: Loader) -> TrainStep:
    """Create the training step, fit it to the GPU's memory, and connect it to the other ranks or to CUDA graphs."""
    recipe = Recipe.of(config)
    if recipe.batch_tokens > loader.epoch_tokens:
        log.info("An update is one epoch, whose %d target tokens are under `train.batch_tokens`", loader.epoch_tokens)
        recipe = replace(recipe, batch_tokens=loader.epoch_tokens)
    columns = None
    if config.train.sampled_softmax and hardware.device.type == "cpu" and not hardware.precision.plain:
        counts = np.bincount(data.train.sample(COUNTED_PAIRS).target.tokens, minlength=len(data.tokenizer))
        columns = ColumnSampler(counts, config.seed, hardware.ranks)
    train_step = TrainStep(model, recipe, hardware, columns)
    if hardware.device.type == "cuda":
        train_step.gradients.fit_to_memory(loader.widest(config.data.max_length), recipe.batch_tokens)
    if hardware.ranks.size > 1:
        train_step.gradients.join_ranks()
    elif hardware.device.type == "cuda" and not hardware.precision.plain:
        train_step.gradients.use_cuda_graphs()
    if config.train.compile:
        train_step.gradients.compile()
    return train_step


def _test_cost(config: Config, data: Prepared) -> float:
    """Estimate the time that scoring the test set takes, as a multiple of the time of one validation."""
    both = data.test, sample_sets(data.valid, config.train)
    test, valid = (sum(sum(map(len, pairs.sources)) for pairs in sets) for sets in both)
    return test / max(1, valid) * (1 + BEAM_COST * config.decode.beam)


def _train(asked: Config, hardware: Hardware, clock: Clock) -> None:
    """On every rank: put the trainer together from the run's files, train, and test."""
    run = RunDir(asked.run_dir)
    config, data = load_config(run.config), load_prepared(run)
    parent, loader = load_parent(config), _build_loader(config, data, hardware.ranks)
    model = initial_model(config, data, parent)
    log.info("%s", opening_table(config, data, model.parameter_count, str(hardware)))
    train_step = _build_step(config, data, model, hardware, loader)
    state = load_checkpoint(run, train_step.tensors())
    train_step.adopt_precision()
    state.given = [key for key in deciding_settings(asked) if key in state.given or not state.step]
    if state.step:
        log.info("Resuming at step %d", state.step)
    schedule = Schedule(config.train, state, _test_cost(config, data))
    schedule.adopt_budget()
    validator = Validator(data, config.train, train_step.recipe, hardware)
    ema = StoredModel(train_step.ema, data.tokenizer, model_info(config, data, parent), target_pieces(data, parent))
    parent_info = parent.info if parent and knows_languages(config, parent) else None
    checkpointer = Checkpointer(run, schedule, train_step, ema, parent_info)
    with Monitor(run, state, hardware.ranks.is_main) as monitor:
        clock.start(state.elapsed)
        checkpointer.recover_model()
        trainer = Trainer(loader, train_step, schedule, validator, checkpointer, monitor, clock)
        trainer.train()
        _test(trainer, config, data, load_model(run.model, hardware.device))


def _test(trainer: Trainer, config: Config, data: Prepared, best: StoredModel) -> None:
    """Score the best model on the test set, and mark the run as finished."""
    state, validator = trainer.state, trainer.validator
    if not state.best_step:
        log.warning("No step did better than %s on the validation set, so it is unchanged", trainer.settings.init_from)
    scores = None
    if data.test:
        precision = choose_search_precision(config.train.precision, validator.hardware.device)  # as `nmt evaluate` has
        translator = Translator([best], precision)
        for pairs in data.test:
            Metrics(pairs.direction.target).check_script(pairs.targets)
        scores = validator.score(translator, data.test, trainer.synchronise, best.info.beam)
    trainer.synchronise()  # the last chance to stop, so that no checkpoint has the test record but is unfinished
    if scores and str(scores) != (state.test_scores if state.finished else None):
        trainer.monitor.record_scores("test", scores)
        if len(data.test) > 1:
            log.info("Test scores:\n%s\n", scores)
    state.test_scores, state.finished = str(scores or ""), True
    state.settings = deciding_settings(keep_choices(config, config))
    trainer.save()

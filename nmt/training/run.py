"""`nmt train` from end to end: prepare the data, choose the settings, train or resume, and score the test set."""

import errno
import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from nmt.config.load import check_config, dump_config, load_config
from nmt.config.schema import Config
from nmt.data.augmentation import Augmentation
from nmt.data.loader import Loader
from nmt.data.prepare import Prepared, is_prepared, load_prepared, prepare
from nmt.errors import RunError, UserError
from nmt.model.storage import StoredModel, load_model, save_settings
from nmt.model.transformer import Transformer
from nmt.run_dir import RunDir, atomic
from nmt.runtime.device import choose_device, choose_dtype, describe, tune_process
from nmt.runtime.launch import granted_gpus, launch
from nmt.runtime.ranks import Ranks, process_group, ranks_from_environment
from nmt.runtime.signals import StopRequest, stop_request
from nmt.text.metrics import Metrics
from nmt.training.checkpoints import load_checkpoint, newest_progress
from nmt.training.loop import Trainer
from nmt.training.monitor import Monitor, train_log
from nmt.training.recipe import Recipe, resolve
from nmt.training.resume import keep_choices
from nmt.training.schedule import Schedule
from nmt.training.start import inherit, initial_model, load_parent, model_info
from nmt.training.step import Learner
from nmt.training.validation import LONGER, Validator, translate_shared

log = logging.getLogger(__name__)

FINISHED, READY = "finished", "ready"
LEAST_TUNING_LINES = 100  # with fewer, chance would choose the length penalty
BEAM_COST = 0.6  # of each hypothesis in the test's search, in validations of as much text


def train(config: Config | Mapping[str, Any] | str | Path, started: float | None = None) -> Path:
    """Train, or resume, and return the model directory. `config` is a YAML file or the same settings as a dict.

    `started` is the `time.monotonic()` from which `max_time` counts, by default that of this call.
    """
    started = started or time.monotonic()
    if not isinstance(config, Config):
        config = check_config(config) if isinstance(config, Mapping) else load_config(Path(config))
    run, ranks = RunDir(config.run_dir), ranks_from_environment()
    if (gpus := granted_gpus(config.device)) > 1:
        launch(config, gpus)
        return run.model
    device = choose_device(config.device)
    dtype = choose_dtype(config.train.precision, device)
    metrics = Metrics(config.data.target_lang)  # now, so that a missing MeCab is found before any work
    tune_process(device)
    with stop_request() as stop, _explain_shortage(run), ExitStack() as held:
        set_up = partial(_set_up, config, device, dtype, ranks, held)
        with process_group(ranks, device, set_up) as state:
            if state == READY:
                _train(run, device, dtype, ranks, metrics, stop, started)
    return run.model


@contextmanager
def _explain_shortage(run: RunDir) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:  # outside the gradient, so a smaller micro-batch would not help
        remedy = "Free the GPU and run the same command again, or choose a smaller model"
        raise RunError(f"out of GPU memory. {remedy} ({error})") from None
    except OSError as error:
        if error.errno not in {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}:
            raise
        remedy = "Free some space and run the same command again"
        raise RunError(f"cannot write to {run.path}: {error.strerror}. {remedy}") from None


def _is_finished(config: Config, run: RunDir) -> bool:
    progress = newest_progress(run)
    if not (progress.finished and run.model.exists()):
        return False
    settings = keep_choices(config, load_config(run.config)).train
    return not Schedule(settings, progress).has_more_budget() and is_prepared(config)


def _set_up(config: Config, device: torch.device, dtype: torch.dtype, ranks: Ranks, held: ExitStack) -> str:
    """Rank 0's part: claim the run, prepare its data and write its resolved settings."""
    run = RunDir(config.run_dir)
    if _is_finished(config, run):
        log.info("%s is finished; raise its budget to train on", run.path)
        return FINISHED
    held.enter_context(run.claim())
    if run.model.exists() and not run.saved_steps():
        raise UserError(f"{run.path} holds a model, but no checkpoint to go on from; set another `run_dir`")
    # A resumed run may be refused, so it is checked before anything is written, even to its log.
    data = None
    if run.has_trained():
        config, data = keep_choices(config, load_config(run.config)), prepare(config)
    held.enter_context(train_log(run, f"{ranks.size} x {describe(device)}, {dtype}"))
    if parent := load_parent(config):
        config = inherit(config, parent)
    config, reasons = resolve(config, data or prepare(config), device, dtype, ranks.size)
    for reason in reasons:
        log.info("Chose %s", reason)
    with atomic(run.config) as draft:
        draft.write_text(dump_config(config), encoding="utf-8")
    return READY


def _learner(config: Config, model: Transformer, ranks: Ranks, loader: Loader) -> Learner:
    log.info("The model has %s weights", f"{sum(weight.numel() for weight in model.parameters()):,}")
    recipe = Recipe.of(config)
    if recipe.batch_tokens > loader.epoch_tokens:  # micro-batches are cut for the size that batches really have
        log.info("An update is one epoch, whose %d target tokens are under `train.batch_tokens`", loader.epoch_tokens)
        recipe = replace(recipe, batch_tokens=loader.epoch_tokens)
    learner = Learner(model, recipe, ranks)
    if model.embedding.is_cuda:
        learner.gradients.fit_to_memory(loader.widest(config.data.max_length))
    if ranks.size > 1:
        learner.gradients.join_ranks()
    if config.train.compile:
        learner.gradients.compile()
    return learner


def _train(
    run: RunDir,
    device: torch.device,
    dtype: torch.dtype,
    ranks: Ranks,
    metrics: Metrics,
    stop: StopRequest,
    started: float,
) -> None:
    config, data = load_config(run.config), load_prepared(run)
    recipe, noise = Recipe.of(config), config.train.noise
    augmentation = Augmentation(data.tokenizer, noise, config.data.max_length) if noise else None
    weights = [corpus.weight for corpus in config.data.train]
    loader = Loader(data.train, recipe.batch_tokens, config.seed, weights, augmentation)
    parent = load_parent(config)
    learner = _learner(config, initial_model(config, data, parent, dtype).to(device), ranks, loader)
    progress = load_checkpoint(run, learner.state())
    if progress.step:
        log.info("Resuming at step %d", progress.step)

    average = StoredModel(learner.average, data.tokenizer, model_info(config, data, parent))
    validator = Validator(
        data.tokenizer, data.valid, metrics, min(recipe.batch_tokens, recipe.micro_batch_tokens), ranks
    )
    schedule = Schedule(config.train, progress, _closing_cost(config, data, validator))
    schedule.adopt_budget()

    with Monitor(run, progress) if ranks.leads else nullcontext() as monitor:
        zero = started - progress.elapsed
        trainer = Trainer(
            config.train,
            run,
            ranks,
            loader,
            learner,
            average,
            parent.info if parent else None,
            validator,
            schedule,
            progress,
            monitor,
            stop,
            zero,
        )
        trainer.train()
        _close(trainer, config, data, load_model(run.model, device, dtype))


def _tunes_search(config: Config, data: Prepared) -> bool:
    enough = len(data.valid.sources) >= LEAST_TUNING_LINES
    return config.decode.length_penalty is None and config.decode.beam > 1 and enough and not config.train.init_from


def _closing_cost(config: Config, data: Prepared, validator: Validator) -> float:
    """What `_close` takes, in validations."""
    test_size = sum(map(len, data.test.sources)) / max(1, sum(map(len, data.valid.sources))) if data.test else 0
    tuning_size = (1 + len(LONGER)) / validator.stride if _tunes_search(config, data) else 0
    return (test_size + tuning_size) * (1 + BEAM_COST * config.decode.beam)


def _close(trainer: Trainer, config: Config, data: Prepared, best: StoredModel) -> None:
    """Tune the best model's search, score it on the test set, and mark the run as finished."""
    run, progress, validator = trainer.run, trainer.progress, trainer.validator
    log.info("The best model, of step %d, is in %s", progress.best_step, run.model)
    if not progress.best_step:
        log.warning("No step did better than %s on the validation set, so it is unchanged", config.train.init_from)
    elif _tunes_search(config, data):
        best = replace(best, info=replace(best.info, length_penalty=validator.tune_length_penalty(best, trainer.pause)))
        if trainer.ranks.leads:
            save_settings(best, run.model)
    progress.test_scores = ""
    if data.test:
        translations = translate_shared(best, data.test, trainer.ranks, trainer.pause, config.decode.beam)
        scores = validator.metrics.report(translations, data.test.targets)
        log.info("Test set, beam %d: BLEU %.2f, chrF %.2f", config.decode.beam, scores.bleu, scores.chrf)
        progress.test_scores = str(scores)
    trainer.pause()
    progress.finished = True
    trainer.save()

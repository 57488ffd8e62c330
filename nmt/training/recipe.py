"""Chooses the settings that the user left out, from the corpus, the device and the budget. docs/recipe.md says why."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from itertools import takewhile
from typing import Any

from nmt.config.schema import PRESETS, Config, Preset
from nmt.data.sampling import CorpusSampler, DirectionSampler, Sampler
from nmt.model.architecture import Architecture
from nmt.prepare.multiway import MultiwayCorpus
from nmt.prepare.store import Prepared
from nmt.runtime.device import Hardware
from nmt.training.capacity import TRIAL_PAIRS, Capacity, find_capacity, parameters

BUDGETS = ("max_time", "max_steps", "max_epochs")
SIZES = tuple(PRESETS["tiny"])
SHAPE = (*SIZES, "norm", "positions", "activation", "bias")  # the keys of `model` that the weights depend on
# A preset is worth its size only if the corpus has at least this many target tokens.
MIN_CORPUS_TOKENS: dict[Preset, float] = {"tiny": 0, "small": 2e6, "base": 30e6, "big": 300e6}
MIN_TOKENS_PER_PARAMETER = 10  # if the budget allows fewer training tokens, a smaller model learns more
MIN_EPOCHS_FOR_CONSISTENCY = 45
MIN_TOKENS_FOR_NOISE = 2.5e6  # target tokens in a run
# If the time budget allows `tiny` fewer tokens, a shallow model with a larger batch and learning rate learns more.
MIN_TOKENS_FOR_DEPTH = 1.2e6
SHALLOW, SHALLOW_BATCH, SHALLOW_LR_FACTOR = {"encoder_layers": 3, "decoder_layers": 1}, 2048, 1.8
MIN_VOCAB_FOR_SAMPLING = 7000
MIN_UPDATES_FOR_GROWTH = 10_000  # the batch grows with the number of ranks only while the run keeps so many updates
SHARED_BATCH, MIN_SHARED_UPDATES = 2048, 1500  # several directions get this batch, if so many updates remain
TEMPERATURE = 2  # a direction with a hundredth of another's pairs is drawn a tenth as often
# With several directions, validation takes a sample of about one ordinary set's size, however many they are. It shrinks
# to a quarter if few tokens are trained on between two validations, or if the time budget is short.
VALID_BYTES, TOKENS_PER_VALID_BYTE, VALID_BYTES_PER_SECOND = 64_000, 8, 100
MAX_LR_GROWTH = 2  # the learning rate grows with the square root of the batch's growth, up to this factor


@dataclass(frozen=True)
class Recipe:
    """Holds the settings that a training step needs, after all of them have been chosen."""

    seed: int
    batch_tokens: int
    micro_batch_tokens: int
    optimizer: str
    lr: float
    weight_decay: float
    warmup_steps: int
    label_smoothing: float
    clip_norm: float
    consistency: float = 0

    @classmethod
    def of(cls, config: Config) -> "Recipe":
        """Take the settings from a configuration that `choose` has completed."""
        settings: dict[str, Any] = config.train.model_dump() | {"seed": config.seed}
        return cls(**{field.name: settings[field.name] for field in fields(cls)})


def architecture(config: Config) -> Architecture:
    """Return the model architecture of a configuration that `choose` has completed."""
    sizes = config.tokenizer.model_dump(include={"vocab_size"})
    return Architecture(**sizes, **config.model.model_dump(include={*SHAPE, "dropout"}))


def _power_of_two(value: float, minimum: int, maximum: int) -> int:
    """Round to the nearest power of two within the limits."""
    return min(maximum, max(minimum, 2 ** round(math.log2(max(1, value)))))


def choose(
    config: Config, vocab_size: int, epoch_tokens: int, capacity: Capacity, retraining: bool = False
) -> tuple[Config, list[str]]:
    """Fill in every setting that is not set. Return the completed config, and a line with the reason for each choice.

    `epoch_tokens` is the number of target tokens in an epoch. With `retraining`, a parent model has so much to learn
    that it is trained like a new one.
    """
    settings, reasons = config.model_dump(), []
    model, train, tuning = settings["model"], settings["train"], bool(config.train.init_from)
    settings["tokenizer"]["vocab_size"], gentle = vocab_size, tuning and not retraining

    def pick(key: str, value: Any, reason: str) -> Any:
        """Set `key` unless the user or an earlier call has set it, and return the value that it now has."""
        section, name = key.split(".")
        if settings[section][name] is None:
            settings[section][name] = value
            reasons.append(f"{key}: {value} ({reason})")
        return settings[section][name]

    def trial(shape: dict[str, Any]) -> Architecture:
        """Return the usual variant of a model with these sizes."""
        return Architecture(vocab_size, **shape, norm="pre", positions="rotary", bias=False)

    def budget_tokens(shape: dict[str, Any], passes: int = 1) -> float:
        """Estimate how many target tokens a model of this shape can train on within the budget."""
        by_time = train["max_time"] * capacity.speed(trial(shape)) / passes if train["max_time"] else math.inf
        by_steps = (train["max_steps"] or math.inf) * (train["batch_tokens"] or math.inf)
        return min(by_time, by_steps, (train["max_epochs"] or math.inf) * epoch_tokens)

    def can_train(preset: Preset) -> bool:
        """Tell whether the corpus, the memory and the budget are enough for a preset. Few presets need timing."""
        arch, shapes = trial(PRESETS[preset]), (PRESETS["tiny"], PRESETS[preset])  # none is faster than `tiny`
        enough = (budget_tokens(shape) >= MIN_TOKENS_PER_PARAMETER * parameters(arch) for shape in shapes)
        return epoch_tokens >= MIN_CORPUS_TOKENS[preset] and capacity.holds(arch) and all(enough)

    def pick_batch(wanted: float, updates: Callable[[int], float], reason: str) -> int:
        """Choose the batch size. With several ranks it may exceed one device's limit, if enough `updates` remain."""
        batch = _power_of_two(wanted, 1024, max_batch)
        while 2 * batch <= min(wanted, max_batch * capacity.ranks) and updates(2 * batch) >= MIN_UPDATES_FOR_GROWTH:
            batch, reason = 2 * batch, f"for {capacity.ranks} ranks, with at least {MIN_UPDATES_FOR_GROWTH:,} updates"
        return pick("train.batch_tokens", batch, reason)

    # The budget
    max_batch = 32768 if capacity.on_gpu else 4096  # on one device
    per_epoch = "about 100 updates per epoch"
    if not any(train[budget] for budget in BUDGETS):
        epoch_count, min_steps = (10, 200) if gentle else (40, 2000)
        batch = pick_batch(epoch_tokens / 100, lambda size: epoch_count * epoch_tokens / size, per_epoch)
        steps = min(100_000, max(min_steps, epoch_count * epoch_tokens // batch))
        reason = f"no budget was given: {epoch_count} epochs, within {min_steps:,} to 100,000 steps"
        pick("train.max_steps", steps, reason)
    if train["max_steps"]:
        pick_batch(epoch_tokens / 100, lambda _: train["max_steps"], per_epoch)

    # The shape
    brief = False
    if not tuning:
        if any(model[key] for key in SIZES):
            pick("model.preset", "tiny", "for the sizes that are not set")
        open_to_clock = train["max_time"] and not (model["preset"] or train["max_steps"] or train["max_epochs"])
        brief = bool(open_to_clock) and budget_tokens(PRESETS["tiny"]) < MIN_TOKENS_FOR_DEPTH
        preset = model["preset"] or ["tiny", *takewhile(can_train, list(PRESETS)[1:])][-1]
        pick("model.preset", preset, "the largest that the corpus, the budget and the memory can train")
        for key, layers in SHALLOW.items() if brief else ():
            pick(f"model.{key}", layers, "the time is so short that reading more text beats having more layers")
        model |= config.model.expand_preset(default=preset) | (SHALLOW if brief else {})
    pick("model.norm", "pre", "stable at high learning rates")
    pick("model.positions", "rotary", "learns faster than sinusoids, which an export to Transformers needs")
    pick("model.activation", "relu", "as in the paper, and the fastest")
    pick("model.bias", False, "biases cost time and gain nothing")

    # Fine-tuning is gentle, so that the model keeps what it knows.
    d_model, sizes = model["d_model"], {key: model[key] for key in SIZES}
    if gentle:
        pick("model.dropout", 0.1, "fine-tuning")
        pick("train.consistency", 0, "fine-tuning")
        pick("train.noise", 0, "fine-tuning")
        pick("train.optimizer", "adamw", "its small steps suit a parent from any optimizer")
        pick("train.weight_decay", 0, "fine-tuning")

    # The more often the model will see each pair, the more regularisation it needs against overfitting.
    epochs = budget_tokens(sizes) / epoch_tokens
    consistency = 1.5 if epochs >= MIN_EPOCHS_FOR_CONSISTENCY and model["dropout"] != 0 else 0
    reason = f"it helps if there is dropout and the budget allows {MIN_EPOCHS_FOR_CONSISTENCY} epochs without it"
    consistency = pick("train.consistency", consistency, reason)
    tokens = budget_tokens(sizes, passes=2 if consistency else 1)
    epochs = tokens / epoch_tokens
    dropout = min(0.3, max(0.0, 0.055 * math.log2(epochs / 2))) * (0.8 if consistency else 1)
    pick("model.dropout", round(dropout, 2), f"the budget allows about {epochs:.1f} epochs")
    if tokens < MIN_TOKENS_FOR_NOISE:
        pick("train.noise", 0, "the run is too short to learn copying")
    pick("train.noise", 0.1, "teaches the model to read untidy input, and to copy numbers and names")

    if not (capacity.on_gpu or tuning) and vocab_size >= MIN_VOCAB_FOR_SAMPLING:
        pick("train.sampled_softmax", 0.9, "on a CPU, scoring so many pieces would take much of each step")
    pick("train.sampled_softmax", 0, "it pays only for a new model with a large vocabulary, on a CPU")

    if config.data.is_multilingual:
        pick("train.temperature", TEMPERATURE, "directions with little text are drawn more often than their share")

    # The optimizer
    wanted, reason = tokens / 4000, "about 4,000 updates in all"
    if config.data.is_multilingual and wanted < SHARED_BATCH <= tokens / MIN_SHARED_UPDATES:
        wanted, reason = SHARED_BATCH, f"the directions share it, with at least {MIN_SHARED_UPDATES:,} updates in all"
    if brief:
        wanted, reason = min(SHALLOW_BATCH, tokens / 300), "few layers are quick, so the optimizer runs less often"
    wanted = min(wanted, epoch_tokens / (100 if gentle else 25))
    batch = pick_batch(wanted, lambda size: tokens / size, f"{reason}, and many in each epoch")
    steps, passes = math.ceil(tokens / batch), 2 if consistency else 1
    if capacity.on_gpu:
        micro_batch = min(2 * batch, max(1024, int(capacity.tokens_in_memory(trial(sizes)) / passes)))
        pick("train.micro_batch_tokens", micro_batch, f"for {capacity.memory / 2**30:.0f} GiB; shrinks if they run out")
    pick("train.micro_batch_tokens", _power_of_two(2**20 / d_model / passes, 1024, 8192), "limits memory use")
    # Muon's cost per step does not shrink with the batch, and grows faster with the width than the rest of the step.
    min_muon_batch = d_model**2 // 32
    reason = f"at this width, Muon is fast enough for batches of at least {min_muon_batch:,} tokens"
    optimizer = pick("train.optimizer", "muon" if batch >= min_muon_batch else "adamw", reason)
    lr = 0.01 * (128 / d_model) ** 0.5 if optimizer == "muon" else 0.004 * min(1, 128 / d_model)
    lr /= (1 if model["norm"] == "pre" else 2) * (5 if gentle else 1)
    if brief and optimizer == "muon" and batch >= SHALLOW_BATCH:
        lr *= SHALLOW_LR_FACTOR
    if batch > max_batch and not config.train.batch_tokens:  # it grew with the ranks, so its gradient has less noise
        lr *= min(MAX_LR_GROWTH, math.sqrt(batch / max_batch))
    method = f"fine-tuning with {optimizer}" if gentle else optimizer
    lr = pick("train.lr", float(f"{lr:.3g}"), f"for {method} at this width, norm and batch")
    # Weight decay erases an update in 1 / (lr * decay) steps. The more epochs, the smaller that share of the run.
    decay = min(1, max(0.1, 2 * math.sqrt(epochs) / (lr * steps))) if optimizer == "muon" else 0.1
    pick("train.weight_decay", round(decay, 2), f"for {optimizer} at this learning rate and length of run")
    warmup = min(steps // 20, 200) if optimizer == "muon" or gentle else min(steps // 10, 4000)
    pick("train.warmup_steps", warmup, f"the run has about {steps:,} steps")

    # Validation and search
    max_epochs_apart, min_steps_apart = (2, 20) if tuning else (20, 200)
    if epochs > 10 * max_epochs_apart:
        interval = min(5000, max(min_steps_apart, math.ceil(max_epochs_apart * epoch_tokens / batch)))
        pick("train.valid_every", interval, "often enough to stop once the model has learnt all it can")
    if not train["max_time"]:
        pick("train.valid_every", min(5000, max(min_steps_apart, math.ceil(steps / 10))), "about ten validations")
    if config.data.is_multilingual:
        by_steps = (train["valid_every"] or math.inf) * batch / TOKENS_PER_VALID_BYTE
        size = min(VALID_BYTES, by_steps, (train["max_time"] or math.inf) * VALID_BYTES_PER_SECOND)
        pick("train.valid_bytes", int(max(VALID_BYTES / 4, size)), "so that validating stays a small share of the run")
    if not tuning:
        pick("decode.length_penalty", 1, "ranks translations by their mean log-probability")
    return Config.model_validate(settings), reasons


def sampler(config: Config, data: Prepared) -> Sampler:
    """Create what draws the pairs of each epoch."""
    train, weights = config.train, [corpus.weight for corpus in config.data.train]
    if isinstance(data.train, MultiwayCorpus):
        return DirectionSampler(data.train, weights, train.temperature or TEMPERATURE)
    return CorpusSampler(data.train, weights)


def resolve(
    config: Config, data: Prepared, hardware: Hardware, known_speed: float = 0, retraining: bool = False
) -> tuple[Config, list[str]]:
    """Call `choose` for this corpus and hardware. The speed is only for planning; the schedule uses the real clock."""
    capacity = find_capacity(data.train.sample(TRIAL_PAIRS), hardware, known_speed)
    epoch_tokens = sampler(config, data).target_tokens
    return choose(config, len(data.tokenizer), epoch_tokens, capacity, retraining)

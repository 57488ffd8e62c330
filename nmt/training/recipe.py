"""The settings that the user left out, chosen from the corpus, the device and the budget."""

import math
from dataclasses import dataclass, fields
from typing import Any

import torch

from nmt.config.schema import PRESETS, Config, ModelConfig, Preset
from nmt.data.loader import Loader
from nmt.data.prepare import Prepared
from nmt.errors import UserError
from nmt.model.architecture import Architecture

BUDGETS = ("max_time", "max_steps", "max_epochs")
# Target tokens in the corpus from which a preset is worth its size.
CORPUS_NEEDED: dict[Preset, float] = {"tiny": 0, "small": 2e6, "base": 30e6, "big": 300e6}
TOKENS_PER_WEIGHT = 10  # that the budget must afford; with fewer, a smaller model gets further


@dataclass(frozen=True)
class Recipe:
    """The settings of one update, all resolved."""

    seed: int
    batch_tokens: int
    micro_batch_tokens: int
    optimizer: str
    lr: float
    weight_decay: float
    warmup_steps: int
    label_smoothing: float
    clip_norm: float

    @classmethod
    def of(cls, config: Config) -> "Recipe":
        settings: dict[str, Any] = config.train.model_dump() | {"seed": config.seed}
        return cls(**{field.name: settings[field.name] for field in fields(cls)})


def architecture(config: Config) -> Architecture:
    return Architecture(
        **config.tokenizer.model_dump(), **config.model.model_dump(exclude={"preset", "init_embeddings"})
    )


def nominal_flops(device: torch.device, dtype: torch.dtype) -> float:
    """Rough useful FLOP/s of one rank. It only sizes the recipe; the schedule follows the real clock."""
    if device.type == "cuda":
        return 15e12 if dtype == torch.float32 else 100e12
    return torch.get_num_threads() * (170e9 if dtype == torch.bfloat16 else 60e9)


def _power_of_two(value: float, least: int, most: int) -> int:
    return min(most, max(least, 2 ** round(math.log2(max(1, value)))))


def choose(config: Config, vocab_size: int, epoch_tokens: int, flops: float, on_gpu: bool) -> tuple[Config, list[str]]:
    """Fill in every open setting. Returns the resolved config, and a line with the reason for each choice."""
    settings, reasons = config.model_dump(), []
    model, train = settings["model"], settings["train"]
    settings["tokenizer"]["vocab_size"] = vocab_size

    def pick(key: str, value: Any, reason: str) -> Any:
        section, name = key.split(".")
        if settings[section][name] is None:
            settings[section][name] = value
            reasons.append(f"{key}: {value} ({reason})")
        return settings[section][name]

    def weights(shape: dict[str, Any]) -> int:
        return Architecture(vocab_size, **shape).block_weights + vocab_size * shape["d_model"]

    def tokens_afforded(shape: dict[str, Any]) -> float:
        by_time = (train["max_time"] or math.inf) * flops / (6 * weights(shape))
        by_steps = (train["max_steps"] or math.inf) * (train["batch_tokens"] or math.inf)
        return min(by_time, by_steps, (train["max_epochs"] or math.inf) * epoch_tokens)

    open_batch = _power_of_two(epoch_tokens / 100, 1024, 32768 if on_gpu else 4096)
    if not any(train[budget] for budget in BUDGETS):
        steps = min(100_000, max(2000, 40 * epoch_tokens // (train["batch_tokens"] or open_batch)))
        pick("train.max_steps", steps, "no budget was given: 40 epochs, within 2,000 to 100,000 steps")
    if train["max_steps"]:
        pick("train.batch_tokens", open_batch, "about 100 updates an epoch")

    fitting = [
        preset
        for preset, shape in PRESETS.items()
        if epoch_tokens >= CORPUS_NEEDED[preset] and tokens_afforded(shape) >= TOKENS_PER_WEIGHT * weights(shape)
    ]
    if any(model[key] for key in PRESETS["tiny"]):
        pick("model.preset", "tiny", "for the sizes that are not set")
    preset = pick("model.preset", ["tiny", *fitting][-1], "the largest that the corpus and the budget can train")
    shape: dict[str, Any] = {key: model[key] or size for key, size in PRESETS[preset].items()}
    model.update(shape)
    pick("model.norm", "pre", "stable at high learning rates")
    pick("model.positions", "rotary", "learns faster than sinusoids")
    pick("model.activation", "relu", "the paper's, and the cheapest")
    pick("model.bias", False, "biases cost time and gain nothing")

    tokens, d_model = tokens_afforded(shape), shape["d_model"]
    epochs = tokens / epoch_tokens
    dropout = round(min(0.3, max(0.0, 0.065 * math.log2(epochs / 2))), 2)
    pick("model.dropout", dropout, f"the budget affords about {epochs:.1f} epochs")
    batch = _power_of_two(tokens / 4000, 1024, 32768 if on_gpu else 4096)
    batch = pick("train.batch_tokens", batch, "about 4,000 updates in the budget")
    steps = math.ceil(tokens / batch)
    micro_batch = 2 * batch if on_gpu else _power_of_two(2**20 / d_model, 1024, 8192)
    pick("train.micro_batch_tokens", micro_batch, "shrinks if memory runs out" if on_gpu else "bounds the memory")

    # Muon's cost a step does not shrink with the batch, and grows faster with the width than the rest of the step's.
    least = d_model**2 // 32
    optimizer = "muon" if batch >= least else "adamw"
    optimizer = pick("train.optimizer", optimizer, f"at this width, Muon is cheap enough from {least:,} tokens a batch")
    lr = 0.01 * (128 / d_model) ** 0.5 if optimizer == "muon" else 0.004 * min(1, 128 / d_model)
    pick("train.lr", round(lr if model["norm"] == "pre" else lr / 2, 5), f"for {optimizer} at this width and norm")
    pick("train.weight_decay", 0.1, "keeps the weights small enough to go on learning")
    warmup = min(steps // 20, 200) if optimizer == "muon" else min(steps // 10, 4000)
    pick("train.warmup_steps", warmup, f"of about {steps:,} steps")
    if not train["max_time"]:
        pick("train.valid_every", min(5000, max(200, math.ceil(steps / 10))), "about ten validations")
    return Config.model_validate(settings), reasons


def resolve(
    config: Config, data: Prepared, device: torch.device, dtype: torch.dtype, ranks: int = 1
) -> tuple[Config, list[str]]:
    """`choose`, for this corpus on this hardware."""
    epoch_tokens = Loader(data.train, 1, 0, [corpus.weight for corpus in config.data.train]).epoch_tokens
    return choose(
        config, len(data.tokenizer), epoch_tokens, ranks * nominal_flops(device, dtype), device.type == "cuda"
    )


def keep_choices(config: Config, saved: Config) -> Config:
    """A resumed run: what is left open stays as it was, and what the weights depend on may not change."""
    settings, before = config.model_dump(), saved.model_dump()
    if any(settings["train"][budget] for budget in BUDGETS):  # a new budget replaces the whole old one
        before["train"] |= {budget: settings["train"][budget] for budget in BUDGETS}
    if config.model.preset:
        shape = PRESETS[config.model.preset]
        settings["model"] |= {key: settings["model"][key] or size for key, size in shape.items()}
    for section in ("model", "train"):
        settings[section] = before[section] | {k: value for k, value in settings[section].items() if value is not None}
    settings["tokenizer"] = before["tokenizer"]

    fixed = [("model", key) for key in ModelConfig.model_fields if key not in {"preset", "dropout", "init_embeddings"}]
    for section, key in [*fixed, ("train", "optimizer")]:
        if settings[section][key] != before[section][key]:
            raise UserError(
                f"{config.run_dir} was trained with {section}.{key}: {before[section][key]}, "
                f"not {settings[section][key]}; set it back, or set another `run_dir`"
            )
    return Config.model_validate(settings)

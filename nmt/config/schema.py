"""Defines every setting, with its type, its range and its description in docs/configuration.md.

Most settings that are `None` are chosen by the recipe, in `training/recipe.py`.
"""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt, model_validator

from nmt.config.encoding import text_encoding

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _parse_duration(value: Any) -> Any:
    """Convert a duration such as `1h30m` to seconds."""
    if not isinstance(value, str):
        return value
    if not re.fullmatch(r"(\d+(\.\d+)? *[smhd] *)+|\d+(\.\d+)?", value):
        raise ValueError("write a duration such as 90s, 10m, 1h30m or 2d")
    return sum(float(number) * SECONDS.get(unit, 1) for number, unit in re.findall(r"([\d.]+) *([smhd]?)", value))


def _known_device(name: str) -> str:
    """Accept only the name of a device that nmt can use."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise ValueError("write auto, cpu, cuda or cuda:N")
    return name


def _usable_path(path: Path) -> Path:
    """Expand a leading `~`, and refuse a file name that is not UTF-8."""
    if re.search("[\0\ud800-\udfff]", str(path)):  # how Python spells the bytes of a name that is not UTF-8
        raise ValueError("the name is not UTF-8 text; rename the file")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's fails on ~ before an unknown name)


def _as_list(value: Any) -> Any:
    """Let a single value stand for a list of one, and None for an empty list."""
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def _one_or_several(names: str | list[str]) -> str | list[str]:
    """Check a list of languages, and let a list of one stand for that language."""
    if isinstance(names, str) or len(names) == 1:
        return names if isinstance(names, str) else names[0]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"`{repeated[0]}` is listed twice; keep one")
    if odd := [name for name in names if not re.fullmatch(r"[\w.-]+", name)]:
        raise ValueError(f"write `{odd[0]}` as a code, or with letters, digits, `_` and `-` only")
    return names


def _language_or_list(value: Any) -> Any:
    """Refuse all but a name or a list of names, with one message for both."""
    if not (value and all(isinstance(name, str) and name for name in _as_list(value))):
        raise ValueError("write a language such as en, or a list such as [en, de]")
    return value


Languages = Annotated[str | list[str], BeforeValidator(_language_or_list), AfterValidator(_one_or_several)]
Duration = Annotated[float, BeforeValidator(_parse_duration), Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
UserPath = Annotated[Path, AfterValidator(_usable_path)]
Precision = Literal["auto", "bf16", "fp16", "fp32"]
Preset = Literal["tiny", "small", "base", "big"]
Norm = Literal["pre", "post"]
Positions = Literal["sinusoidal", "rotary"]
Activation = Literal["relu", "swish", "gelu"]

PRESETS: dict[Preset, dict[str, int]] = {
    "tiny": {"d_model": 128, "heads": 4, "ffn": 256, "encoder_layers": 4, "decoder_layers": 4},
    "small": {"d_model": 256, "heads": 4, "ffn": 1024, "encoder_layers": 6, "decoder_layers": 3},
    "base": {"d_model": 512, "heads": 8, "ffn": 2048, "encoder_layers": 6, "decoder_layers": 6},
    "big": {"d_model": 1024, "heads": 16, "ffn": 4096, "encoder_layers": 6, "decoder_layers": 6},
}


class Section(BaseModel):
    """Every group of settings derives from this class, which makes it immutable and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class Corpus(Section):
    """Describes parallel text: two line files, or one file that holds both sides."""

    source: UserPath | None = None
    """The file with the source sentences, one on each line."""
    target: UserPath | None = None
    """The file with their translations, line by line."""
    file: UserPath | None = None
    """One file with both sides, in place of `source` and `target` ([formats.md](formats.md))."""
    columns: tuple[str, str] | None = None
    """The source column and the target column of `file`, if they are not named after the languages."""
    source_lang: str | None = Field(default=None, min_length=1)
    """The language to translate from in this corpus, if the run has [several](data.md#several-languages)."""
    target_lang: str | None = Field(default=None, min_length=1)
    """The language to translate into in this corpus, if the run has several."""
    encoding: Annotated[str, AfterValidator(text_encoding)] = "utf-8"
    """The character encoding of the text files."""
    weight: float = Field(default=1, gt=0, le=1000)
    """How many times this training corpus is read in one epoch."""
    tag: str | None = Field(default=None, pattern=r"^[\w.-]+$")
    """A token that is put at the start of each source sentence of this corpus ([data.md](data.md))."""
    clean: bool = True
    """Whether the [statistical filters](data.md#statistical-filters) drop noisy pairs from this training corpus."""

    @model_validator(mode="after")
    def _two_files_or_one(self) -> Self:
        """Check that the corpus is named in exactly one of the two ways."""
        given = (self.source is not None, self.target is not None, self.file is not None)
        if given not in {(True, True, False), (False, False, True)}:
            raise ValueError("give both `source` and `target`, or `file` alone")
        if self.columns and not self.file:
            raise ValueError("`columns` goes with `file`")
        return self

    def under(self, root: Path) -> Self:
        """Return a copy of this corpus whose relative paths start at `root`."""
        paths = {"source": self.source, "target": self.target, "file": self.file}
        return self.model_copy(update={key: root / path for key, path in paths.items() if path})


class DataConfig(Section):
    """Holds the `data` settings: the languages and the corpora."""

    source_lang: Languages
    """The language to translate from, in any spelling: `en`, `EN-us`, `eng`, `English`. Or a
    [list of them](data.md#several-languages)."""
    target_lang: Languages
    """The language to translate into, or a list of them. It also decides how BLEU splits words."""
    root: UserPath = Path()
    """The folder at which relative corpus paths start."""
    train: Annotated[list[Corpus], BeforeValidator(_as_list), Field(min_length=1)]
    """The training corpus, or a list of them."""
    valid: Annotated[list[Corpus], BeforeValidator(_as_list)] = []
    """The validation set, or a list of them. It chooses the best model. By default it is held out from `data.train`."""
    test: Annotated[list[Corpus], BeforeValidator(_as_list)] = []
    """The test set, or a list of them. It is scored once, at the end of training."""
    max_length: int = Field(default=256, ge=8, le=1024)
    """The maximum sentence length in pieces (subword tokens). Longer training pairs are dropped."""
    cache: UserPath | None = None
    """A folder in which several runs share their prepared data ([data.md](data.md#sharing-prepared-data))."""

    @property
    def sources(self) -> list[str]:
        return _as_list(self.source_lang)

    @property
    def targets(self) -> list[str]:
        return _as_list(self.target_lang)

    @property
    def languages(self) -> list[str]:
        """List the source languages, and then the other target languages."""
        return list(dict.fromkeys(self.sources + self.targets))

    @property
    def is_multilingual(self) -> bool:
        """Tell whether either side has several languages."""
        return len(self.sources + self.targets) > 2


class TokenizerConfig(Section):
    """Holds the `tokenizer` settings."""

    vocab_size: int | None = Field(default=None, gt=0, le=1_000_000)
    """The number of pieces in the vocabulary, which both languages share."""
    extend: bool = True
    """Whether fine-tuning may add pieces, languages and tags to the parent's vocabulary
    ([fine-tuning.md](fine-tuning.md#new-languages))."""


class ModelConfig(Section):
    """Holds the `model` settings: the sizes and the variant of the Transformer."""

    preset: Preset | None = None
    """A named set of the five sizes below. You can override each one, and the preset then defaults to `tiny`."""
    d_model: PositiveInt | None = None
    """The width of the model: the size of the embeddings and of each layer's output."""
    heads: PositiveInt | None = None
    """The number of attention heads. `d_model` divided by `heads` must be an even number."""
    ffn: PositiveInt | None = None
    """The inner width of the feed-forward network (FFN)."""
    encoder_layers: PositiveInt | None = None
    """The number of layers in the encoder."""
    decoder_layers: PositiveInt | None = None
    """The number of layers in the decoder."""
    dropout: Fraction | None = None
    """The dropout rate, on the embeddings and on each sublayer's output."""
    norm: Norm | None = None
    """Where layer normalisation goes: on each sublayer's input (`pre`), or after the residual sum (`post`)."""
    positions: Positions | None = None
    """The position encoding. Only `sinusoidal` models can be exported to Transformers."""
    activation: Activation | None = None
    """The activation function in the FFN."""
    bias: bool | None = None
    """Whether the linear layers have biases."""
    init_embeddings: UserPath | None = None
    """A word2vec file from which the embeddings are initialised ([word-vectors.md](word-vectors.md))."""

    def expand_preset(self, default: Preset | None = None) -> dict[str, Any]:
        """Return the settings that are given, with the missing sizes taken from the preset, or else from `default`."""
        preset = self.preset or default
        return (PRESETS[preset] if preset else {}) | self.model_dump(exclude_none=True)

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        """Check that the model's width can be divided among its heads."""
        sizes = self.expand_preset(default="tiny")
        d_model, heads = sizes["d_model"], sizes["heads"]
        if d_model % (2 * heads):  # rotary positions rotate a head's features in pairs
            raise ValueError(f"heads ({heads}) must divide d_model ({d_model}) into parts of even size")
        return self


class TrainConfig(Section):
    """Holds the `train` settings: the budget, the optimizer, regularisation, validation and checkpoints."""

    init_from: UserPath | None = None
    """A run or model directory to fine-tune ([fine-tuning.md](fine-tuning.md))."""
    freeze: Annotated[list[Literal["encoder", "embeddings"]], BeforeValidator(_as_list)] | None = None
    """The parts of the model that are not trained, and keep their initial weights."""
    max_time: Duration | None = None
    """The time budget of the whole command, such as `90s`, `10m`, `1h30m` or `2d`. Preparing the data, one step, one
    validation and the test always finish."""
    max_steps: PositiveInt | None = None
    """The budget in steps (weight updates). Without `max_time`, a run on the CPU is exactly reproducible."""
    max_epochs: float | None = Field(default=None, gt=0)
    """The budget in epochs (passes over the corpus)."""
    batch_tokens: PositiveInt | None = None
    """The approximate batch size in target tokens, over all ranks and without padding. It is at most one epoch."""
    micro_batch_tokens: PositiveInt | None = None
    """The tokens that one device computes at once, in gradient accumulation. It affects only memory and speed."""
    precision: Precision = "auto"
    """The number type. `auto` is bf16 where the hardware has it, and otherwise fp16 on a GPU and fp32 on a CPU."""
    compile: bool = False
    """Whether to compile the layers. On a GPU that takes a minute, and speeds steps up. A failure is no error."""
    optimizer: Literal["muon", "adamw"] | None = None
    """`muon` uses Muon for the layers' matrices and AdamW for the rest. `adamw` uses AdamW for everything."""
    lr: float | None = Field(default=None, gt=0)
    """The peak learning rate."""
    weight_decay: float | None = Field(default=None, ge=0)
    """The weight decay of the matrices and the embeddings."""
    warmup_steps: int | None = Field(default=None, ge=0)
    """The number of steps in which the learning rate rises to its peak."""
    label_smoothing: Fraction = 0.1
    """The share of each target token's probability that is spread over the whole vocabulary."""
    consistency: float | None = Field(default=None, ge=0, le=10)
    """The weight of the R-Drop loss, which makes two passes with dropout agree. Above 0, it doubles a step's time."""
    noise: float | None = Field(default=None, ge=0, le=1)
    """The share of pairs that lose their capitals or their full stop, gain a number or a name to copy, or gain a second
    sentence."""
    temperature: float | None = Field(default=None, ge=1, le=100)
    """How evenly several directions are sampled. At 1 each gets its share of the pairs, and at 100 all get the same."""
    sampled_softmax: float | None = Field(default=None, ge=0, le=1)
    """The share of the budget, from its start, in which each step scores only a sample of the vocabulary. It has no
    effect on a GPU, or with the precision `fp32`."""
    clip_norm: float = Field(default=1, gt=0)
    """The maximum norm of the gradient (gradient clipping)."""
    patience: PositiveInt = 5
    """Early stopping: after this many validations with no better BLEU or loss, the learning rate decays to zero."""
    log_every: PositiveInt = 50
    """The number of steps between records of the training loss."""
    valid_every: PositiveInt | None = None
    """The number of steps between validations. Under `max_time`, the default is to validate by the clock, unless the
    budget allows very many epochs."""
    valid_bytes: PositiveInt | None = None
    """The size in bytes of the sample of sources that each validation translates, if there are several directions."""
    save_every: PositiveInt = 5000
    """The number of steps between checkpoints. Each validation writes one too."""
    save_interval: Duration = 300
    """The maximum time between checkpoints."""
    keep_checkpoints: int = Field(default=2, ge=2)
    """The number of checkpoints to keep. There is always a spare one, in case the newest is damaged."""


class DecodeConfig(Section):
    """Holds the `decode` settings, which the model stores as its defaults for translating."""

    beam: int = Field(default=5, ge=1, le=256)
    """The beam size. 1 is greedy search."""
    length_penalty: float | None = Field(default=None, ge=0, le=5)
    """A translation's log-probability is divided by its length to this power. Larger values favour longer output."""


class Config(Section):
    """Holds all the settings of a run."""

    run_dir: UserPath
    """The run directory, which receives the model, the checkpoints and the log."""
    seed: int = Field(default=1, ge=0, lt=2**32)
    """The random seed for the initial weights, the order of the batches and dropout."""
    device: Annotated[str, AfterValidator(_known_device)] = "auto"
    """`cpu`, `cuda` or `cuda:N`. `auto` uses one GPU, or all that `CUDA_VISIBLE_DEVICES` or Slurm assigns."""
    data: DataConfig
    tokenizer: TokenizerConfig = TokenizerConfig()
    model: ModelConfig = ModelConfig()
    train: TrainConfig = TrainConfig()
    decode: DecodeConfig = DecodeConfig()

    @model_validator(mode="after")
    def _initial_weights_are_consistent(self) -> Self:
        """Refuse settings for the initial weights that contradict each other."""
        if self.train.init_from and self.model.init_embeddings:
            raise ValueError("`train.init_from` brings its own embeddings; remove `model.init_embeddings`")
        loaded = self.train.init_from or (self.model.init_embeddings and self.train.freeze == ["embeddings"])
        if self.train.freeze and not loaded:
            raise ValueError("`train.freeze` would keep random weights; set `train.init_from`, or remove it")
        return self

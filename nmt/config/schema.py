"""Every setting, with its type and range. `None` means that the recipe chooses."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt, model_validator

from nmt.config.encoding import text_encoding

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not re.fullmatch(r"(\d+(\.\d+)? *[smhd] *)+|\d+(\.\d+)?", value):
        raise ValueError("write a duration such as 90s, 10m, 1h30m or 2d")
    return sum(float(number) * SECONDS.get(unit, 1) for number, unit in re.findall(r"([\d.]+) *([smhd]?)", value))


def _known_device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise ValueError("write auto, cpu, cuda or cuda:N")
    return name


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Duration = Annotated[float, BeforeValidator(_seconds), Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
Precision = Literal["auto", "bf16", "fp16", "fp32"]
Preset = Literal["tiny", "small", "base", "big"]
Norm = Literal["pre", "post"]
Positions = Literal["sinusoidal", "rotary"]
Activation = Literal["relu", "swish"]

PRESETS: dict[Preset, dict[str, int]] = {
    "tiny": {"d_model": 128, "heads": 4, "ffn": 256, "encoder_layers": 4, "decoder_layers": 4},
    "small": {"d_model": 256, "heads": 4, "ffn": 1024, "encoder_layers": 6, "decoder_layers": 3},
    "base": {"d_model": 512, "heads": 8, "ffn": 2048, "encoder_layers": 6, "decoder_layers": 6},
    "big": {"d_model": 1024, "heads": 16, "ffn": 4096, "encoder_layers": 6, "decoder_layers": 6},
}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Corpus(Section):
    """Parallel text: two line files, or one file that holds both sides."""

    source: UserPath | None = None
    target: UserPath | None = None
    file: UserPath | None = None
    columns: tuple[str, str] | None = None
    encoding: Annotated[str, AfterValidator(text_encoding)] = "utf-8"
    weight: float = Field(default=1, gt=0, le=1000)
    tag: str | None = Field(default=None, pattern=r"^[\w.-]+$")

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        given = (self.source is not None, self.target is not None, self.file is not None)
        if given not in {(True, True, False), (False, False, True)}:
            raise ValueError("give both `source` and `target`, or `file` alone")
        if self.columns and not self.file:
            raise ValueError("`columns` goes with `file`")
        return self

    def under(self, root: Path) -> Self:
        """The same corpus, with relative paths starting at `root`."""
        paths = {"source": self.source, "target": self.target, "file": self.file}
        return self.model_copy(update={key: root / path for key, path in paths.items() if path})


class DataConfig(Section):
    source_lang: str = Field(min_length=1)
    target_lang: str = Field(min_length=1)
    root: UserPath = Path()
    train: Annotated[list[Corpus], BeforeValidator(_as_list), Field(min_length=1)]
    valid: Corpus | None = None
    test: Corpus | None = None
    max_length: int = Field(default=256, ge=8, le=1024)  # pieces on either side of a training pair


class TokenizerConfig(Section):
    vocab_size: int | None = Field(default=None, gt=0, le=1_000_000)


class ModelConfig(Section):
    preset: Preset | None = None
    d_model: PositiveInt | None = None
    heads: PositiveInt | None = None
    ffn: PositiveInt | None = None
    encoder_layers: PositiveInt | None = None
    decoder_layers: PositiveInt | None = None
    dropout: Fraction | None = None
    norm: Norm | None = None
    positions: Positions | None = None
    activation: Activation | None = None
    bias: bool | None = None

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        preset = PRESETS[self.preset or "tiny"]
        d_model, heads = self.d_model or preset["d_model"], self.heads or preset["heads"]
        if d_model % (2 * heads):  # positions turn a head's features in pairs
            raise ValueError(f"heads ({heads}) must divide d_model ({d_model}) into parts of even size")
        return self


class TrainConfig(Section):
    max_time: Duration | None = None
    max_steps: PositiveInt | None = None
    max_epochs: float | None = Field(default=None, gt=0)
    batch_tokens: PositiveInt | None = None
    micro_batch_tokens: PositiveInt | None = None
    precision: Precision = "auto"
    compile: bool = False
    optimizer: Literal["muon", "adamw"] | None = None
    lr: float | None = Field(default=None, gt=0)
    weight_decay: float | None = Field(default=None, ge=0)
    warmup_steps: int | None = Field(default=None, ge=0)
    label_smoothing: Fraction = 0.1
    clip_norm: float = Field(default=1, gt=0)
    patience: PositiveInt = 5
    log_every: PositiveInt = 50
    valid_every: PositiveInt | None = None
    save_every: PositiveInt = 5000
    save_interval: Duration = 300
    keep_checkpoints: int = Field(default=2, ge=2)  # one spare, in case the newest is damaged


class DecodeConfig(Section):
    beam: int = Field(default=5, ge=1, le=256)
    length_penalty: float = Field(default=1, ge=0, le=5)


class Config(Section):
    run_dir: UserPath
    seed: int = Field(default=1, ge=0, lt=2**32)
    device: Annotated[str, AfterValidator(_known_device)] = "auto"
    data: DataConfig
    tokenizer: TokenizerConfig = TokenizerConfig()
    model: ModelConfig = ModelConfig()
    train: TrainConfig = TrainConfig()
    decode: DecodeConfig = DecodeConfig()

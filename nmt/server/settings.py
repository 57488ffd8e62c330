"""The settings of a server: where it listens, who may use it, and how much it accepts."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nmt.errors import UserError
from nmt.text.lines import read_lines

KEY_VARIABLE = "NMT_API_KEY"
MB = 1 << 20


@dataclass(frozen=True)
class Settings:
    """Holds the options of `nmt serve` that are about HTTP. The manual describes each."""

    host: str = "127.0.0.1"
    port: int = 5000
    keys: Sequence[str] = field(default=(), repr=False)
    no_api_key: bool = False
    allow_host: Sequence[str] = ()
    allow_origin: Sequence[str] = ()
    max_queue: int = 256
    max_text_mb: float = 1
    max_file_mb: float = 20

    def __post_init__(self) -> None:
        if self.keys and self.no_api_key:
            raise UserError(f"--no-api-key contradicts the key in {KEY_VARIABLE} or --api-key-file; leave one out")
        if not (0 <= self.port < 1 << 16 and self.max_queue >= 1):
            raise UserError("--port must be from 0 to 65535, and --max-queue at least 1")
        if not (0 < self.max_text_mb <= 1000 and 0 < self.max_file_mb <= 1000):
            raise UserError("--max-text-mb and --max-file-mb must be above 0 and at most 1000")
        for origin in self.allow_origin:
            if origin.count("/") != 2 or "://" not in origin or "*" in origin:
                raise UserError(f"--allow-origin {origin}: give one whole origin, such as https://example.org:8080")
        for name in self.allow_host:
            if set(name) & set(":/*"):
                raise UserError(f"--allow-host {name}: give one name without a port, such as mt.example.org")


def read_keys(file: str | Path | None) -> list[str]:
    """Collect the API keys of the environment and of a file. An empty one must not leave the server open."""
    keys = []
    if KEY_VARIABLE in os.environ:
        keys = [os.environ[KEY_VARIABLE].strip()]
        if not keys[0]:
            raise UserError(f"{KEY_VARIABLE} is empty; put a key in it, or unset it")
    if file is not None:
        if not (found := list(filter(None, read_lines(Path(file))))):
            raise UserError(f"{file} holds no API key; put one on each line")
        keys += found
    return keys

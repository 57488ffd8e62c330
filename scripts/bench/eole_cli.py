"""Configuring and running Eole, in a folder that holds train.source, train.target and the vocabulary."""

import json
import shutil
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import yaml
from processes import HERE, Finished, run

from nmt.config.schema import PRESETS, Preset

BUCKET_PAIRS = 262_144  # that Eole sorts by length together, by default; fewer leave it more padding


def _merged(base: Any, overrides: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    return base | {key: _merged(base.get(key), value) for key, value in overrides.items()}


@dataclass(frozen=True)
class Eole:
    python: Path
    folder: Path
    device: str
    precision: str

    def learn_vocabulary(self, name: str, sides: list[str], size: int, options: dict[str, Any]) -> float:
        """Write NAME.model and NAME.vocab with these SentencePiece options, and return the seconds that it took."""
        options = {"input": [f"train.{side}" for side in sides], "vocab_size": size, **options}
        script = HERE / "workers" / "eole_tokenizer.py"
        return run(self.python, script, name, json.dumps(options), folder=self.folder).seconds

    def train(self, preset: Preset, *overrides: dict[str, Any]) -> Finished:
        shape = PRESETS[preset]
        model = {
            "hidden_size": shape["d_model"],
            "heads": shape["heads"],
            "transformer_ff": shape["ffn"],
            "embeddings": {"word_vec_size": shape["d_model"]},
            "encoder": {"layers": shape["encoder_layers"]},
            "decoder": {"layers": shape["decoder_layers"]},
        }
        # bf16 is fastest without fp32 master weights. Loader processes pay only where they leave the CPU idle.
        training = {"use_amp": self.precision == "fp16", "num_workers": int(self.device == "cuda"), **self._hardware()}
        base = yaml.safe_load((HERE / "eole.yaml").read_text())
        shutil.rmtree(self.folder / base["training"]["model_path"], ignore_errors=True)
        return self._run("train", reduce(_merged, [base, {"model": model, "training": training}, *overrides]))

    def translate(self, source: str, output: str, beam: int, overrides: dict[str, Any]) -> None:
        files = {"model_path": "eole-model", "src": source, "output": output}
        search = {"beam_size": beam, "batch_type": "sents", "batch_size": 64, "self_attn_backend": "pytorch"}
        self._run("predict", files | search | self._hardware() | overrides)

    def _hardware(self) -> dict[str, Any]:
        return {"compute_dtype": self.precision, "world_size": 1, "gpu_ranks": [0] if self.device == "cuda" else []}

    def _run(self, command: str, settings: dict[str, Any]) -> Finished:
        (self.folder / "eole.yaml").write_text(yaml.safe_dump(settings))
        eole = [self.python, "-m", "eole.bin.main"]
        return run(*eole, command, "-config", "eole.yaml", tuned=True, folder=self.folder)

"""The model that a configuration describes, as it is before the first step. Its run directory is only read."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from nmt.config.schema import Config
from nmt.data.prepare import is_prepared, load_prepared, prepare
from nmt.data.text_pairs import TextPairs
from nmt.model.storage import StoredModel
from nmt.run_dir import RunDir
from nmt.runtime.device import choose_device, choose_dtype
from nmt.runtime.launch import granted_gpus
from nmt.training.recipe import resolve
from nmt.training.start import inherit, initial_model, load_parent, model_info

log = logging.getLogger(__name__)


def untrained_model(config: Config) -> tuple[StoredModel, TextPairs]:
    """The model and its validation set. Open settings are chosen as for a new run here."""
    device = choose_device(config.device)
    dtype, ranks = choose_dtype(config.train.precision, device), granted_gpus(config.device)
    if parent := load_parent(config):
        config = inherit(config, parent)
    with TemporaryDirectory() as scratch:
        if is_prepared(config):
            data = load_prepared(RunDir(config.run_dir))
        else:
            log.info("Preparing the corpus in a temporary folder. After `nmt prepare`, this step is skipped")
            data = prepare(config.model_copy(update={"run_dir": Path(scratch)}), quiet=True)
        config, reasons = resolve(config, data, device, dtype, ranks)
    for reason in reasons:
        if reason.startswith("model."):
            log.info("Chose %s", reason)
    log.info("The weights are those of the model that is fine-tuned" if parent else "The weights are untrained")
    transformer = initial_model(config, data, parent, torch.float32).eval().requires_grad_(False)
    return StoredModel(transformer, data.tokenizer, model_info(config, data, parent)), data.valid

"""The model that a configuration describes, as it is before the first step. Its run directory is only read."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from nmt.config.schema import Config
from nmt.data.prepare import TextPairs, is_prepared, load_prepared, prepare
from nmt.model.storage import ModelInfo, StoredModel
from nmt.model.transformer import Transformer
from nmt.run_dir import RunDir
from nmt.runtime.device import choose_device, choose_dtype
from nmt.runtime.launch import granted_gpus
from nmt.training.recipe import architecture, resolve

log = logging.getLogger(__name__)


def untrained_model(config: Config) -> tuple[StoredModel, TextPairs]:
    """The model, with random weights, and its validation set. Open settings are chosen as for a new run here."""
    device = choose_device(config.device)
    dtype, ranks = choose_dtype(config.train.precision, device), granted_gpus(config.device)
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
    log.info("The weights are random, as before training")
    torch.manual_seed(config.seed)
    transformer = Transformer(architecture(config)).initialise().eval().requires_grad_(False)
    languages = config.data.source_lang, config.data.target_lang
    info = ModelInfo(*languages, data.limits, data.length_ratio, config.decode.beam, config.decode.length_penalty)
    return StoredModel(transformer, data.tokenizer, info), data.valid

"""Starts a server: what `nmt serve` calls. The settings and the port are checked before torch is imported."""

import gc
import logging
from functools import partial
from pathlib import Path
from typing import Any

from nmt.errors import UserError, import_extra
from nmt.run_dir import find_model
from nmt.runtime.startup import heavy_imports
from nmt.server.listening import listen
from nmt.server.settings import Settings, read_keys
from nmt.translation.files import Paths, as_paths

log = logging.getLogger(__name__)

LIBRARIES = ("fastapi", "uvicorn", "httptools", "python_multipart", "py3langid")
SEARCH_OPTIONS = ("beam", "length_penalty", "tag", "protect", "glossary", "memory")
DIRECTIONS_SHOWN = 12


def serve(
    models: Paths,
    *,
    api_key_file: str | Path | None = None,
    workers: int | None = None,
    device: str = "auto",
    precision: str = "auto",
    **options: Any,
) -> None:
    """Serve models over HTTP until a signal arrives. `options` are the `SEARCH_OPTIONS` and those of `Settings`."""
    search = {name: value for name in SEARCH_OPTIONS if (value := options.pop(name, None)) is not None}
    if unknown := options.keys() - Settings.__dataclass_fields__.keys():
        raise UserError(f"unknown option `{min(unknown)}`; see `nmt serve --help`")
    settings = Settings(keys=read_keys(api_key_file), **options)
    folders = [find_model(model) for model in as_paths(models)]
    with listen(settings) as listener:
        with heavy_imports():
            for library in LIBRARIES:
                import_extra(library, "serve")
            import torch

            from nmt.runtime.device import choose_device
            from nmt.server.engine import Engine
            from nmt.server.running import run
            from nmt.server.service import Service
            from nmt.workers import allowed_cores

        cores = min(torch.get_num_threads(), allowed_cores())
        torch.set_num_threads(1)  # each core gets a worker instead
        if (chosen := choose_device(device)).type == "cpu":
            engine = Engine.load(folders, "cpu", precision, search)
            service = Service(engine, workers or cores, settings.max_queue)
        else:  # a fork cannot use a GPU, so each worker loads the models, and this process only checks them
            engine = Engine.load(folders, "cpu", "fp32", search)
            load = partial(Engine.load, folders, str(chosen), precision, search)
            service = Service(engine, workers or 1, settings.max_queue, load)
        engine.warm_up()
        gc.freeze()  # or each search for garbage would go through the models, while requests wait
        directions = list(map(str, engine.catalogue.offers))
        log.info(
            "Translating %s",
            ", ".join(directions) if len(directions) <= DIRECTIONS_SHOWN else f"{len(directions)} directions",
        )
        run(service, settings, listener)

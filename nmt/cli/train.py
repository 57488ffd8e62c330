"""`nmt train`."""

from nmt.cli import STARTED
from nmt.cli.options import ConfigFile, Overrides
from nmt.cli.process import heavy_imports


def train(config: ConfigFile, overrides: Overrides = None) -> None:
    """Train a model from raw text. Run again, it resumes."""
    from nmt.config.load import load_config

    settings = load_config(config, overrides or ())
    with heavy_imports():
        from nmt.training import run

    run.train(settings, started=STARTED)

"""`nmt prepare`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from nmt.cli.options import ConfigFile, Overrides


def prepare(
    config_file: ConfigFile,
    overrides: Overrides = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the counts as one JSON object.")] = False,
    dump: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the kept pairs there, as TSV.")] = None,
) -> None:
    """Learn the tokenizer, then clean and encode the corpus. `train` does this itself when it must.

    \b
    Example:
      nmt prepare --config en-de.yaml --dump kept.tsv
    """
    from nmt.config.load import load_config

    config = load_config(config_file, overrides or ())

    from nmt.data.dump import check_dump, write_dump
    from nmt.data.prepare import prepare
    from nmt.run_dir import RunDir

    with RunDir(config.run_dir).claim():
        if dump:
            check_dump(dump, config, config_file)
        summary = prepare(config, quiet=not as_json).summary
        if dump:
            write_dump(dump, config)
    taken = dump in {Path("-"), Path("/dev/stdout")}
    print(json.dumps(summary.totals()) if as_json else summary.table(), file=sys.stderr if taken else sys.stdout)

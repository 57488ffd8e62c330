"""The command line that the benchmarks share."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from peers import BENCH_DIR

from nmt.errors import UserError


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def new_parser(name: str, description: str | None, *, corpus: bool) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"run.sh {name}", description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    if corpus:
        parser.add_argument("--config", type=Path, required=True, help="an nmt configuration, which names the corpus")
        parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="as for `nmt train`")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every figure there")
    parser.add_argument("--no-install", dest="install", action="store_false", help="skip the peers that are missing")
    return parser


def start(parser: argparse.ArgumentParser, benchmark: Callable[[argparse.Namespace, Path], None]) -> None:
    """Run a benchmark with its arguments and a scratch folder."""
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the work files in this new folder")
    args = parser.parse_args()
    if args.json and not args.json.parent.is_dir():
        parser.error(f"--json {args.json}: name a file in a folder that exists")
    BENCH_DIR.mkdir(parents=True, exist_ok=True)
    if args.keep:
        try:
            args.keep.mkdir(parents=True)  # an old run in it would be resumed, and its time would be wrong
        except OSError as error:
            parser.error(f"--keep {args.keep}: {error.strerror}; name a new folder")
    try:
        with TemporaryDirectory(prefix="scratch-", dir=BENCH_DIR) as scratch:
            benchmark(args, (args.keep or Path(scratch)).resolve())
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)

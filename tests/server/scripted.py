"""Runs `nmt` with a translator that writes each line in capitals, and obeys a few words."""

import logging
import os
import sys
import time
import warnings
from pathlib import Path

from nmt.cli.main import main
from nmt.translation.joining import Translation
from nmt.translation.translator import Translator


def translate(line, batch):
    word, _, rest = line.partition(" ")
    if word == "fail":  # and quote the text in every way that a library might
        print(line, file=sys.stderr, flush=True)
        logging.getLogger("nmt").warning(line)
        warnings.warn(line, stacklevel=1)
        raise ValueError(line)
    if word == "crash":
        os._exit(1)
    if word == "hold":  # until a file is deleted, which meanwhile names this process
        Path(rest).write_text(str(os.getpid()))
        while Path(rest).exists():
            time.sleep(0.01)
    return str(len(batch)) if word == "count" else line.upper()


Translator.search = lambda self, lines, **_: [[Translation(translate(line, lines), 0, 0)] for line in lines]
main()

"""`nmt evaluate`."""

import json
import logging
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nmt.cli.decoding import (
    MODEL,
    Beam,
    Columns,
    CorpusFile,
    Device,
    Encoding,
    LengthPenalty,
    Precision,
    PrecisionOption,
    Prune,
    SourceFile,
    Tag,
    file_option,
    given_corpus,
    load_translator,
)
from nmt.cli.process import end_with_reader
from nmt.errors import UserError

if TYPE_CHECKING:
    from nmt.config.schema import Corpus

log = logging.getLogger(__name__)

USAGE = "give --hypothesis and --reference; or --model alone, with --source and --reference, or with --corpus"


def _test_set(path: Path) -> "Corpus":
    """The copy of `data.test` that a run keeps. `path` is the run, or the model directory inside it."""
    from nmt.config.load import load_config
    from nmt.config.schema import Corpus
    from nmt.run_dir import RunDir, find_model

    folder = find_model(path).resolve()
    run = RunDir(path if RunDir(path).config.is_file() else folder.parent)
    remedy = "give --source and --reference, or --corpus"
    if not run.config.is_file() or run.model.resolve() != folder:
        raise UserError(f"{path} is a model without its run, so it has no data.test; {remedy}")
    test = load_config(run.config).data.test
    source, target = run.data / "test.source", run.data / "test.target"
    if test is None:
        raise UserError(f"the run in {run.path} has no data.test; {remedy}")
    if not source.is_file():
        raise UserError(f"{source} is missing, so the run has lost its data.test; {remedy}")
    return Corpus.model_validate({"source": source, "target": target, "tag": test.tag})


def _read_sides(corpus: "Corpus", source_lang: str = "", target_lang: str = "") -> tuple[list[str], list[str]]:
    from nmt.text.corpus import read_pairs

    found = list(read_pairs(corpus, source_lang, target_lang))
    pairs = [pair for pair in found if not pair.skipped]
    if len(pairs) < len(found):
        log.info("Left out %d entries that %s marks as unfinished", len(found) - len(pairs), corpus.file)
    if not any(pair.target for pair in pairs):
        raise UserError(f"{corpus.file or corpus.target} holds no reference translations; name a file that does")
    return [pair.source for pair in pairs], [pair.target for pair in pairs]


def evaluate(
    models: Annotated[list[Path] | None, MODEL] = None,
    source: SourceFile = None,
    hypothesis: Annotated[Path | None, file_option("Existing translations to score, in place of a model.")] = None,
    reference: Annotated[Path | None, file_option("Reference translations, line by line.")] = None,
    corpus: CorpusFile = None,
    columns: Columns = None,
    encoding: Encoding = "utf-8",
    target_lang: Annotated[str | None, typer.Option(help="Chooses BLEU's tokenizer. By default the model's.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    beam: Beam = None,
    length_penalty: LengthPenalty = None,
    prune: Prune = True,
    tag: Tag = None,
    precision: PrecisionOption = Precision.auto,
    device: Device = "auto",
) -> None:
    """Score a model or existing translations with BLEU and chrF.

    With --model alone, it scores the run's data.test.
    """
    from nmt.cli.progress import show_progress
    from nmt.run_dir import find_model
    from nmt.text.metrics import Metrics
    from nmt.text.stream import Window

    end_with_reader()
    if models and not hypothesis:
        if source or reference or corpus or columns:
            given = given_corpus(source, reference, corpus, columns, encoding, usage=USAGE)
        else:
            given = _test_set(models[0])
        translator = load_translator([find_model(model) for model in models], device, precision)
        metrics = Metrics(target_lang or translator.target_lang)
        sources, references = _read_sides(given, translator.source_lang, translator.target_lang)
        options = {"beam": beam, "length_penalty": length_penalty, "prune": prune, "tag": tag or given.tag}
        with show_progress(len(sources), printed=False) as show:
            hypotheses = translator.translate(sources, progress=partial(show, Window(0, sources)), **options)
    elif hypothesis and not (models or source):
        given = given_corpus(hypothesis, reference, corpus, columns, encoding, usage=USAGE)
        metrics = Metrics(target_lang)
        hypotheses, references = _read_sides(given)
    else:
        raise UserError(USAGE)
    scores = metrics.report(hypotheses, references)
    print(json.dumps(asdict(scores)) if as_json else scores, flush=True)

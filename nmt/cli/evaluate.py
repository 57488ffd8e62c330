"""`nmt evaluate`."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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
from nmt.cli.floors import FailUnder, check_floors, parse_floor
from nmt.cli.process import end_with_reader
from nmt.errors import UserError

if TYPE_CHECKING:
    from nmt.config.schema import Corpus
    from nmt.decoding.translator import Translator

log = logging.getLogger(__name__)

USAGE = "give --hypothesis and --reference; or --model alone, with --source and --reference, or with --corpus"

Models = Annotated[list[Path] | None, MODEL]
Compare = Annotated[bool, typer.Option("--compare", help="Give each --model a row of its own, instead of an ensemble.")]
Hypotheses = Annotated[list[Path] | None, file_option("Existing translations. Repeat it to compare systems.")]
References = Annotated[list[Path] | None, file_option("Reference translations, line by line. May be repeated.")]
MetricNames = Annotated[str, typer.Option("--metrics", metavar="NAME,...", help="Any of bleu, chrf, chrf++ and ter.")]
Tokenize = Annotated[
    str | None,
    typer.Option(help="BLEU's tokenizer: 13a, intl, zh, ja-mecab, ko-mecab, char or none. By default the language's."),
]
Confidence = Annotated[bool, typer.Option("--confidence", help="Add 95% intervals, which several systems always get.")]
ByLength = Annotated[bool, typer.Option("--by-length", help="Add scores by the length of the reference.")]


def _test_set(path: Path) -> "Corpus":
    """The copy of `data.test` that a run keeps. `path` is the run, or the model directory inside it."""
    from nmt.config.load import load_config
    from nmt.config.schema import Corpus
    from nmt.run_dir import find_model, find_run

    find_model(path)  # a path that holds no model is the first fault to name
    run, remedy = find_run(path), "give --source and --reference, or --corpus"
    if not (run and run.config.is_file()):
        raise UserError(f"{path} is a model without its run, so it has no data.test; {remedy}")
    test = load_config(run.config).data.test
    source, target = run.data / "test.source", run.data / "test.target"
    if test is None:
        raise UserError(f"the run in {run.path} has no data.test; {remedy}")
    if not source.is_file():
        raise UserError(f"{source} is missing, so the run has lost its data.test; {remedy}")
    return Corpus.model_validate({"source": source, "target": target, "tag": test.tag})


def _refuse_repeats(systems: list[Path]) -> None:
    if repeated := [path for path in systems if systems.count(path) > 1]:
        raise UserError(f"{repeated[0]} is given twice; name each system once")


def _load_systems(models: list[Path], separately: bool, device: str, precision: Precision) -> dict[str, "Translator"]:
    """All are loaded first, so that a bad one is refused before any translates."""
    from nmt.run_dir import find_model
    from nmt.text.languages import same_language

    folders = [find_model(model) for model in models]
    if len(models) > 1 and not separately:
        log.info("Scoring the %d models as one ensemble; --compare gives each a row of its own", len(models))
        return {" + ".join(map(str, models)): load_translator(folders, device, precision)}
    translators = [load_translator([folder], device, precision) for folder in folders]
    first, *others = ((translator.source_lang, translator.target_lang) for translator in translators)
    for model, languages in zip(models[1:], others, strict=True):
        if not all(map(same_language, first, languages)):
            raise UserError(
                f"{models[0]} translates {' to '.join(first)} but {model} {' to '.join(languages)}; "
                "to compare them all the same, give the output of one with --hypothesis"
            )
    return dict(zip(map(str, models), translators, strict=True))


def _read_corpus(corpus: "Corpus", translator: "Translator") -> list[tuple[Path, list[str]]]:
    """Its sources and its references, each with its file."""
    from nmt.data.text_pairs import TextPairs

    pairs = TextPairs.from_corpus(corpus, translator.source_lang, translator.target_lang)
    source, target = corpus.file or corpus.source, corpus.file or corpus.target
    assert source and target
    return [(source, pairs.sources), (target, pairs.targets)]


@contextmanager
def _progress(lines: list[str]) -> Iterator[Callable[[float], object]]:
    from nmt.cli.progress import show_progress
    from nmt.text.stream import Window

    with show_progress(len(lines), printed=False) as show:
        yield partial(show, Window(0, lines))


def _translate(systems: dict[str, "Translator"], sources: list[str], options: dict[str, Any]) -> dict[str, list[str]]:
    for translator in systems.values():
        translator.translate([], **options)  # refuses a tag that one model lacks before the others do their work
    translations = {}
    for name, translator in systems.items():
        with _progress(sources) as progress:
            translations[name] = translator.translate(sources, progress=progress, **options)
    return translations


def evaluate(
    models: Models = None,
    separately: Compare = False,
    hypothesis: Hypotheses = None,
    source: SourceFile = None,
    reference: References = None,
    corpus: CorpusFile = None,
    columns: Columns = None,
    encoding: Encoding = "utf-8",
    metric_names: MetricNames = "bleu,chrf",
    target_lang: Annotated[str | None, typer.Option(help="Chooses BLEU's tokenizer. By default the model's.")] = None,
    tokenize: Tokenize = None,
    confidence: Confidence = False,
    by_length: ByLength = False,
    fail_under: FailUnder = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    beam: Beam = None,
    length_penalty: LengthPenalty = None,
    prune: Prune = True,
    tag: Tag = None,
    precision: PrecisionOption = Precision.auto,
    device: Device = "auto",
) -> None:
    """Score a model or existing translations, or compare several.

    With --model alone, it scores the run's data.test. Several systems make a table with confidence intervals and
    paired bootstrap p-values against the first, where --hypothesis files come before models.

    \b
    Example:
      nmt evaluate --model runs/en-de
      nmt evaluate --model runs/en-de --model runs/en-de-big --compare
      nmt evaluate --hypothesis old.de --hypothesis new.de --reference test.de
    """
    from nmt.runtime.cores import allowed_cores
    from nmt.text.comparison import compare
    from nmt.text.metrics import Metrics
    from nmt.text.parallel import read_parallel
    from nmt.text.score_tables import format_comparison

    models, outputs, reference_files = models or [], hypothesis or [], reference or []
    floors = list(map(parse_floor, fail_under or []))
    names = [*metric_names.lower().replace(",", " ").split(), *(name for name, _ in floors)]
    metrics = Metrics(target_lang, names, tokenize)
    _refuse_repeats(outputs + models if separately else outputs)

    if models:
        if reference and not (source or corpus):
            raise UserError("--model has nothing to translate; give the --source that goes with --reference")
        if source or corpus or columns:
            given = given_corpus(source, reference[0] if reference else None, corpus, columns, encoding, usage=USAGE)
        else:
            given = _test_set(models[0])
        translators = _load_systems(models, separately, device, precision)
        first = next(iter(translators.values()))
        metrics = Metrics(target_lang or first.target_lang, names, tokenize)
        sides = _read_corpus(given, first)
        sources, *texts = read_parallel([*reference_files[1:], *outputs], encoding, beside=sides)
        reference_files = reference_files or [sides[1][0]]
    elif source or corpus or columns:
        raise UserError(f"--source, --corpus and --columns are for a model to translate; {USAGE}")
    elif outputs and reference:
        texts = read_parallel([*reference_files, *outputs], encoding)
    else:
        raise UserError(USAGE)
    references = texts[: len(reference_files)]
    systems = dict(zip(map(str, outputs), texts[len(reference_files) :], strict=True))
    for path, lines in zip(reference_files, references, strict=True):
        if not any(lines):
            raise UserError(f"{path} holds no reference translations; name a file that does")
        metrics.check_lengths(lines, str(path))
    if models:
        options = {"beam": beam, "length_penalty": length_penalty, "prune": prune, "tag": tag or given.tag}
        systems |= _translate(translators, sources, options)

    with _progress(references[0]) as progress:
        comparison = compare(
            systems,
            references,
            metrics,
            confidence=confidence,
            by_length=by_length,
            cores=allowed_cores(),
            progress=progress,
        )
    end_with_reader()  # only now, since the workers' pipes may break too
    print(json.dumps(comparison.as_json()) if as_json else format_comparison(comparison), flush=True)
    check_floors(comparison, floors)

"""The data side of fine-tuning: a run with `train.init_from` takes its parent's tokenizer, and learns none."""

from nmt.config.schema import Config
from nmt.errors import UserError
from nmt.run_dir import RunDir, find_model
from nmt.text.corpus import read_pairs
from nmt.text.marian_tokenizer import MarianTokenizer
from nmt.text.tokenizer import Tokenizer
from nmt.text.tokenizer_files import has_tokenizer, load_tokenizer


def parent_tokenizer(config: Config, inherited: bool) -> Tokenizer | None:
    """`inherited` says that the run's data was made with a parent's tokenizer, whatever `config` says now."""
    run, parent = RunDir(config.run_dir), config.train.init_from
    # A run that has trained holds a copy, and no longer needs the parent.
    has_copy = run.has_trained() and (parent or inherited)
    if parent:
        try:
            return load_tokenizer(find_model(parent))
        except UserError as error:
            if (parent / "vocab.json").exists():
                raise UserError(f"`train.init_from`: {parent} is a Transformers checkpoint; `nmt import` it") from None
            if not has_copy:
                raise UserError(f"`train.init_from`: {error}") from None
    return load_tokenizer(run.model if has_tokenizer(run.model) else run.data) if has_copy else None


def check_parent(config: Config, tokenizer: Tokenizer) -> None:
    """Refuse what would need another vocabulary than the parent's."""
    data, parent = config.data, config.train.init_from
    if config.tokenizer.vocab_size not in {None, len(tokenizer)}:
        raise UserError(
            f"`tokenizer.vocab_size` is {config.tokenizer.vocab_size}, but fine-tuning keeps the {len(tokenizer)} "
            f"pieces of {parent}; leave the setting out"
        )
    for key, corpus in [*(("train", corpus) for corpus in data.train), ("valid", data.valid), ("test", data.test)]:
        if corpus:
            _check_tag(corpus.tag, tokenizer, f"`data.{key}`")
        if corpus and isinstance(tokenizer, MarianTokenizer) and tokenizer.tags:  # each source may have its own
            for pair in read_pairs(corpus.under(data.root), data.source_lang, data.target_lang):
                _check_tag(tokenizer.split_tag(pair.source)[0], tokenizer, f"{pair.file}, line {pair.line}")


def _check_tag(tag: str | None, tokenizer: Tokenizer, place: str) -> None:
    try:
        tokenizer.tag_ids(tag)
    except UserError as error:
        raise UserError(f"{place}: {error}. Fine-tuning adds no tags, so change or remove this one") from None

"""Loss and BLEU on the validation set, and the length penalty that suits it. Each rank takes a share."""

import copy
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import torch

from nmt.data.encoded import EncodedCorpus
from nmt.data.loader import Loader
from nmt.data.text_pairs import TextPairs
from nmt.decoding.translator import Translator
from nmt.model.storage import StoredModel
from nmt.runtime.ranks import Ranks
from nmt.text.metrics import Metrics
from nmt.text.tokenizer import Tokenizer
from nmt.training.loss import Objective

log = logging.getLogger(__name__)

LONGEST = 1024  # pieces of a sentence that count towards the loss; BLEU counts them all
LINES_AT_ONCE = 512  # on each rank, between two looks at the signals
TUNING_LINES = 1000
LONGER, SHORTER = (1.4, 2.0), (0.7, 0.4)  # the length penalties tried after 1


@dataclass(frozen=True)
class Validation:
    loss: float  # per target piece, without smoothing
    bleu: float  # of greedy search, which ranks models much as beam search does, in a fraction of the time
    translations: list[str]


def translate_shared(
    model: StoredModel, pairs: TextPairs, ranks: Ranks, pause: Callable[[], None], beam: int
) -> list[str]:
    """Translate on all ranks. They call `pause` together, now and then."""
    translator, translations = Translator([model]), {}
    order = sorted(range(len(pairs.sources)), key=lambda index: len(pairs.sources[index]))  # for dense batches
    for start in range(0, len(order), LINES_AT_ONCE * ranks.size):
        pause()
        share = order[start : start + LINES_AT_ONCE * ranks.size][ranks.rank :: ranks.size]
        lines = translator.translate([pairs.sources[index] for index in share], beam=beam, tag=pairs.tag)
        for translated in ranks.gather(dict(zip(share, lines, strict=True))):
            translations.update(translated)
    return [translations[index] for index in range(len(order))]


class Validator:
    def __init__(
        self, tokenizer: Tokenizer, pairs: TextPairs, metrics: Metrics, batch_tokens: int, ranks: Ranks
    ) -> None:
        self.pairs, self.metrics, self.ranks = pairs, metrics, ranks
        self.stride = max(1, round(len(pairs.sources) / TUNING_LINES))
        sources = [ids[:LONGEST] for ids in tokenizer.encode(pairs.sources, pairs.tag)]
        targets = [ids[:LONGEST] for ids in tokenizer.encode_targets(pairs.targets)]
        self.batches = list(Loader(EncodedCorpus.from_ids(sources, targets), batch_tokens, seed=0).epoch())

    @torch.no_grad()
    def validate(self, model: StoredModel, pause: Callable[[], None]) -> Validation:
        transformer = model.transformer
        objective, device = Objective(transformer, smoothing=0), transformer.embedding.device
        total = torch.zeros(1, device=device)
        for start in range(0, len(self.batches), self.ranks.size):
            pause()
            if start + self.ranks.rank < len(self.batches):
                total += objective(self.batches[start + self.ranks.rank].to(device))
        loss = self.ranks.total(total).item() / sum(batch.target_tokens for batch in self.batches)
        # Search takes many small steps, so its weights are rounded once and not at each of them.
        rounded = replace(model, transformer=copy.deepcopy(transformer).to(transformer.dtype))
        translations = translate_shared(rounded, self.pairs, self.ranks, pause, beam=1)
        return Validation(loss, self.metrics.bleu(translations, self.pairs.targets), translations)

    def tune_length_penalty(self, model: StoredModel, pause: Callable[[], None]) -> float:
        """Most models end their sentences a little early, and weak ones run on. BLEU punishes both."""
        pairs = replace(
            self.pairs, sources=self.pairs.sources[:: self.stride], targets=self.pairs.targets[:: self.stride]
        )

        @cache
        def translate(penalty: float) -> list[str]:
            trial = replace(model, info=replace(model.info, length_penalty=penalty))
            return translate_shared(trial, pairs, self.ranks, pause, model.info.beam)

        short = sum(map(len, translate(1.0))) < sum(map(len, pairs.targets))
        tried = (1.0, *(LONGER if short else SHORTER))
        bleu = {penalty: self.metrics.bleu(translate(penalty), pairs.targets) for penalty in tried}
        log.info("Validation BLEU by length penalty: %s", ", ".join(f"{bleu[each]:.2f} at {each:g}" for each in bleu))
        return max(bleu, key=bleu.__getitem__)

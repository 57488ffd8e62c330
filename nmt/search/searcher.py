"""Token ids in, token ids out: search, scoring and alignment for any number of sentences."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from threading import Lock
from typing import Literal, NamedTuple

import numpy as np
import torch

from nmt.errors import RunError
from nmt.model.positions import MAX_POSITIONS
from nmt.model.transformer import Transformer
from nmt.model_dir import StoredModel
from nmt.progress import OnProgress
from nmt.runtime.precision import Precision
from nmt.search.alignment import Evidence, gather_evidence, nearest_cosines, soft_alignment
from nmt.search.batching import T, map_batches
from nmt.search.beam import Hypothesis, Propose, Pruning, primed, search
from nmt.search.constraints import Constraints, TokenKinds, Tracker
from nmt.search.options import Options
from nmt.search.proposals import Constrained, Likeliest, Rules, Sampled
from nmt.search.scoring import forced_log_probs
from nmt.search.search_model import SearchModel, mixture
from nmt.search.shortlist import NearBest, Shortlist
from nmt.token_ids import EOS, PAD

CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 8192, 65536  # of source, in greedy search
COMPILED_BATCH_TOKENS = 12  # for each feature of the model: wide layers need more rows to pay for reading their weights
LENGTH_FACTOR, LENGTH_SLACK = 2, 10  # a translation's limit, from the length that its source predicts
LEAST_BEAM = {"phrases": 4, "terms": 10}  # so that there is room for several banks. A term has one for each token
# The most length penalty for a search with terms. With more, a translation rambles on to dilute an unlikely term.
TERMS_PENALTY = 0.5
IMPOSSIBLE = -1e4  # a logit whose probability is 0. Unlike -inf, it is safe to multiply by 0


class Request(NamedTuple):
    """One sentence to translate."""

    source: list[int]  # with the end token
    place: tuple[int, ...] = ()  # in the input. Together with the seed, it decides the samples
    constraints: Constraints | None = None
    start: Sequence[int] = ()  # the marks that the translation starts with. The model reads them, and cannot choose
    length_ratio: float | None = None  # of its direction. By default the model's
    spaced: bool = True  # whether its target language has spaces between words

    @property
    def kind(self) -> Literal["free", "bars", "phrases", "terms"]:
        """Whether it has no constraints, only bars some tokens, or requires phrases, which may be terms."""
        if not self.constraints:
            return "free"
        return "terms" if self.constraints.has_terms else "phrases" if self.constraints.required else "bars"


def _hypothesis(log_prob: float, tokens: list[int], options: Options) -> Hypothesis:
    """Make a hypothesis with the score that these options give it."""
    return Hypothesis(log_prob / (len(tokens) + 1) ** options.length_penalty, log_prob, tokens)


def _for_search(model: StoredModel) -> Transformer:
    """Return a model's Transformer. If it renormalises, the padding token gets no share of any probability."""
    transformer = model.transformer
    if model.info.renormalise:
        bias = transformer.output_bias
        transformer.output_bias = (
            transformer.embedding.new_zeros(len(model.tokenizer)) if bias is None else bias.clone()
        )
        transformer.output_bias[PAD] = IMPOSSIBLE
    return transformer


class Searcher:
    """Runs one model, or an ensemble of models that share a tokenizer. It takes over the models that it is given."""

    def __init__(self, models: Sequence[StoredModel], precision: Precision) -> None:
        self.shortlist = Shortlist(models[0])
        self.models = [SearchModel(_for_search(model), precision, self.shortlist.ids) for model in models]
        self.precision, self.length_ratio = precision, models[0].info.length_ratio
        self.device = models[0].transformer.embedding.device
        self.batch_tokens = CPU_BATCH_TOKENS if self.device.type == "cpu" else GPU_BATCH_TOKENS
        self.turn = Lock() if self.device.type == "cuda" else nullcontext()  # all threads share a GPU's KV cache
        self.pair_tokens = self.batch_tokens // 4
        self.tokenizer = models[0].tokenizer
        self.rules = Rules(self.tokenizer.barred, self.tokenizer.blank, self.device)
        self.is_blank = np.zeros(len(self.tokenizer), bool)
        self.is_blank[self.tokenizer.blank] = True

    @cached_property
    def kinds(self) -> dict[bool, TokenKinds]:
        """The kinds of tokens, by `Request.spaced`. Without spaces, only digits and Latin letters go on with a word."""
        pieces = self.tokenizer.pieces(range(len(self.tokenizer)))
        glued, latin = (np.array([test(piece[0]) for piece in pieces]) for test in (str.isalnum, str.isascii))
        digits = np.flatnonzero([any(map(str.isdecimal, piece)) and not piece.startswith("<0x") for piece in pieces])
        return {spaced: TokenKinds(np.flatnonzero(glued & (latin | spaced)), digits) for spaced in (True, False)}

    def limit(self, request: Request) -> int:
        """Return the most tokens that a translation may have, with its end token."""
        required = request.constraints.length if request.constraints else 0
        expected = int(LENGTH_FACTOR * len(request.source) * (request.length_ratio or self.length_ratio)) + LENGTH_SLACK
        return min(expected + required, MAX_POSITIONS - len(request.start))

    def _greedy_tokens(self) -> int:
        """Size a batch. A compiled step costs little to call, so it does best on what fits the CPU's cache."""
        if not self.models[0].compiled:
            return self.batch_tokens
        return min(self.batch_tokens, COMPILED_BATCH_TOKENS * self.models[0].transformer.arch.d_model)

    def search(
        self, requests: Sequence[Request], options: Options, progress: OnProgress | None = None, scored: bool = True
    ) -> list[list[Hypothesis]]:
        """Find up to `nbest` translations for each request, best first. Unless `scored`, greedy search skips scores."""
        if options.samples:
            return self._sample(requests, options, progress)
        kinds = [(request.kind, request.spaced or not request.constraints) for request in requests]
        if len(set(kinds)) > 1:  # each kind has its own search, which must not depend on the others
            groups = {
                kind: [each for each, own in zip(requests, kinds, strict=True) if own == kind] for kind in set(kinds)
            }
            results = {kind: iter(self.search(group, options, scored=scored)) for kind, group in groups.items()}
            return [next(results[kind]) for kind in kinds]
        constrained = any(request.constraints for request in requests)
        kind = requests[0].kind if requests else "free"
        if kind == "terms" and options.nbest == 1 and options.length_penalty > TERMS_PENALTY:
            found = self.search(requests, replace(options, length_penalty=TERMS_PENALTY), progress, scored)
            return [[_hypothesis(best.log_prob, best.tokens, options)] for (best,) in found]
        beam = max(options.beam, LEAST_BEAM.get(kind, 1))
        pruning = Pruning() if options.prune and options.nbest == 1 and not self.precision.plain else None
        shortlisted = pruning and not constrained and len(self.models) == 1 and self.device.type == "cpu"
        margin = pruning.margin if pruning and beam > 1 else None

        def search_batch(batch: list[int]) -> list[list[Hypothesis]]:
            chosen = [requests[index] for index in batch]
            propose: Propose = Likeliest(self.rules, beam, scored, margin)
            if shortlisted:
                output, sources = self.models[0].graphs["output"], [each.source for each in chosen]
                propose = NearBest(self.shortlist, output, sources, margin)
            return [ranked[: options.nbest] for ranked in self._run(chosen, propose, beam, options, pruning)]

        lengths = [len(request.source) for request in requests]
        # A constrained step spends most of its time in Python, whatever the size of its batch.
        tokens = self.batch_tokens if constrained else self._greedy_tokens()
        found = map_batches(search_batch, lengths, max(1, tokens * 3 // (2 + beam)), progress)
        return self._rescored(requests, found, options) if shortlisted and scored else found

    def _rescored(
        self, requests: Sequence[Request], found: list[list[Hypothesis]], options: Options
    ) -> list[list[Hypothesis]]:
        """Replace the scores that came from a shortlist with those over the whole vocabulary."""
        targets = [[*best.tokens, EOS] for (best,) in found]
        marked = [[*request.start, *target] for request, target in zip(requests, targets, strict=True)]
        log_probs = self.score([request.source for request in requests], marked)
        return [
            [_hypothesis(log_prob, best.tokens, options)] for log_prob, (best,) in zip(log_probs, found, strict=True)
        ]

    def _sample(
        self, requests: Sequence[Request], options: Options, progress: OnProgress | None
    ) -> list[list[Hypothesis]]:
        """Draw `nbest` translations for each request, each with random numbers of its own."""
        count = options.nbest
        draws = [
            each._replace(place=(*each.place, sample), constraints=None) for each in requests for sample in range(count)
        ]

        def sample_batch(batch: list[int]) -> list[Hypothesis]:
            chosen = [draws[index] for index in batch]
            steps = max(map(self.limit, chosen))
            noise = [np.random.default_rng([options.seed, *each.place]).random(steps, np.float32) for each in chosen]
            propose = Sampled(self.rules, np.array(noise), options.temperature or 1, options.top_k, options.top_p)
            return [ranked[0] for ranked in self._run(chosen, propose, 1, options)]

        found = map_batches(sample_batch, [len(each.source) for each in draws], self._greedy_tokens(), progress)
        return [sorted(found[at : at + count], reverse=True) for at in range(0, len(found), count)]

    def _run(
        self, requests: list[Request], propose: Propose, beam: int, options: Options, pruning: Pruning | None = None
    ) -> list[list[Hypothesis]]:
        """Search one batch, with every model of the ensemble."""
        limits, tracker = np.array(list(map(self.limit, requests))), None
        if any(request.constraints for request in requests):
            tracker = Tracker(
                [request.constraints or Constraints() for request in requests], limits, self.kinds[requests[0].spaced]
            )
            propose = Constrained(self.rules, beam, tracker, pruning.margin if pruning else None)

        def logits(*hypotheses: np.ndarray) -> torch.Tensor:
            return mixture([model.logits(own(*hypotheses)) for model, own in zip(self.models, steps, strict=True)])

        with self.turn:
            sources, marks = [request.source for request in requests], [request.start for request in requests]
            steps = [primed(model.start(sources), model.transformer.arch.start_token, marks) for model in self.models]
            step = steps[0] if isinstance(propose, NearBest) else logits  # it applies the output layer itself
            found = search(step, propose, limits, self.is_blank, beam, options.length_penalty, pruning, tracker)
        if not all(found):
            raise RunError("the model's scores are not finite; if it overflows in half precision, use --precision fp32")
        return found

    def score(
        self, sources: list[list[int]], targets: list[list[int]], progress: OnProgress | None = None
    ) -> list[float]:
        """Return the log-probability of each target, given its source and the marks that it starts with."""
        return list(map(sum, self.score_tokens(sources, targets, progress)))

    def score_tokens(
        self, sources: list[list[int]], targets: list[list[int]], progress: OnProgress | None = None
    ) -> list[list[float]]:
        """Do what `score` does, for each token of each target."""

        def score_batch(batch: list[int]) -> list[list[float]]:
            pairs = [sources[i] for i in batch], [targets[i] for i in batch]
            return forced_log_probs([model.scorer for model in self.models], *pairs, self.tokenizer.given_tokens)

        lengths = [max(map(len, pair)) for pair in zip(sources, targets, strict=True)]
        return map_batches(score_batch, lengths, self.pair_tokens, progress)

    def align(self, sources: list[list[int]], targets: list[list[int]]) -> list[np.ndarray]:
        """Return the `soft_alignment` of each pair."""
        return list(map(soft_alignment, self.evidence(sources, targets)))

    def evidence(self, sources: list[list[int]], targets: list[list[int]]) -> list[Evidence]:
        """Return the first model's evidence for aligning each pair."""
        return self._with_first_model(gather_evidence, sources, targets)

    def nearest_cosines(self, sources: list[list[int]], targets: list[list[int]]) -> list[np.ndarray]:
        """Return the first model's `nearest_cosines` for each pair."""
        return self._with_first_model(nearest_cosines, sources, targets)

    def _with_first_model(
        self, function: Callable[..., list[T]], sources: list[list[int]], targets: list[list[int]]
    ) -> list[T]:
        """Call `function(model, sources, targets)` on batches of the pairs."""

        def call(batch: list[int]) -> list[T]:
            model = self.models[0].scorer.transformer
            return function(model, [sources[i] for i in batch], [targets[i] for i in batch])

        lengths = [max(map(len, pair)) for pair in zip(sources, targets, strict=True)]
        return map_batches(call, lengths, self.pair_tokens // 2)

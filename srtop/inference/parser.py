"""The Parser: text in, results out."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from copy import copy
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from srtop.arguments import check_range
from srtop.artifact.manifest import Manifest
from srtop.errors import SrtopError, UtteranceError
from srtop.inference.calibration import (
    DEFAULT_THRESHOLD,
    OOD_THRESHOLD,
    Calibration,
    compute_pooling_weights,
    select_distance,
)
from srtop.inference.commands import has_separator, merge_commands, split_commands
from srtop.inference.hypothesis import Hypothesis, round_probability
from srtop.inference.ranking import add_ranking, compute_root_probabilities
from srtop.inference.result import Alternative, Refusal, Result
from srtop.inference.search import Search
from srtop.schema.calls import CallBuilder
from srtop.schema.marks import ListMarker
from srtop.schema.reference_time import localize_now
from srtop.tokenization import Utterance, tokenize_utterance
from srtop.transitions.derivation import Derivation
from srtop.tree import INTENT

if TYPE_CHECKING:
    from srtop.schema.lists import EntryLists
    from srtop.schema.resolver import SlotResolver

MAX_TOP_K = 10

MIN_ROOT_CONFIDENCE = 0.3
"""At the default threshold, a parse whose root intent is less probable falls back."""


class _ParseOptions(NamedTuple):
    top_k: int
    root_labels: Collection[str] | None
    local_now: datetime
    threshold: float
    rank_intents: bool


class Parser:
    """A trained model, ready to parse. `load` returns one, and several threads may share it."""

    def __init__(
        self,
        manifest: Manifest,
        search: Search,
        calibration: Calibration,
        threshold: float,
        resolver: SlotResolver | None = None,
    ) -> None:
        self.manifest = manifest
        self.search = search
        self.calibration = calibration
        self._compute_distances = search.backend.build_distance_function(calibration.familiarity)
        self.threshold = threshold
        self.examples = manifest.examples
        self.intents = [
            label.removeprefix(INTENT) for label in manifest.labels if label.startswith(INTENT)
        ]
        self._call_builder = resolver.call_builder if resolver else CallBuilder()
        self._command_search = replace(search, grammar=manifest.build_grammar(False))
        self._set_resolver(resolver)

    def with_lists(self, lists: EntryLists | None) -> Parser:
        """Return a parser that has the entries of `lists` too. This one is unchanged."""
        if lists is None or lists == {}:
            return self
        if self.resolver is None:
            raise SrtopError("The model has no lists. Train it with a schema that names them.")
        parser = copy(self)
        parser._set_resolver(self.resolver.with_lists(lists))
        return parser

    def parse(
        self,
        text: str,
        top_k: int = 1,
        intents: Collection[str] | None = None,
        *,
        now: datetime | None = None,
        timezone: str | None = None,
        lists: EntryLists | None = None,
        threshold: float | None = None,
    ) -> Result:
        """Parse one utterance. Raise `UtteranceError` if it is past a limit.

        Args:
            text: The utterance.
            top_k: The number of parses: the best, and up to `top_k - 1` alternatives.
            intents: The names of the allowed root intents. None allows all.
            now: The reference time of dates. By default, the current time.
            timezone: The IANA name of the speaker's zone. By default that of `now`, or else UTC.
            lists: Entries to add to the schema's lists, by list name.
            threshold: Fall back below this familiarity. By default, the parser's.
        """
        (result,) = self.parse_batch(
            [text], top_k, intents, now=now, timezone=timezone, lists=lists, threshold=threshold
        )
        if isinstance(result, Refusal):
            raise UtteranceError(result.error)
        return result

    def parse_batch(
        self,
        texts: Iterable[str],
        top_k: int = 1,
        intents: Collection[str] | None = None,
        *,
        now: datetime | None = None,
        timezone: str | None = None,
        lists: EntryLists | None = None,
        threshold: float | None = None,
        check_cancelled: Callable[[], None] | None = None,
        rank_intents: bool = False,
    ) -> list[Result | Refusal]:
        """Parse `texts`, each as `parse` would. One that is past a limit gets a `Refusal`.

        Args:
            check_cancelled: Called before each call of the encoder or the decoder. An exception
                that it raises ends the parse and propagates.
            rank_intents: Whether the parse of a single command is a `RankedResult`.
        """
        if isinstance(texts, str):
            raise SrtopError("parse_batch takes a list of utterances. For one, call parse.")
        threshold = self.threshold if threshold is None else threshold
        check_range("top_k", top_k, 1, MAX_TOP_K)
        check_range("threshold", threshold, 0, 1)
        root_labels = None if intents is None else self._get_root_labels(intents)
        options = _ParseOptions(
            top_k, root_labels, localize_now(now, timezone), threshold, rank_intents
        )
        parser = self.with_lists(lists)
        if check_cancelled:
            parser = copy(parser)
            parser.search = replace(parser.search, check_cancelled=check_cancelled)
            parser._command_search = replace(self._command_search, check_cancelled=check_cancelled)
        results: list[Result | Refusal] = []
        utterances: dict[int, Utterance] = {}
        for text in texts:
            try:
                utterance = tokenize_utterance(text, parser.search.tokenizer)
            except UtteranceError as error:
                results.append(Refusal(str(error)))
                continue
            if utterance.spans:
                utterances[len(results)] = utterance
            results.append(Result(text, "", 0.0, 0.0, True, None, []))
        parses = parser._parse_utterances(parser.search, list(utterances.values()), options)
        for index, result in zip(utterances, parses, strict=True):
            results[index] = result
        return results

    def _set_resolver(self, resolver: SlotResolver | None) -> None:
        self.resolver = resolver
        if resolver and resolver.matcher.list_names:
            tokenizer = self.search.tokenizer.with_marker(ListMarker(resolver.matcher))
            self.search = replace(self.search, tokenizer=tokenizer)

    def _parse_utterances(
        self, search: Search, utterances: Sequence[Utterance], options: _ParseOptions
    ) -> list[Result]:
        results, splits = {}, {}
        tokens = [utterance.tokens for utterance in utterances]
        for batch in search.decode_batches(tokens, options.top_k, options.root_labels):
            batch_tokens = [tokens[index] for index in batch.indices]
            weights = compute_pooling_weights(batch_tokens, batch.trees, batch.features.shape[1])
            candidates = self._compute_distances(batch.features, weights).T.tolist()
            distances = list(map(select_distance, batch_tokens, *candidates, strict=True))
            rows = zip(batch.indices, batch.derivations, distances, strict=True)
            for index, derivations, distance in rows:
                utterance, may_split = utterances[index], search.grammar.allows_separator
                if may_split and any(has_separator(derivation.tree) for derivation in derivations):
                    splits[index] = split_commands(utterance, derivations[0].tree, search.tokenizer)
                else:
                    results[index] = self._build_result(utterance, derivations, distance, options)
            if options.rank_intents:
                rankings = compute_root_probabilities(search, batch)
                for index, ranking, distance in zip(
                    batch.indices, rankings, distances, strict=True
                ):
                    if index in results:
                        rank = round_probability(
                            self.calibration.familiarity.rank_distance(distance)
                        )
                        results[index] = add_ranking(
                            results[index], ranking, rank, options.threshold
                        )
        if splits:
            commands = [command for split in splits.values() for command in split.commands]
            parses = iter(self._parse_utterances(self._command_search, commands, options))
            for index, split in splits.items():
                results[index] = merge_commands(split, list(islice(parses, len(split.commands))))
        return [results[index] for index in range(len(utterances))]

    def _get_root_labels(self, intents: Collection[str]) -> set[str]:
        unknown = [name for name in intents if name not in self.intents]
        if unknown or not intents:
            cause = f"The model has no intent {unknown[0]!r}" if unknown else "intents is empty"
            raise SrtopError(f"{cause}. Give a list from: {', '.join(self.intents)}.")
        return {INTENT + name for name in intents}

    def _build_result(
        self,
        utterance: Utterance,
        derivations: list[Derivation],
        distance: float,
        options: _ParseOptions,
    ) -> Result:
        best, *others = [
            Hypothesis(utterance, derivation, self.calibration, self.manifest.synonyms)
            for derivation in derivations
        ]
        familiarity = round_probability(self.calibration.familiarity.rank_distance(distance))
        uses_parse, is_restricted = self.manifest.fallback_uses_parse, bool(options.root_labels)
        if uses_parse and is_restricted and distance < math.inf and best.is_short_answer():
            familiarity = max(familiarity, best.compute_min_slot_confidence())
        scale = min(1.0, familiarity / OOD_THRESHOLD)
        intent = best.build_root(scale)
        if uses_parse and not is_restricted and intent.confidence < scale * MIN_ROOT_CONFIDENCE:
            # This is below the default threshold exactly when the confidence is below its minimum.
            limit = DEFAULT_THRESHOLD * intent.confidence / (scale * MIN_ROOT_CONFIDENCE)
            familiarity = min(familiarity, round_probability(limit))
        alternatives = [
            Alternative(
                other.format_top(), other.compute_confidence(scale), other.build_root(scale)
            )
            for other in others
        ]
        if self.resolver:
            for root in (intent, *(alternative.intent for alternative in alternatives)):
                self.resolver.resolve_slots(root, options.local_now)
        is_fallback = familiarity < options.threshold
        return Result(
            utterance.text,
            best.format_top(),
            best.compute_confidence(scale),
            familiarity,
            is_fallback,
            intent,
            alternatives,
            [] if is_fallback else [self._call_builder.build_call(intent)],
        )

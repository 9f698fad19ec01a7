"""The `language` modality: a constituency parser."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import structpred as sp
from structpred.threads import serial_blas
from structpred.training import hold_out

from . import neighbors
from .brackets import Bracketing
from .calibration import calibrated
from .confidence import Rater
from .parse import Parse, correct_trees
from .presets import PRESETS
from .scoring import BracketScores, check_same_sentences
from .sentences import Sentence, Token, from_tokens
from .settings import LanguageSettings
from .text.lines import lines_of, running_text
from .text.sources import SentenceReader
from .text.tokenizer import Tokenizer
from .treebank import category, read_treebank

_ENOUGH_TO_RELEARN_HABITS = 1000  # sentences; fine-tuning on fewer keeps the model's tokenizer
_ENOUGH_TO_CALIBRATE = 3000  # sentences
# These describe the data of one training. A later run must not lose its own labels to them.
_FOR_ONE_TRAINING = {"drop_labels": (), "tagged": None, "input_format": "auto"}


class Language(sp.TreeModality[LanguageSettings]):
    """A constituency parser. Its items are sentences, and its predictions are `Parse`s.

    Attributes:
        tokenizer: Splits raw text as the treebank that the model was trained on does.
    """

    Settings: ClassVar[type[sp.Settings]] = LanguageSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = PRESETS
    formats: ClassVar[Mapping[str, sp.Format]] = {
        "bracket": sp.Format(str),
        "binary": sp.Format(Parse.to_binary),
        "pretty": sp.Format(Parse.to_pretty, separator="\n"),
        "json": sp.Format(Parse.to_json, missing="null"),
        "svg": sp.Format(Parse.to_svg, suffix=".svg"),
    }
    batch_size = 512
    item_bytes = 2 << 20

    tokenizer = Tokenizer()
    _learned_function_tags = False
    _calibration: dict[str, Any] | None = None
    _rater: Rater | None = None

    def read_examples(self, paths: Sequence[str | Path]) -> list[sp.Example]:
        """The trees of treebank files and folders, as `Sentence`s with their `Bracketing`s."""
        trees = read_treebank(paths, self.settings.conventions())
        return [sp.Example(from_tokens(tree.words), tree, tree.source) for tree in trees]

    def read_items(self, sources: sp.Sources) -> Iterator[sp.Item]:
        """The sentences of raw or tokenized text, treebanks and CoNLL-U, read lazily."""
        conventions, input_format = self.settings.conventions(), self.settings.input_format
        return iter(SentenceReader(sources, self.tokenizer, conventions, input_format))

    def metric(self) -> sp.Metric:
        """Bracket scores, as EVALB counts them."""
        return BracketScores(self.settings.length_cutoff, self.settings.score_function_tags)

    def correct_trees(self, example: sp.Example, item: sp.Input) -> sp.CorrectTrees:
        """The binary trees that have the phrases of an `example`'s treebank tree."""
        tree: Bracketing = example.reference
        if not self.settings.function_tags:
            tree = replace(tree, phrases=[(a, b, category(label)) for a, b, label in tree.phrases])
        return correct_trees(tree, self.settings.binarize)

    def interpret(self, item: Sentence, tree: sp.Tree) -> Parse:
        """The parse of the sentence `item`, from the network's `tree`."""
        return Parse.of(item, tree)

    def fit(
        self,
        examples: Sequence[sp.Example],
        dev: Sequence[sp.Example] | None = None,
        job: sp.Job | None = None,
    ) -> Self:
        """Trains or fine-tunes, and learns the treebank's way of splitting words.

        Args:
            examples: From `read_examples`.
            dev: They choose the best epoch and fit the confidences. By default some are held out.
            job: Progress, checkpoints and a cluster.
        """
        if not examples:
            raise sp.StructpredError("there are no examples to train on")
        for example in [*examples, *(dev or ())]:
            self._check_length(example.item, f"{example.name}: ")
        self._learned_function_tags |= self.settings.function_tags
        self._check_function_tags()
        if not self.model.is_fitted or len(examples) >= _ENOUGH_TO_RELEARN_HABITS:
            self.tokenizer = Tokenizer.learn([example.item.words for example in examples])
        if dropped := self.settings.drop_labels:
            examples, dev = _without(dropped, examples), dev and _without(dropped, dev)
        self.settings = self.settings.model_copy(update=_FOR_ONE_TRAINING)
        if dev is None:
            examples, dev = hold_out(examples, self.settings.holdout, self.seed)
        self._rater = None
        super().fit(examples, dev, job)
        seen = {example.item.fingerprint for example in examples}
        if unseen := [example for example in dev if example.item.fingerprint not in seen]:
            self.calibrate(unseen[:: 1 + len(unseen) // _ENOUGH_TO_CALIBRATE])
        return self

    def calibrate(self, examples: Sequence[sp.Example]) -> Self:
        """Fits the confidences to `examples` that the model was not trained on. No tree changes.

        Training does this on its dev trees. Call it for confidences that suit another domain.
        """
        parses = self.predict(example.item for example in examples)
        with serial_blas():
            self._rater = calibrated(self.rater, parses, [e.reference for e in examples])
        self._calibration = self._rater.state()
        return self

    @property
    def rater(self) -> Rater:
        """What gives the parses their confidences."""
        if self._rater is None:
            self._rater = Rater.of(self.model, self._calibration)
        return self._rater

    def fit_model(
        self,
        examples: Sequence[sp.Example],
        inputs: Sequence[sp.Input],
        correct: Sequence[sp.CorrectTrees],
        dev: Any,
        job: sp.Job,
    ) -> None:
        if (vectors := self.featurizer.initial_lookups()) is not None:
            # Without mixing layers, a word's vector is itself a node of the tree.
            name = "embedding" if self.settings.layers else "width"
            self.model.set_params(**{name: vectors.shape[1]})
        super().fit_model(examples, inputs, correct, dev, job)

    def pretraining(self) -> Mapping[str, Any] | None:
        # The paper starts from trained word vectors. From random ones, L-BFGS crawls.
        epochs = self.settings.pretraining_epochs
        return {"trainer": sp.Adam(epochs=epochs, learning_rate=0.005)} if epochs else None

    def predict(self, items: Iterable[str | Iterable[Token] | Sentence]) -> list[Parse]:
        """Parses each item as one sentence. For running text, see `parse_text`.

        Args:
            items: Each is a string of raw text, a list of words, or a list of `(word, tag)` pairs.
                Given tags are kept in the parse. An item without words gives an empty parse.
        """
        if isinstance(items, str):
            raise sp.StructpredError(
                "predict takes a list of sentences; for a text, use parse_text"
            )
        self._check_function_tags()
        given = [self._sentence(item) for item in items]
        parses = super().predict([sentence for sentence in given if sentence.words])
        rater, rest = self.rater, iter(parses)
        for parse in parses:
            parse.rater = rater
        return [next(rest) if sentence.words else Parse.empty(sentence) for sentence in given]

    def parse_text(self, text: str) -> list[Parse]:
        """Splits `text` into sentences and parses them. Offsets count from the text's start."""
        return self.predict(self.sentences(text))

    def sentences(self, text: str) -> Iterator[Sentence]:
        """The sentences of `text`, split into words but not parsed, for `predict` or `stream`."""
        if not isinstance(text, str):
            raise sp.StructpredError(
                f"a text is a string, not {type(text).__name__}; for sentences, use predict"
            )
        return (item.value for item in running_text(lines_of(text), "the text", self.tokenizer))

    def score(self, gold: Path, predicted: Path) -> dict[str, float]:
        """The bracket scores of the treebank `predicted` against `gold`, which has its words."""
        conventions = self.settings.conventions()
        wanted, found = read_treebank([gold], conventions), read_treebank([predicted], conventions)
        check_same_sentences(found, wanted)
        return self.metric()(found, wanted)

    def neighbors(self, data: Sequence[Path], query: str, count: int) -> str:
        """A table of the `count` sentences and phrases in `data` that are nearest to `query`."""
        (parsed,) = self.predict([query])
        if not parsed.words:
            raise sp.StructpredError("the query has no words")
        parses = self.stream(item.value for item in self.read_items(sp.Sources(data)))
        return neighbors.report(neighbors.nearest(parsed, _searchable(parses), count))

    def describe(self) -> dict[str, Any]:
        """The labels and tags that the model knows, and its encoder if it has one."""
        labels = {label for chain in self.model.classes_ for label in chain.split()}
        facts = {"labels": sorted(labels), "tags": self.model.state()["tags"]}
        if isinstance(self.featurizer, sp.EncoderFeaturizer):
            facts["encoder"], facts["revision"] = self.featurizer.pinned_encoder()
        return facts

    def state(self) -> dict[str, Any]:
        return {
            **super().state(),
            "tokenizer": self.tokenizer.to_state(),
            "function_tags": self._learned_function_tags,
            "calibration": self._calibration,
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        labels, tags = state["model"]["classes"], state["model"]["tags"]
        if not labels or not all(isinstance(name, str) for name in labels + tags):
            raise sp.StructpredError("its labels or tags are damaged")
        self.tokenizer = Tokenizer().updated(state["tokenizer"])
        self._learned_function_tags = bool(state.get("function_tags"))
        self._calibration = state.get("calibration")
        self._rater = Rater.of(self.model, self._calibration)

    @property
    def max_words(self) -> int | None:
        """The length of the longest sentence that the decoder takes, if it has a limit."""
        decoder = self.settings.decoder
        return decoder.max_leaves if isinstance(decoder, sp.Beam) else None

    def _sentence(self, item: str | Iterable[Token] | Sentence) -> Sentence:
        if isinstance(item, str):
            item = self.tokenizer.sentence(item)
        elif not isinstance(item, Sentence):
            item = from_tokens(item)
        self._check_length(item)
        return item

    def _check_length(self, sentence: Sentence, place: str = "") -> None:
        length, limit = len(sentence.words), self.max_words
        if limit and length > limit:
            raise sp.StructpredError(
                f"{place}a sentence of {length:,} words is past the limit of {limit:,}: split it"
            )

    def _check_function_tags(self) -> None:
        if self.model.is_fitted and self.settings.function_tags != self._learned_function_tags:
            raise sp.SetupError(
                "this model was trained with function tags, and cannot leave them out"
                if self._learned_function_tags
                else "this model was trained without function tags: for them, train it further "
                "on a treebank that has them, with --init and --set function_tags=true"
            )


def _searchable(results: Iterable[Parse | sp.StructpredError]) -> Iterator[Parse]:
    for result in results:
        if isinstance(result, sp.StructpredError):
            sp.warn(f"not searched: {result}")
        elif result.words:
            yield result


def _without(labels: Sequence[str], examples: Sequence[sp.Example]) -> list[sp.Example]:
    def pruned(tree: Bracketing) -> Bracketing:
        kept = [p for p in tree.phrases if p[2] not in labels and category(p[2]) not in labels]
        return replace(tree, phrases=kept)

    return [example._replace(reference=pruned(example.reference)) for example in examples]

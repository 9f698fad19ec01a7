"""The `language` modality: a constituency parser."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

import structpred as sp
from structpred.files import find_files

from . import neighbors, sentences
from .brackets import Bracketing
from .files import read_lines, stream_lines
from .parse import Parse, correct_trees
from .presets import PRESETS
from .scoring import BracketScores, check_same_sentences
from .sentences import Sentence
from .tokenizer import Tokenizer
from .treebank import is_treebank, read_treebank, read_trees

_ENOUGH_TO_RELEARN_HABITS = 1000  # sentences; fine-tuning on fewer keeps the model's tokenizer


class LanguageSettings(sp.TreeSettings):
    binarize: sp.Changeable[bool] = False  # one right-branching correct tree, not all of them
    drop_labels: sp.Changeable[tuple[str, ...]] = ()  # taken out of the training and dev trees
    pretraining_epochs: sp.Changeable[Annotated[int, Field(ge=0)]] = 0  # of Adam, at the start
    length_cutoff: sp.Changeable[Annotated[int, Field(ge=1)]] = 15


class Language(sp.TreeModality[LanguageSettings]):
    """Its items are sentences: strings, or lists of tokens. Its predictions are `Parse`s."""

    Settings: ClassVar[type[sp.Settings]] = LanguageSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = PRESETS
    formats: ClassVar[Mapping[str, sp.Format]] = {
        "bracket": sp.Format(str),
        "binary": sp.Format(Parse.to_binary),
        "pretty": sp.Format(Parse.to_pretty, separator="\n"),
        "json": sp.Format(Parse.to_json, missing="null"),
        "svg": sp.Format(Parse.to_svg, suffix=".svg"),
    }
    batch_size: ClassVar[int] = 512

    tokenizer = Tokenizer()

    def read_examples(self, paths: Sequence[str | Path]) -> list[sp.Example]:
        trees = read_treebank([Path(path) for path in paths])
        return [sp.Example(sentences.from_tokens(t.words), t, t.source) for t in trees]

    def read_items(self, sources: sp.Sources) -> Iterator[sp.Item]:
        tokenized, files = sources.tokenized, find_files(sources.paths)
        for text in sources.texts:
            yield from self._split(sentences.lines_of(text), "--text", tokenized)
        for path in files:
            try:
                yield from self._read_file(path, tokenized)
            except (sp.StructpredError, OSError) as error:
                if len(files) == 1:
                    raise
                yield sp.Item(sp.StructpredError(str(error)), str(path))
        if sources.stdin is not None:
            lines = stream_lines(sources.stdin, "standard input", _line_limit(tokenized))
            yield from self._split(lines, "standard input", tokenized)

    def metric(self) -> sp.Metric:
        return BracketScores(self.settings.length_cutoff)

    def correct_trees(self, example: sp.Example, item: sp.Input) -> sp.CorrectTrees:
        return correct_trees(example.reference, self.settings.binarize)

    def interpret(self, item: Sentence, tree: sp.Tree) -> Parse:
        return Parse.like(tree, sentence=item)

    def fit(
        self,
        examples: Sequence[sp.Example],
        dev: Sequence[sp.Example] | None = None,
        job: sp.Job | None = None,
    ) -> Self:
        for example in [*examples, *(dev or ())]:
            self._check_length(example.item, f"{example.name}: ")
        if not self.model.__sklearn_is_fitted__() or len(examples) >= _ENOUGH_TO_RELEARN_HABITS:
            self.tokenizer = Tokenizer.learn([example.item.words for example in examples])
        if dropped := self.settings.drop_labels:
            examples, dev = _without(dropped, examples), dev and _without(dropped, dev)
            # It describes this data. A later fine-tuning must not lose its own labels to it.
            self.settings = self.settings.model_copy(update={"drop_labels": ()})
        return super().fit(examples, dev, job)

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
        if self.settings.pretraining_epochs and not self.model.__sklearn_is_fitted__():
            # The paper starts from trained word vectors. From random ones, L-BFGS crawls.
            adam = sp.Adam(epochs=self.settings.pretraining_epochs, learning_rate=0.005)
            self.model.set_params(trainer=adam)
            super().fit_model(examples, inputs, correct, dev, job)
            self.model.set_params(trainer=self.settings.trainer)
        super().fit_model(examples, inputs, correct, dev, job)

    def predict(self, items: Iterable[str | Sequence[str] | Sentence]) -> list[Parse]:
        """Parses each item as one sentence. For running text, see `parse_text`."""
        if isinstance(items, str):
            raise sp.StructpredError(
                "predict takes a list of sentences; for a text, use parse_text"
            )
        given = [self._sentence(item) for item in items]
        parses = iter(super().predict([sentence for sentence in given if sentence.words]))
        return [next(parses) if sentence.words else Parse.empty(sentence) for sentence in given]

    def parse_text(self, text: str) -> list[Parse]:
        """Splits a text into sentences and parses them. Offsets count from the text's start."""
        return self.predict(item.value for item in self.read_items(sp.Sources(texts=[text])))

    def score(self, gold: Path, predicted: Path) -> dict[str, float]:
        wanted, found = read_treebank([Path(gold)]), read_treebank([Path(predicted)])
        check_same_sentences(found, wanted)
        return self.metric()(found, wanted)

    def neighbors(self, data: Sequence[Path], query: str, count: int) -> str:
        (parsed,) = self.predict([query])
        if not parsed.words:
            raise sp.StructpredError("the query has no words")
        parses = self.stream(
            item.value for path in find_files(data) for item in self._read_file(path)
        )
        searchable = (parse for parse in parses if isinstance(parse, Parse))
        return neighbors.report(neighbors.nearest(parsed, searchable, count))

    def describe(self) -> dict[str, Any]:
        labels = {label for chain in self.model.classes_ for label in chain.split()}
        facts = {"labels": sorted(labels), "tags": self.model.state()["tags"]}
        pinned = self.featurizer.state().get("encoder")
        return facts | ({"encoder": pinned[0], "revision": pinned[1]} if pinned else {})

    def state(self) -> dict[str, Any]:
        return {**super().state(), "tokenizer": self.tokenizer.to_state()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        for names in (state["model"]["classes"], state["model"]["tags"]):
            if not names or not all(isinstance(name, str) for name in names):
                raise sp.StructpredError("its labels or tags are damaged")
        self.tokenizer = Tokenizer().updated(state["tokenizer"])

    def _read_file(self, path: Path, tokenized: bool = False) -> Iterator[sp.Item]:
        if is_treebank(path):
            return (sp.Item(sentences.from_tokens(t.words), t.source) for t in read_trees(path))
        return self._split(read_lines(path, _line_limit(tokenized)), str(path), tokenized)

    def _split(self, lines: Iterable[str], name: str, tokenized: bool) -> Iterator[sp.Item]:
        if tokenized:
            return sentences.tokenized_lines(lines, name)
        return sentences.running_text(lines, name, self.tokenizer)

    def _sentence(self, item: str | Sequence[str] | Sentence) -> Sentence:
        if isinstance(item, str):
            item = sentences.from_text(item, self.tokenizer)
        elif not isinstance(item, Sentence):
            item = sentences.from_tokens(item)
        self._check_length(item)
        return item

    def _check_length(self, sentence: Sentence, place: str = "") -> None:
        decoder, length = self.settings.decoder, len(sentence.words)
        if isinstance(decoder, sp.Beam) and length > decoder.max_leaves:
            raise sp.StructpredError(
                f"{place}a sentence of {length:,} words is past the limit of "
                f"{decoder.max_leaves:,}: split it"
            )


def _line_limit(tokenized: bool) -> int:
    """Raw text may be one endless line, so it is read in pieces."""
    return -1 if tokenized else sentences.BLOCK


def _without(labels: Sequence[str], examples: Sequence[sp.Example]) -> list[sp.Example]:
    def pruned(tree: Bracketing) -> Bracketing:
        return replace(tree, phrases=[p for p in tree.phrases if p[2] not in labels])

    return [example._replace(reference=pruned(example.reference)) for example in examples]

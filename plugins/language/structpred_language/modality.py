"""The `language` modality: a constituency parser."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

import structpred as sp
from structpred.files import find_files

from . import neighbors, sentences
from .files import read_lines, stream_lines
from .parse import Parse, correct_trees
from .presets import PRESETS
from .scoring import BracketScores, check_same_sentences
from .sentences import Sentence
from .tokenizer import Tokenizer
from .treebank import is_treebank, read_treebank, read_trees


class LanguageSettings(sp.TreeSettings):
    binarize: bool = False  # one right-branching correct tree, not every binarization
    ignore_labels: tuple[str, ...] = ()  # phrases that are dropped as a treebank is read
    length_cutoff: Annotated[int, Field(ge=1)] = 15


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
        if ignored := set(self.settings.ignore_labels):
            trees = [
                replace(t, phrases=[p for p in t.phrases if p[2] not in ignored]) for t in trees
            ]
        return [sp.Example(sentences.from_tokens(t.words), t, t.source) for t in trees]

    def read_items(self, sources: sp.Sources) -> Iterator[sp.Item]:
        limit = -1 if sources.tokenized else sentences.BLOCK

        def split(lines: Iterable[str], name: str) -> Iterator[sp.Item]:
            if sources.tokenized:
                return sentences.tokenized_lines(lines, name)
            return sentences.running_text(lines, name, self.tokenizer)

        for text in sources.texts:
            yield from split(sentences.lines_of(text), "--text")
        for path in find_files(sources.paths):
            if is_treebank(path):
                for tree in read_trees(path):
                    yield sp.Item(sentences.from_tokens(tree.words), tree.source)
            else:
                yield from split(read_lines(path, limit), str(path))
        if sources.stdin is not None:
            yield from split(stream_lines(sources.stdin, "standard input", limit), "standard input")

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
        self.tokenizer = Tokenizer.learn([example.item.words for example in examples])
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
        wanted, found = (
            [example.reference for example in self.read_examples([path])]
            for path in (gold, predicted)
        )
        check_same_sentences(found, wanted)
        return self.metric()(found, wanted)

    def neighbors(self, data: Sequence[Path], query: str, count: int) -> str:
        (parsed,) = self.predict([query])
        if not parsed.words:
            raise sp.StructpredError("the query has no words")
        parses = self.stream(item.value for item in self.read_items(sp.Sources(data)))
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

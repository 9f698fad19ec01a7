"""Each word as a sum of learned vectors: for itself, its shape, and its first and last letters."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PrivateAttr

import structpred as sp
from structpred.files import read_lines

from .memo import Memo
from .sentences import Sentence, directed_quotes
from .spelling import folded, shape, without_lookalikes
from .vectors import read_vectors

Length = Annotated[int, Field(ge=0, le=16)]

_VECTOR_SCALE = 0.5  # the root mean square of the numbers of given word vectors, once scaled


class WordLookups(sp.Featurizer):
    """Gives each word of a `Sentence` the ids of its spelling, its shape and its affixes.

    Attributes:
        prefixes: The longest prefix, in characters.
        suffixes: The longest suffix.
        min_count: Rarer words are known only by their parts.
        min_affix_types: A shape or affix of fewer different words is unknown.
        vectors: A GloVe, word2vec or fastText text file, from which the words' look-ups start.
        vector_words: How many of that file's first words join the treebank's own.
    """

    prefixes: Length = 3
    suffixes: Length = 4
    min_count: Annotated[int, Field(ge=1)] = 1
    min_affix_types: Annotated[int, Field(ge=1)] = 3
    vectors: str | None = None
    vector_words: Annotated[int, Field(ge=0)] = 30_000

    _ids: list[dict[str, int]] = PrivateAttr(default_factory=list)  # for each kind of part
    _rows: Memo[bytes] = PrivateAttr()
    _vectors: dict[str, NDArray[np.float16]] = PrivateAttr(default_factory=dict)

    def fit_transform(self, examples: Sequence[sp.Example], device: Any = "auto") -> list[sp.Chain]:
        sentences = [example.item for example in examples]
        counts = Counter(word for s in sentences for word in directed_quotes(s.words))
        words: Counter[str] = Counter()
        for word, count in counts.items():
            words[folded(word)] += count
        if self.vectors is not None:
            lines = read_lines(Path(self.vectors).expanduser())
            self._vectors = read_vectors(lines, self.vectors, folded, words, self.vector_words)
        common = [word for word, count in words.items() if count >= self.min_count]
        _, *affixes = map(Counter, zip(*map(self._parts, counts), strict=True))
        self._number(
            [
                sorted({*common, *self._vectors}),
                *(
                    sorted(p for p, n in kind.items() if n >= self.min_affix_types)
                    for kind in affixes
                ),
            ]
        )
        return self.transform(sentences, device)

    def transform(self, items: Sequence[Sentence], device: Any = "auto") -> list[sp.Chain]:
        if not items:
            return []
        words = sp.Chain(self.features(items, device), lookups=self.lookups(items))
        return words.split([len(sentence.words) for sentence in items])

    def features(self, sentences: Sequence[Sentence], device: Any = "auto") -> Any:
        """A row for each word of the `sentences`, to go beside its look-ups. By default, None."""
        return None

    def lookups(self, sentences: Sequence[Sentence]) -> NDArray[np.int32]:
        """The ids of all their words, as `[words, 2 + prefixes + suffixes]`. 0 is unknown."""
        rows = self._rows
        packed = bytearray().join([rows[w] for s in sentences for w in directed_quotes(s.words)])
        return np.frombuffer(packed, np.int32).reshape(-1, len(self._ids))

    def initial_lookups(self) -> NDArray[np.float32] | None:
        if not self._vectors:
            return None
        given = np.stack(list(self._vectors.values())).astype(np.float32)
        table = np.zeros((1 + len(self._ids[0]), given.shape[1]), np.float32)
        table[[self._ids[0][word] for word in self._vectors]] = given
        return table * np.float32(_VECTOR_SCALE / (np.sqrt(np.square(given).mean()) or 1))

    def state(self) -> dict[str, Any]:
        return {"parts": [list(ids) for ids in self._ids]}

    def restore(self, state: dict[str, Any]) -> None:
        if len(state["parts"]) != len(self._parts("word")):
            raise sp.StructpredError("its vocabulary was made for other prefixes or suffixes")
        self._number(state["parts"])

    def _number(self, kinds: Iterable[Sequence[str]]) -> None:
        self._ids, first = [], 1
        for parts in kinds:
            self._ids.append(dict(zip(parts, range(first, first + len(parts)), strict=True)))
            first += len(parts)
        self._rows = Memo(self._row)

    def _row(self, word: str) -> bytes:
        # Only as a last resort: to a French or Persian treebank, these are words and letters.
        if folded(word) not in self._ids[0]:
            word = without_lookalikes(word)
        ids = [known.get(part, 0) for known, part in zip(self._ids, self._parts(word), strict=True)]
        return np.array(ids, np.int32).tobytes()

    def _parts(self, word: str) -> list[str]:
        key = folded(word)
        prefixes = [key[:length] for length in range(1, self.prefixes + 1)]
        suffixes = [key[-length:] for length in range(1, self.suffixes + 1)]
        return [key, shape(word), *prefixes, *suffixes]

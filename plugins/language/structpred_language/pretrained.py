"""Word features from a frozen Hugging Face encoder, beside the learned look-ups."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

import structpred as sp
from structpred.encoders import Encoder, to_array

from .lookups import WordLookups
from .sentences import Sentence, directed_quotes
from .spelling import plain

_PIECES_PER_WORD = 24  # the rest of a longer word is left out
_QUOTES = {"``": '"', "''": '"', "“": '"', "”": '"', "`": "'"}
_OPENERS = frozenset({"``", "“", "`", "(", "[", "{", "$", "£", "€"})
_ATTACHED = re.compile(r"[.,;:?!%)\]}”]+|''?|n't|'(?:s|m|d|re|ve|ll)", re.IGNORECASE)


class Window(NamedTuple):
    """A run of word pieces that the encoder reads at once."""

    pieces: list[int]
    owners: list[int]  # each piece's word; -1 for a piece that is there as context only


class PretrainedWords(sp.EncoderFeaturizer, WordLookups):
    """A word's features are the mean over its pieces and over a range of the encoder's layers.

    Attributes:
        first_layer: The lowest layer of that range, as a share of the encoder's depth.
        last_layer: The highest, likewise. The layers above it are neither loaded nor run.
        attach_punctuation: Whether the encoder reads "Yes, it's", as in running text, and not
            "Yes , it 's". It matters to encoders whose pieces hold spaces, such as RoBERTa.
    """

    encoder: sp.Changeable[str] = "google-bert/bert-base-cased"
    first_layer: Annotated[float, Field(ge=0, le=1)] = 1 / 3
    last_layer: Annotated[float, Field(gt=0, le=1)] = 1.0
    attach_punctuation: bool = False

    @model_validator(mode="after")
    def _check_layers(self) -> Self:
        if self.first_layer > self.last_layer:
            raise ValueError("first_layer must not be above last_layer")
        return self

    def encoder_depth(self) -> float:
        return self.last_layer

    def features(self, sentences: Sequence[Sentence], device: Any = "auto") -> Any:
        """The encoder's features of all the words, `[words, the encoder's width]`."""
        return to_array(
            self._encode(self.load_encoder(device), sentences), sp.get_backend(device).xp
        )

    def _encode(self, encoder: Encoder, sentences: Sequence[Sentence]) -> Any:
        """A tensor with a row for each word."""
        import torch

        splitter = _splitter(encoder)
        windows = list(splitter.windows(sentences, self.attach_punctuation))
        windows.sort(key=lambda window: -len(window.pieces))
        count, place = sum(len(s.words) for s in sentences), encoder.network.device
        sums = torch.zeros(count, encoder.network.config.hidden_size, device=place)
        pieces_of_word = torch.zeros(count, device=place)
        for batch in _batches(windows, 16384 if encoder.gpu else 1024):
            ids = _padded([window.pieces for window in batch], -1)
            layers = encoder(
                input_ids=np.where(ids < 0, splitter.padding, ids),
                attention_mask=(ids >= 0).astype(np.int64),
                output_hidden_states=True,
            ).hidden_states
            upper = layers[round(self.first_layer / self.last_layer * (len(layers) - 1)) :]
            owners = torch.from_numpy(_padded([window.owners for window in batch], -1)).to(place)
            used = owners >= 0
            sums.index_add_(0, owners[used], torch.stack(upper).float().mean(0)[used])
            pieces_of_word.index_add_(0, owners[used], used[used].float())
        return sums.div_(pieces_of_word[:, None])


class PieceSplitter:
    """Cuts sentences into an encoder's word pieces, and those into windows that it can read."""

    def __init__(self, encoder: Encoder) -> None:
        config = encoder.network.config
        if config.is_encoder_decoder or not hasattr(config, "vocab_size"):
            raise sp.StructpredError(f"{encoder.name} is not a text encoder like BERT")
        self.tokenizer = encoder.tokenizer()
        self.padding = self.tokenizer.pad_token_id or 0
        sample = self.tokenizer("a", return_special_tokens_mask=True)
        first = sample["special_tokens_mask"].index(0)
        self.opening = sample["input_ids"][:first]
        self.closing = sample["input_ids"][first + sample["special_tokens_mask"].count(0) :]
        # RoBERTa and its kin keep two of their positions for padding.
        positions = getattr(config, "max_position_embeddings", 512) - 2
        self.room = min(positions, self.tokenizer.model_max_length) - len(
            self.opening + self.closing
        )

    def windows(self, sentences: Sequence[Sentence], attach: bool) -> Iterator[Window]:
        """Each piece belongs to one window, in which it is at least a quarter from a cut end."""
        spelled = [_as_written(sentence.words, attach) for sentence in sentences]
        types = list({word for words in spelled for word in words})
        split = self.tokenizer(types, add_special_tokens=False, split_special_tokens=True)[
            "input_ids"
        ]
        unknown = [self.tokenizer.unk_token_id or 0]
        pieces_of = {
            w: ids[:_PIECES_PER_WORD] or unknown for w, ids in zip(types, split, strict=True)
        }
        first_word, margin = 0, self.room // 4
        for words in spelled:
            pieces = [piece for word in words for piece in pieces_of[word]]
            owners = [i for i, word in enumerate(words, first_word) for _ in pieces_of[word]]
            first_word, done = first_word + len(words), 0
            while done < len(pieces):
                start = max(0, min(done - margin, len(pieces) - self.room))
                stop = min(start + self.room, len(pieces))
                owned = stop if stop == len(pieces) else stop - margin
                yield Window(
                    self.opening + pieces[start:stop] + self.closing,
                    [-1] * (len(self.opening) + done - start)
                    + owners[done:owned]
                    + [-1] * (stop - owned + len(self.closing)),
                )
                done = owned


@cache
def _splitter(encoder: Encoder) -> PieceSplitter:
    return PieceSplitter(encoder)


def _as_written(words: Sequence[str], attach: bool) -> list[str]:
    """Words as the encoder met them in running text: "do n't" was "don" and "'t"."""
    written = [
        _QUOTES.get(word, word).encode(errors="replace").decode() for word in map(plain, words)
    ]
    for position, word in enumerate(written):
        if word == "n't" and position:
            written[position - 1 : position + 1] = written[position - 1] + "n", "'t"
    # A space tells byte-level tokenizers that a word begins.
    if not attach:
        return [f" {word}" for word in written]
    marks = [plain(word) for word in directed_quotes(words)]
    return [
        word if before in _OPENERS or _ATTACHED.fullmatch(mark) else f" {word}"
        for before, mark, word in zip(["", *marks], marks, written, strict=False)
    ]


def _batches(longest_first: list[Window], pieces: int) -> Iterator[list[Window]]:
    start = 0
    while start < len(longest_first):
        size = max(1, pieces // len(longest_first[start].pieces))
        yield longest_first[start : start + size]
        start += size


def _padded(rows: list[list[int]], filler: int) -> Any:
    return np.array([row + [filler] * (len(rows[0]) - len(row)) for row in rows], np.int64)

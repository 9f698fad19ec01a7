"""The second generator: a gated recurrent network started from the image vector."""

from itertools import pairwise
from typing import Any

import numpy as np

from structpred.backend import Array
from structpred.layers import (
    Backward,
    Dense,
    Dropout,
    Layer,
    Lookup,
    Parameter,
    Pass,
    cross_entropy,
    sigmoid,
)
from structpred_caption.ngrams import lengths_of

_EMBEDDING_GAIN = np.float32(4)
"""One table serves as input and output, and inputs learn best at a larger scale."""
_IMAGE_GAIN = np.float32(0.3)


class GRU(Layer):
    """Rows are packed by time step: `bounds` delimit the steps, and longer sequences come first."""

    def __init__(self, name: str, inputs: int, units: int) -> None:
        self.units = units
        self.from_input = Dense(f"{name}.input", inputs, 3 * units, scale=0.5)
        self.from_state = Dense(f"{name}.state", units, 3 * units, scale=0.5)

    def forward(
        self, run: Pass, x: Array, first_states: Array, bounds: list[int]
    ) -> tuple[Array, Backward]:
        xp, n = run.xp, self.units
        driven, back_input = self.from_input(run, x)
        weight, bias = (run.weights[name] for name in self.from_state.parameters())
        states, steps = first_states, []
        for start, stop in pairwise(bounds):
            before = states[: stop - start]
            carried = before @ weight + bias
            gates = sigmoid(driven[start:stop, : 2 * n] + carried[:, : 2 * n])
            proposal = xp.tanh(driven[start:stop, 2 * n :] + gates[:, :n] * carried[:, 2 * n :])
            states = proposal + gates[:, n:] * (before - proposal)
            steps.append((states, before, gates, proposal, carried[:, 2 * n :]))

        def backward(dy: Array) -> tuple[Array, Array]:
            d_driven, d_carried = xp.empty_like(driven), xp.empty_like(driven)
            d_states = xp.zeros_like(first_states)
            for (start, stop), step in reversed(list(zip(pairwise(bounds), steps, strict=True))):
                _, before, gates, proposal, recalled = step
                reset, keep = gates[:, :n], gates[:, n:]
                d_after = dy[start:stop] + d_states[: stop - start]
                d_proposal = d_after * (1 - keep) * (1 - proposal * proposal)
                d_gates = xp.concatenate([d_proposal * recalled, d_after * (before - proposal)], 1)
                d_gates *= gates * (1 - gates)
                d_driven[start:stop, : 2 * n] = d_carried[start:stop, : 2 * n] = d_gates
                d_driven[start:stop, 2 * n :] = d_proposal
                d_carried[start:stop, 2 * n :] = d_proposal * reset
                d_states[: stop - start] = d_after * keep + d_carried[start:stop] @ weight.T
            # One product for all steps is much faster than one for each.
            weight_name, bias_name = self.from_state.parameters()
            run.add_gradient(weight_name, xp.concatenate([s[1] for s in steps]).T @ d_carried)
            run.add_gradient(bias_name, d_carried.sum(axis=0))
            return back_input(d_driven), d_states

        return xp.concatenate([step[0] for step in steps]), backward


class RecurrentGenerator(Layer):
    """The image sets the first state, and is added again to every input and output."""

    def __init__(self, summary_width: int, words: int, width: int, units: int, dropout: float):
        self.width = width
        self.image = Dense("recurrent.image", summary_width, width, "tanh")
        self.hints = Dense("recurrent.hints", width, 2 * width, scale=0.5)
        self.first_state = Dense("recurrent.first", width, units, "tanh", scale=0.5)
        self.embedding = Lookup("recurrent.words", words, width)
        self.gru = GRU("recurrent.gru", width, units)
        self.output = Dense("recurrent.output", units, width, scale=0.5)
        self.dropout, self.image_dropout = Dropout(dropout), Dropout(min(0.9, dropout * 5 / 3))

    def parameters(self) -> dict[str, Parameter]:
        return {**super().parameters(), "recurrent.bias": Parameter((self.embedding.rows,))}

    def start(self, run: Pass, summaries: Array) -> tuple[Array, Array]:
        return self._read_images(run, summaries)[0]

    def advance(self, run: Pass, hints: Array, images: Array, states: Array, words: Array) -> Array:
        """The GRU's states after reading `words`."""
        return self._read_words(run, words, hints[images], states, [0, len(images)])[0]

    def logits(
        self, run: Pass, hints: Array, images: Array, states: Array, prefixes: Array
    ) -> Array:
        """[rows, words], from the `states` that have read the `prefixes`."""
        return self._write_words(run, hints[images], states)[0]

    def forward(
        self, run: Pass, summaries: Array, ids: Array
    ) -> tuple[tuple[Array, Array], Backward]:
        """The logits and the right word at every place of sentences, given longest first."""
        xp = run.xp
        live = xp.arange(ids.shape[1])[:, None] <= lengths_of(ids)
        places, sentences = live.nonzero()
        bounds = [0, *xp.unique(live.sum(axis=1).cumsum()).tolist()]
        (hints, states), back_images = self._read_images(run, summaries)
        # Place -1 is the last column, which is always END.
        previous = ids[sentences, places - 1]
        states, back_reading = self._read_words(run, previous, hints[sentences], states, bounds)
        logits, back_writing = self._write_words(run, hints[sentences], states)

        def backward(d_logits: Array) -> None:
            dy, d_states = back_writing(d_logits)
            dx, d_states = back_reading(d_states)
            d_hints = xp.concatenate([dx, dy], axis=1)
            back_images(run.backend.add_rows(xp.zeros_like(hints), sentences, d_hints), d_states)

        return (logits, ids[sentences, places]), backward

    def loss(self, run: Pass, summaries: Array, ids: Array) -> float:
        """The summed cross-entropy of `ids`, each with its image's row of `summaries`."""
        order = run.xp.argsort(-lengths_of(ids))
        (logits, targets), backward = self(run, summaries[order], ids[order])
        loss, d_logits = cross_entropy(logits, targets)
        if run.gradients is not None:
            backward(d_logits)
        return loss

    def _read_images(self, run: Pass, summaries: Array) -> tuple[tuple[Array, Array], Backward]:
        vectors, back_image = self.image(run, self.image_dropout(run, summaries)[0] * _IMAGE_GAIN)
        vectors, back_dropout = self.dropout(run, vectors)
        hints, back_hints = self.hints(run, vectors)
        states, back_states = self.first_state(run, vectors)

        def backward(d_hints: Array, d_states: Array) -> None:
            back_image(back_dropout(back_hints(d_hints) + back_states(d_states)), propagate=False)

        return (hints, states), backward

    def _read_words(
        self, run: Pass, previous: Array, hints: Array, states: Array, bounds: list[int]
    ) -> tuple[Array, Any]:
        x, back_embedding = self.embedding(run, previous)
        x, back_dropout = self.dropout(run, x * _EMBEDDING_GAIN)
        states, back_gru = self.gru(run, x + hints[:, : self.width], states, bounds)

        def backward(d_states: Array) -> tuple[Array, Array]:
            dx, d_first_states = back_gru(d_states)
            back_embedding(back_dropout(dx) * _EMBEDDING_GAIN)
            return dx, d_first_states

        return states, backward

    def _write_words(self, run: Pass, hints: Array, states: Array) -> tuple[Array, Any]:
        table = run.weights[self.embedding.name]
        y, back_dropout = self.dropout(run, states)
        y, back_output = self.output(run, y)
        y += hints[:, self.width :]
        logits = y @ table.T
        logits += run.weights["recurrent.bias"]

        def backward(d_logits: Array) -> tuple[Array, Array]:
            run.add_gradient("recurrent.bias", d_logits.sum(axis=0))
            run.add_gradient(self.embedding.name, d_logits.T @ y)
            dy = d_logits @ table
            return dy, back_dropout(back_output(dy))

        return logits, backward

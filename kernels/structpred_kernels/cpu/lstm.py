"""A bidirectional LSTM. All sequences step together, so that each step is one matrix product."""

from typing import Any

import numpy as np

from ..jit import allocating_kernel, helper, index, subroutine
from ..records import LINEAR, Floats, Recurrence
from .arithmetic import HALF, ONE, slope, squash, tanh
from .products import in_strips, multiply
from .quantized import Quantized, quantized_product
from .simd import LANES, load, store


@helper
def _length(lstm: Recurrence, rank: int) -> int:
    sequence = lstm.longest_first[rank]
    return index(lstm.offsets[sequence + 1] - lstm.offsets[sequence])


@helper
def _active(lstm: Recurrence, time: int) -> int:
    active = len(lstm.longest_first)
    while _length(lstm, active - 1) <= time:
        active -= 1
    return active


@helper
def _step(lstm: Recurrence, rank: int, time: int, direction: int) -> int:
    sequence = lstm.longest_first[rank]
    step: int = (
        lstm.offsets[sequence + 1] - 1 - time if direction else lstm.offsets[sequence] + time
    )
    return step


@helper
def _gate(gates: Floats, feedback: Floats, number: int, d: int, gain: Any) -> Any:
    """Lanes of one gate, activated in place."""
    value = squash(load(gates[number], d) + load(feedback, number * gates.shape[1] + d), gain)
    store(gates[number], d, value)
    return value


@subroutine
def _advance(
    lstm: Recurrence, time: int, direction: int, feedback: Floats, cells: Floats, states: Floats
) -> None:
    """One step of the sequences that have a row in `states`, from their latest `cells`."""
    for rank in range(len(states)):
        step = _step(lstm, rank, time, direction)
        gates, fed = lstm.gates[step, direction], feedback[rank]
        for d in range(0, lstm.units, LANES):
            input_gate, forget_gate = _gate(gates, fed, 0, d, HALF), _gate(gates, fed, 1, d, HALF)
            output_gate, candidate = _gate(gates, fed, 2, d, HALF), _gate(gates, fed, 3, d, ONE)
            cell = forget_gate * load(cells[rank], d) + input_gate * candidate
            output = output_gate * tanh(cell)
            store(cells[rank], d, cell)
            store(states[rank], d, output)
            store(lstm.cells[step, direction], d, cell)
            store(lstm.outputs[step, direction], d, output)


@allocating_kernel
def lstm_forward(lstm: Recurrence, recurrent: Floats, quantized: Quantized | None) -> None:
    """`recurrent` is [2, h, 4h]. The CPU uses `quantized` in its place, if that is given."""
    sequences, units = len(lstm.longest_first), lstm.units
    states, no_bias = np.empty((sequences, units), np.float32), np.empty(0, np.float32)
    for direction in range(2):
        cells = np.zeros((sequences, units), np.float32)
        feedback = np.zeros((sequences, 4 * units), np.float32)
        if quantized is None:
            strips = in_strips(recurrent[direction], index(0), 4 * units)
        for time in range(_length(lstm, 0)):
            active = _active(lstm, time)
            if time:
                if quantized is None:
                    multiply(states[:active], strips, no_bias, index(LINEAR), feedback[:active])
                else:
                    first = direction * 4 * units
                    quantized_product(states[:active], quantized, first, feedback[:active])
            _advance(lstm, time, direction, feedback, cells, states[:active])


@subroutine
def _retreat(
    lstm: Recurrence,
    time: int,
    direction: int,
    d_outputs: Floats,
    d_states: Floats,
    d_cells: Floats,
    d_gates: Floats,
    latest: Floats,
) -> None:
    """Back through one step of the sequences that have a row in `latest`, a copy of `d_gates`."""
    for rank in range(len(latest)):
        step = _step(lstm, rank, time, direction)
        gates, out = lstm.gates[step, direction], d_gates[step, direction]
        cell, d_output = lstm.cells[step, direction], d_outputs[step, direction]
        # At the first step it is empty, and loads as zeros.
        before = lstm.cells[step + 2 * direction - 1, direction] if time else cell[:0]
        for d in range(0, lstm.units, LANES):
            input_gate, forget_gate = load(gates[0], d), load(gates[1], d)
            output_gate, candidate = load(gates[2], d), load(gates[3], d)
            squashed, d_state = tanh(load(cell, d)), load(d_output, d) + load(d_states[rank], d)
            d_cell = load(d_cells[rank], d) + d_state * output_gate * slope(squashed, ONE)
            store(out[0], d, d_cell * candidate * slope(input_gate, HALF))
            store(out[1], d, d_cell * load(before, d) * slope(forget_gate, HALF))
            store(out[2], d, d_state * squashed * slope(output_gate, HALF))
            store(out[3], d, d_cell * input_gate * slope(candidate, ONE))
            store(d_cells[rank], d, d_cell * forget_gate)
        for number in range(4):
            copy = latest[rank, number * lstm.units :]
            for d in range(lstm.units):
                copy[d] = out[number, d]


@allocating_kernel
def lstm_backward(lstm: Recurrence, transposed: Floats, d_outputs: Floats, d_gates: Floats) -> None:
    """`transposed` is [2, 4h, h]. `d_gates` gets the gradient before the activations."""
    sequences, units = len(lstm.longest_first), lstm.units
    latest, no_bias = np.empty((sequences, 4 * units), np.float32), np.empty(0, np.float32)
    for direction in range(2):
        d_states = np.zeros((sequences, units), np.float32)
        d_cells = np.zeros((sequences, units), np.float32)
        strips = in_strips(transposed[direction], index(0), index(units))
        for time in range(_length(lstm, 0) - 1, -1, -1):
            active = _active(lstm, time)
            _retreat(lstm, time, direction, d_outputs, d_states, d_cells, d_gates, latest[:active])
            if time:
                multiply(latest[:active], strips, no_bias, index(LINEAR), d_states[:active])

"""A bidirectional LSTM. All sequences step together, so that each step is one matrix product."""

import numpy as np

from ..jit import allocating_kernel, helper
from ..records import Floats, Recurrence
from .arithmetic import HALF, ONE, ZERO, squash, tanh


@helper
def _length(lstm: Recurrence, rank: int) -> int:
    sequence = lstm.longest_first[rank]
    length: int = lstm.offsets[sequence + 1] - lstm.offsets[sequence]
    return length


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


@allocating_kernel
def lstm_forward(lstm: Recurrence, recurrent: Floats) -> None:
    """`recurrent` is [2, h, 4h]."""
    sequences, units = len(lstm.longest_first), lstm.units
    state = np.zeros((sequences, units), np.float32)
    feedback = np.zeros((sequences, 4 * units), np.float32)
    empty = np.zeros(units, np.float32)
    for direction in range(2):
        for time in range(_length(lstm, 0)):
            active = _active(lstm, time)
            if time:
                np.dot(state[:active], recurrent[direction], feedback[:active])
            for rank in range(active):
                step = _step(lstm, rank, time, direction)
                gates = lstm.gates[step, direction]
                for index in range(4):
                    gate, gain = gates[index], ONE if index == 3 else HALF
                    fed = feedback[rank, index * units :] if time else empty
                    for d in range(units):
                        gate[d] = squash(gate[d] + fed[d], gain)
                before = lstm.cells[step + 2 * direction - 1, direction] if time else empty
                cell, output = lstm.cells[step, direction], lstm.outputs[step, direction]
                admit, keep, show, candidate, kept = (
                    gates[0],
                    gates[1],
                    gates[2],
                    gates[3],
                    state[rank],
                )
                for d in range(units):
                    cell[d] = keep[d] * before[d] + admit[d] * candidate[d]
                for d in range(units):
                    output[d] = kept[d] = show[d] * tanh(cell[d])


@allocating_kernel
def lstm_backward(lstm: Recurrence, transposed: Floats, d_outputs: Floats, d_gates: Floats) -> None:
    """`transposed` is [2, 4h, h]. `d_gates` gets the gradient before the activations."""
    sequences, units = len(lstm.longest_first), lstm.units
    latest = np.empty((sequences, 4 * units), np.float32)
    empty = np.zeros(units, np.float32)
    for direction in range(2):
        d_state = np.zeros((sequences, units), np.float32)
        d_cells = np.zeros((sequences, units), np.float32)
        for time in range(_length(lstm, 0) - 1, -1, -1):
            active = _active(lstm, time)
            for rank in range(active):
                step = _step(lstm, rank, time, direction)
                gates, out = lstm.gates[step, direction], d_gates[step, direction]
                before = lstm.cells[step + 2 * direction - 1, direction] if time else empty
                cell, d_output = lstm.cells[step, direction], d_outputs[step, direction]
                admit, keep, show, candidate = gates[0], gates[1], gates[2], gates[3]
                d_later, d_cell, d_show = d_state[rank], d_cells[rank], out[2]
                for d in range(units):
                    shown, d_shown = tanh(cell[d]), d_output[d] + d_later[d]
                    d_show[d] = d_shown * shown
                    d_cell[d] += d_shown * show[d] * (ONE - shown * shown)
                for index, partner in ((0, candidate), (1, before), (3, admit)):
                    d_gate = out[index]
                    for d in range(units):
                        d_gate[d] = d_cell[d] * partner[d]
                for d in range(units):
                    d_cell[d] *= keep[d]
                for index in range(4):
                    gate, d_gate, copy = gates[index], out[index], latest[rank, index * units :]
                    lowest = -ONE if index == 3 else ZERO
                    for d in range(units):
                        d_gate[d] = copy[d] = d_gate[d] * (gate[d] - lowest) * (ONE - gate[d])
            if time:
                np.dot(latest[:active], transposed[direction], d_state[:active])

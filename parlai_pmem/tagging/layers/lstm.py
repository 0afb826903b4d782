"""Runs an LSTM over rows of unlike lengths, without spending a CPU's time on padding."""

import heapq
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

from parlai_pmem.devices import send
from parlai_pmem.tagging.layers.rows import Rows

LANES = 8
WIDTH_STEP = 4  # few shapes, as torch builds a kernel for each
SHUT = -1e4  # no other input opens a gate that gets this


def read_rows(lstm: nn.LSTM, flat: Tensor, rows: Rows) -> Tensor:
    """[items, input size] to [items, hidden size]. Each row starts from the zero state."""
    if len(rows.lengths) == 1 or flat.device.type != "cpu":  # a GPU pays by the step, not the row
        return rows.flatten(lstm(rows.pad(flat))[0])
    return _read_in_lanes(lstm, flat, rows)


def _read_in_lanes(lstm: nn.LSTM, flat: Tensor, rows: Rows) -> Tensor:
    """Rows lie end to end in a few lanes. (torch's packed sequences take a much slower kernel.)

    One more input is set in the gaps between rows. It shuts every gate, which zeroes the state.
    """
    steps, lanes, width = _lay_out(tuple(rows.lengths))
    count = int(lanes.max()) + 1
    places = (steps[rows.row_of_item] + rows.step_of_item) * count + lanes[rows.row_of_item]
    sources = np.full(width * count, len(flat))
    sources[places] = np.arange(len(flat))
    with_gap = torch.block_diag(flat, flat.new_ones(1, 1))
    inputs = with_gap.index_select(0, send(sources, flat.device)).view(width, count, -1)

    from_inputs, *others = lstm.parameters()
    weights = [nn.functional.pad(from_inputs, (0, 1), value=SHUT), *others]
    start = [flat.new_zeros(1, count, lstm.hidden_size)] * 2
    outputs, _, _ = torch.lstm(inputs, start, weights, True, 1, 0.0, lstm.training, False, False)
    return outputs.flatten(0, 1).index_select(0, send(places, flat.device))


@lru_cache(maxsize=1)  # several LSTMs read the same rows
def _lay_out(lengths: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, int]:
    """Each row's first step and lane, and the steps in all. The longest rows are placed first."""
    ends = [(0, lane) for lane in range(min(LANES, round(sum(lengths) / max(lengths))))]
    starts = [(0, 0)] * len(lengths)
    for row in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        step, lane = starts[row] = ends[0]
        heapq.heapreplace(ends, (step + lengths[row] + 1, lane))
    steps, lanes = np.array(starts).T
    width = max(ends)[0] - 1
    return steps, lanes, width + -width % WIDTH_STEP

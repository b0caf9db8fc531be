"""Several sequences side by side in one row, so that no work is spent on padding."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Packed(NamedTuple):
    """items, positions: [rows, width]; a sequence starts wherever its position is 0, and item 0 fills unused slots.

    readout: [states], the flat indices of the slots whose states are wanted.
    times: [rows, width] of float64, each slot's. They are 0 in a log that has none.
    """

    items: Tensor
    positions: Tensor
    readout: Tensor
    times: Tensor

    def to(self, device: torch.device) -> "Packed":
        return Packed(*(part.to(device) for part in self))


class Windows(NamedTuple):
    """Window w is `events[starts[w] : starts[w] + lengths[w]]`; states are wanted at its last `wanted[w]` events."""

    starts: np.ndarray
    lengths: np.ndarray
    wanted: np.ndarray

    def take(self, index: np.ndarray) -> "Windows":
        return Windows(*(part[index] for part in self))

    def wanted_events(self) -> np.ndarray:
        return spans(self.starts + self.lengths - self.wanted, self.wanted)


def histories_at_once(width: int) -> int:
    """How many to read in one batch, so that attention over windows of `width` takes about 64 MB a head."""
    return max(1, 2**24 // width**2)


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The concatenation of `range(start, start + length)` for each pair."""
    return np.arange(lengths.sum()) + np.repeat(starts - (lengths.cumsum() - lengths), lengths)


def training_windows(starts: np.ndarray, lengths: np.ndarray, *, width: int, stride: int) -> Windows:
    """Cut histories so that each event but a history's last is wanted exactly once, to predict its successor.

    After a history's first window, each further one advances by `stride`, and the overlap serves as context.
    """
    inputs = lengths - 1
    counts = np.where(inputs > 0, 1 + -(-(inputs - width).clip(0) // stride), 0)
    owner = np.repeat(np.arange(len(starts)), counts)
    number = spans(np.zeros_like(counts), counts)
    ends = np.minimum(width + number * stride, inputs[owner])
    sizes = np.minimum(ends, width)
    return Windows(starts[owner] + ends - sizes, sizes, ends - np.where(number > 0, width + (number - 1) * stride, 0))


def pack(events: np.ndarray, windows: Windows, times: np.ndarray | None = None) -> Packed:
    """Lay the windows out in as few rows as a greedy best fit finds. The readout keeps the windows' order."""
    width = int(windows.lengths.max())
    waiting = np.argsort(windows.lengths, kind="stable").tolist()
    sizes = windows.lengths[waiting].tolist()
    first_slots = np.empty(len(waiting), dtype=np.int64)
    rows = room = 0
    while waiting:
        best = bisect_right(sizes, room) - 1
        if best < 0:
            rows, room = rows + 1, width
        first_slots[waiting.pop(best)] = rows * width - room
        room -= sizes.pop(best)
    items, positions = np.zeros((2, rows * width), dtype=np.int64)
    slots = spans(first_slots, windows.lengths)
    items[slots] = events[spans(windows.starts, windows.lengths)]
    positions[slots] = spans(np.zeros_like(first_slots), windows.lengths)
    readout = windows._replace(starts=first_slots).wanted_events()
    when = np.zeros((rows, width))
    if times is not None:
        when.flat[slots] = times[spans(windows.starts, windows.lengths)]
    return Packed(*map(torch.from_numpy, (items.reshape(rows, width), positions.reshape(rows, width), readout, when)))


def pack_rows(histories: Tensor, lengths: Tensor, times: Tensor | None = None) -> Packed:
    """Pack RecBole's right-padded rows [batch, length], none empty, wanting each one's last state."""
    starts = np.arange(len(histories)) * histories.shape[1]
    windows = Windows(starts, lengths.cpu().numpy(), np.ones_like(starts))
    when = None if times is None else times.cpu().numpy().ravel()
    return pack(histories.cpu().numpy().ravel(), windows, when).to(histories.device)


def earlier_slots(packed: Packed) -> tuple[Tensor, Tensor, Tensor]:
    """For every pair of a wanted state and a slot of its history: the state's number, the slot, and the lag from 0."""
    states, lags = members(packed.positions.flatten()[packed.readout] + 1)
    return states, packed.readout[states] - lags, lags


def members(sizes: Tensor) -> tuple[Tensor, Tensor]:
    """For every member of groups with these `sizes`: its group's number, and its place in that group from 0."""
    groups = torch.repeat_interleave(sizes)
    return groups, torch.arange(len(groups), device=sizes.device) - (sizes.cumsum(0) - sizes)[groups]

import numpy as np
import pytest

from recbole_vq.families.sequence.nn.packing import earlier_slots, pack, training_windows


@pytest.mark.parametrize("seed", range(25))
def test_every_target_is_trained_once_on_its_own_history(seed):
    random = np.random.default_rng(seed)
    width = int(random.integers(1, 9))
    stride = int(random.integers(1, width + 1))
    lengths = np.append(random.integers(0, 30, size=12), 2)
    starts = lengths.cumsum() - lengths
    events = np.arange(1, lengths.sum() + 1)
    windows = training_windows(starts, lengths, width=width, stride=stride)
    packed = pack(events, windows)

    wanted = windows.wanted_events()
    assert wanted.tolist() == [
        at for start, size in zip(starts, lengths, strict=True) for at in range(start, start + size - 1)
    ]
    assert packed.items.shape[1] <= width
    states, slots, lags = earlier_slots(packed)
    for state, at in enumerate(wanted):
        history = packed.items.flatten()[slots[states == state]].tolist()
        available = at - starts[(starts <= at) & (lengths > 0)].max() + 1
        assert history == events[at - len(history) + 1 : at + 1].tolist()[::-1]
        assert lags[states == state].tolist() == list(range(len(history)))
        assert min(available, width - stride + 1) <= len(history) <= available


def test_rows_are_nearly_full():
    lengths = np.random.default_rng(0).geometric(0.2, size=500) + 1
    windows = training_windows(lengths.cumsum() - lengths, lengths, width=50, stride=50)
    assert (pack(np.ones(lengths.sum(), dtype=int), windows).items > 0).float().mean() > 0.95

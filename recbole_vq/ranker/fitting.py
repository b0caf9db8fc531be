"""Fitting the network, by a softmax over each list's candidates. Serving needs none of this, nor torch."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from recbole_vq.kernels.threads import over_batches
from recbole_vq.progress import with_progress
from recbole_vq.ranker.features import FITTED_GROUPS
from recbole_vq.ranker.features.model import STANDING
from recbole_vq.ranker.gradient import Batch, gradients
from recbole_vq.ranker.group import group_of
from recbole_vq.ranker.lists import TrainingLists
from recbole_vq.ranker.network import RankerNetwork
from recbole_vq.ranker.settings import RankerSettings

FOLDS = 3
_WEIGHT_DECAY = 0.05
_TARGETS_PER_STEP = 64
_FEWEST_LISTS = 16
_FULL_PASS = 50
"""A pass of fewer steps is repeated to make up this many, but at most `_MOST_REPEATS` times."""
_MOST_REPEATS = 5
_SAMPLE = 200_000
_STRETCH = 200
"""A fold takes this many steps between two updates of the progress bar."""

Step = tuple[TrainingLists, np.ndarray]
"""Some lists, and the rows of them that make one batch."""


class Scale(NamedTuple):
    """[features] each. `inverse` is 0 for a feature that never varies."""

    low: Tensor
    high: Tensor
    mean: Tensor
    inverse: Tensor

    @classmethod
    def of(cls, *matrices: np.ndarray) -> "Scale":
        blocks = [block for matrix in matrices for block in torch.from_numpy(matrix).split(2**14)]
        low = torch.stack([block.float().amin(0) for block in blocks]).amin(0)
        high = torch.stack([block.float().amax(0) for block in blocks]).amax(0)
        stride = 1 + sum(map(len, matrices)) // _SAMPLE
        sample = torch.cat([torch.from_numpy(matrix[::stride]) for matrix in matrices]).float()
        # A rare feature would have a tiny spread, and so huge values.
        spread = torch.maximum(sample.std(0, correction=0), (high - low) / 30)
        return cls(low, high, sample.mean(0), torch.where(high > low, 1 / spread, 0))

    def without_fitted(self, names: tuple[str, ...]) -> "Scale":
        """Under which the `FITTED_GROUPS` have no effect."""
        known = torch.tensor([group_of(name) not in FITTED_GROUPS for name in names])
        return self._replace(inverse=self.inverse * known)

    def network(self, weights: list[Tensor]) -> RankerNetwork:
        return RankerNetwork(*(part.numpy() for part in (self.low, self.high, *self.raw(*weights))))

    def raw(self, linear: Tensor, inner: Tensor, bias: Tensor, outer: Tensor) -> list[Tensor]:
        """From weights on standardised features to the same on the features as they are, up to a constant."""
        inner = inner * self.inverse
        return [linear * self.inverse, inner, bias - inner @ self.mean, outer]

    def pulled_back(self, linear: Tensor, inner: Tensor, bias: Tensor, outer: Tensor) -> list[Tensor]:
        """From gradients by the `raw` weights to those by the weights that `raw` was given."""
        return [linear * self.inverse, torch.addr(inner, bias, self.mean, alpha=-1) * self.inverse, bias, outer]

    def standardised(self, network: RankerNetwork) -> list[Tensor]:
        """The reverse of `raw`."""
        linear, inner, bias, outer = (torch.tensor(part) for part in network[2:])
        spread = torch.where(self.inverse > 0, 1 / self.inverse, 0)
        return [linear * spread, inner * spread, bias + inner @ self.mean, outer]


class _Phase(NamedTuple):
    scale: Scale
    steps: list[Step]
    rate: float


class _Fold(NamedTuple):
    weights: list[Tensor]
    phases: list[_Phase]


def fit_folds(
    lists: TrainingLists,
    windows: TrainingLists | None,
    settings: RankerSettings,
    seed: int,
    starts: list[RankerNetwork] | None = None,
) -> list[RankerNetwork]:
    """Network k never sees the `lists` of users whose number is k modulo `FOLDS`, so its scores of them are held out.

    Each goes on from its own of `starts`. It first learns from `windows`, the sliding-window examples, which lack
    the features that have seen their targets.
    """
    scale = Scale.of(lists.features)
    share = 1.0
    if windows:
        for block in torch.from_numpy(windows.features).split(2**14):
            block.copy_(block.float().clamp(scale.low, scale.high))
        # Few lists with many targets each would overwrite what the windows taught, so they count for less.
        share = math.sqrt(_lists_per_step(lists) / _TARGETS_PER_STEP)
    passes = settings.ranker_passes
    rate = settings.ranker_learning_rate
    folds = []
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        for fold in range(FOLDS):
            if starts:
                weights = scale.standardised(starts[fold])
            else:
                weights = _start(lists.names, settings.ranker_hidden_size, from_model=windows is None)
            phases = []
            if windows:
                steps = _steps(windows, np.arange(len(windows.users)), passes / 2, seed + fold)
                phases.append(_Phase(scale.without_fitted(lists.names), steps, rate))
            steps = _steps(lists, _rows_of(lists, fold), share * passes, seed + fold)
            folds.append(_Fold(weights, [*phases, _Phase(scale, steps, share * rate)]))
    _fit_side_by_side(folds, "Ranker")
    return [scale.network(fold.weights) for fold in folds]


def fit_folds_at_once(
    lists: TrainingLists, windows: TrainingLists, settings: RankerSettings, seed: int
) -> list[RankerNetwork]:
    """Folds as in `fit_folds`, fitted from nothing on both sets of lists in one phase, without the `FITTED_GROUPS`.

    So the validation lists, which all come from the log's last days, cannot overwrite what holds in every season.
    """
    scale = Scale.of(lists.features, windows.features).without_fitted(lists.names)
    passes = settings.ranker_passes / 2
    folds = []
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        for fold in range(FOLDS):
            weights = _start(lists.names, settings.ranker_hidden_size, from_model=False, outer_range=1)
            steps = _steps(windows, np.arange(len(windows.users)), passes, seed + fold)
            steps += _steps(lists, _rows_of(lists, fold), passes, seed + fold)
            mixed = [steps[place] for place in torch.randperm(len(steps))]
            folds.append(_Fold(weights, [_Phase(scale, mixed, settings.ranker_learning_rate)]))
    _fit_side_by_side(folds, "Ranker in one phase")
    return [scale.network(fold.weights) for fold in folds]


def _start(names: tuple[str, ...], hidden: int, *, from_model: bool, outer_range: float = 0.1) -> list[Tensor]:
    """Small random weights or, `from_model`, about the first stage's own order."""
    weights = starting_weights(len(names), hidden, outer_range)
    weights[0] = torch.tensor([0.7 * (from_model and name == STANDING) for name in names])
    return weights


def starting_weights(count: int, hidden: int, outer_range: float = 0.1) -> list[Tensor]:
    """For `count` standardised features."""
    linear = torch.zeros(count)
    inner, bias = (torch.empty(shape).uniform_(-1, 1) / count**0.5 for shape in ((hidden, count), (hidden,)))
    outer = torch.empty(hidden).uniform_(-outer_range, outer_range) / hidden**0.5
    return [linear, inner, bias, outer]


def _rows_of(lists: TrainingLists, fold: int) -> np.ndarray:
    return np.flatnonzero((lists.users % FOLDS != fold) & (lists.found() > 0))


def _lists_per_step(lists: TrainingLists) -> int:
    found = lists.wanted.sum() / np.count_nonzero(lists.found())
    return max(_FEWEST_LISTS, round(_TARGETS_PER_STEP / found))


def _steps(lists: TrainingLists, rows: np.ndarray, passes: float, seed: int) -> list[Step]:
    """Lists with many targets teach more, so they come in smaller batches and for more passes."""
    if not len(rows):
        return []
    size = _lists_per_step(lists)
    batches = math.ceil(len(rows) / size)
    for_few_lists = min(_MOST_REPEATS, _FULL_PASS / batches)
    passes = math.ceil(passes * max(math.sqrt(_TARGETS_PER_STEP / size), for_few_lists))
    random = np.random.default_rng(seed)
    return [(lists, batch) for _ in range(passes) for batch in np.array_split(random.permutation(rows), batches)]


def _fit_side_by_side(folds: list[_Fold], stage: str) -> None:
    """A step is too small to share among cores, so each fold has a thread of its own."""
    threads = torch.get_num_threads()
    fits = [_fitting(fold) for fold in folds]
    workers = [fits]
    if threads > 1:
        workers = [[fit] for fit in fits]
    longest = max(sum(len(phase.steps) for phase in fold.phases) for fold in folds)
    stretches = [_STRETCH] * (math.ceil(longest / _STRETCH) * len(workers))
    torch.set_num_threads(1)
    try:
        over_batches(workers, with_progress(stretches, stage), _advance)
    finally:
        torch.set_num_threads(threads)


def _advance(fits: list[Iterator[None]], steps: int) -> None:
    for fit in fits:
        for _ in islice(fit, steps):
            pass


def _fitting(fold: _Fold) -> Iterator[None]:
    """Changes the fold's weights, and pauses after each step."""
    for scale, steps, rate in fold.phases:
        optimizer = torch.optim.AdamW(fold.weights, weight_decay=_WEIGHT_DECAY, fused=True)
        for step, (lists, rows) in enumerate(steps):
            by_raw = gradients(Batch.of(lists, rows), *scale.raw(*fold.weights))
            for part, gradient in zip(fold.weights, scale.pulled_back(*by_raw), strict=True):
                part.grad = gradient
            optimizer.param_groups[0]["lr"] = rate * (1 - step / len(steps))
            optimizer.step()
            yield

"""Fitting the network for items with no event. A log has few, so items with events stand in, their counts hidden."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import logsumexp

from recbole_vq.families.counts.kernels.sparse_counts import among
from recbole_vq.ranker.evidence import Evidence
from recbole_vq.ranker.fitting import starting_weights
from recbole_vq.ranker.network import RankerNetwork
from recbole_vq.ranker.new_items.features import Described, Describer
from recbole_vq.ranker.scale import Scale

_DRAWN = 32
"""So many stand-ins are drawn among a list's reference items, and as many among all donors."""
_HIDDEN_SIZE = 16
_STEPS = 200
_ROWS_PER_STEP = 4096
_RATE = 0.02
_WEIGHT_DECAY = 0.1
_FEWEST_TARGETS = 100


class Example(NamedTuple):
    """One list's stand-ins. `shares` is each one's part of the targets, and `counts` how many items it stands for."""

    described: Described
    shares: np.ndarray
    counts: np.ndarray
    reached: float


def example_of(
    describer: Describer,
    evidence: Evidence,
    reference: np.ndarray,
    targets: np.ndarray,
    may_stand_in: np.ndarray,
    random: np.random.Generator,
) -> Example | None:
    """None if no target could be a new item. `may_stand_in` [items] is bool.

    Likely items are drawn more often, since the top of a list is what counts.
    """
    donors = describer.donors
    targets = targets[
        evidence.unseen[targets] & may_stand_in[targets] & (evidence.counters.log.item_counts[targets] > 0)
    ]
    likely = reference[may_stand_in[reference] & ~among(reference, targets)]
    if not len(targets) or not len(likely):
        return None
    drawn = random.permutation(likely)[:_DRAWN]
    others = donors[random.choice(len(donors), _DRAWN, replace=False)]
    others = others[evidence.unseen[others] & ~among(others, reference) & ~among(others, targets)]
    items = np.concatenate([targets, drawn, others])
    sizes = [len(targets), len(drawn), len(others)]
    counts = np.repeat(np.array([1, len(likely) / len(drawn), len(donors) / _DRAWN], dtype=np.float32), sizes)
    shares = np.repeat(np.array([1 / len(targets), 0, 0], dtype=np.float32), sizes)
    return Example(describer.describe(evidence, items, reference), shares, counts, among(targets, reference).mean())


def fit_new_items(
    examples: Sequence[Example], reference_scores: Sequence[np.ndarray], seed: int
) -> tuple[RankerNetwork, float] | None:
    """The network, and the level to add to its scores. None if there is too little to learn from.

    It is a Poisson regression of an item's share of the targets, so scores of different lists can be compared.
    """
    if sum(np.count_nonzero(example.shares) for example in examples) < _FEWEST_TARGETS:
        return None
    pairs = zip(examples, reference_scores, strict=True)
    matrices = [example.described.with_chances(scores) for example, scores in pairs]
    features = np.concatenate([matrix.T for matrix in matrices])
    shares = np.concatenate([example.shares for example in examples])
    counts = np.concatenate([example.counts for example in examples])
    network = _regression(features, shares, counts, seed)
    scores = network(features.T)
    reached = max(float(np.mean([example.reached for example in examples])), 0.01)
    calibrated = np.log(shares.sum() / reached) - logsumexp(scores, b=counts)
    return network, float(calibrated)


def _regression(features: np.ndarray, shares: np.ndarray, counts: np.ndarray, seed: int) -> RankerNetwork:
    scale = Scale.of(features)
    inputs = (torch.from_numpy(features) - scale.mean) * scale.inverse
    wanted = torch.from_numpy(shares)
    exposures = torch.from_numpy(counts)
    usual = float(np.log(shares.sum() / counts.sum()))
    random = torch.Generator().manual_seed(seed)
    with torch.enable_grad():
        weights = [part.requires_grad_() for part in starting_weights(features.shape[1], _HIDDEN_SIZE, seed)]
        linear, inner, bias, outer = weights
        level = torch.zeros((), requires_grad=True)
        optimizer = torch.optim.AdamW([*weights, level], weight_decay=_WEIGHT_DECAY, fused=True)
        for step in range(_STEPS):
            rows = torch.randint(len(inputs), (min(_ROWS_PER_STEP, len(inputs)),), generator=random)
            batch = inputs[rows]
            scores = usual + level + batch @ linear + torch.addmm(bias, batch, inner.T).relu() @ outer
            # A share is at most 1, and the bound keeps one wild score from ruining a step.
            loss = exposures[rows] @ torch.nn.functional.softplus(scores) - wanted[
                rows
            ] @ torch.nn.functional.logsigmoid(scores)
            optimizer.zero_grad()
            loss.backward()
            optimizer.param_groups[0]["lr"] = _RATE * (1 - step / _STEPS)
            optimizer.step()
    return scale.network([part.detach() for part in weights])

"""The next-item losses. Each returns the mean over a batch's targets."""

from typing import NamedTuple

import torch
from torch import Tensor

from recbole_vq.codes.quantiser import CENTROIDS
from recbole_vq.families.sequence.nn.network import SequenceNetwork
from recbole_vq.families.sequence.nn.packing import Packed, members
from recbole_vq.families.sequence.nn.softmax import Corrections, cross_entropy
from recbole_vq.families.sequence.nn.unit import unit


class Catalogue(NamedTuple):
    """inputs: [items, ...], what the network's item module reads; counts: [items], training interactions, as floats."""

    inputs: Tensor
    counts: Tensor


def catalogue_loss(network: SequenceNetwork, catalogue: Catalogue, packed: Packed, targets: Tensor) -> Tensor:
    """Cross-entropy over all items seen in training. Other items are no negatives: nothing is known of them."""
    return _softmax(network, catalogue, packed, targets, catalogue.counts.nonzero()[:, 0])[0].mean()


def sampled_loss(
    network: SequenceNetwork, catalogue: Catalogue, packed: Packed, targets: Tensor, *, samples: int, total: float
) -> Tensor:
    """An estimate of `catalogue_loss` from the batch's own items and `samples` uniform draws.

    Each negative is weighted by the inverse of its chance to be among them, given `total` training interactions.
    For a target, the items of its own sequence are there for certain, and count once.
    """
    size = len(catalogue.counts)
    drawn = torch.randint(size, (samples,), device=targets.device)
    candidates = torch.cat([drawn, targets, packed.items.flatten()]).unique()
    candidates = candidates[catalogue.counts[candidates] > 0]
    events = (packed.items > 0).sum() + ((packed.items > 0) & (packed.positions == 0)).sum()
    expected = samples / size + catalogue.counts[candidates] * (events / total)
    log_weights = -(-torch.expm1(-expected)).log()
    certain = _of_own_sequence(packed, targets, candidates)
    return _softmax(network, catalogue, packed, targets, candidates, log_weights, certain)[0].mean()


def _of_own_sequence(packed: Packed, targets: Tensor, candidates: Tensor) -> tuple[Tensor, Tensor]:
    """Each pair of a target's number and the column of an item that its sequence holds, earlier or later."""
    owners = (packed.positions.flatten() == 0).cumsum(0) - 1
    items, sequences = torch.cat([packed.items.flatten(), targets]), torch.cat([owners, owners[packed.readout]])
    columns = torch.searchsorted(candidates, items).clamp_max(len(candidates) - 1)
    found = candidates[columns] == items
    pairs = (sequences[found] * len(candidates) + columns[found]).unique()
    # Sorted, the pairs of each sequence lie together, and each of its targets takes that stretch.
    wanted = owners[packed.readout] * len(candidates)
    starts, stops = (torch.searchsorted(pairs, bound) for bound in (wanted, wanted + len(candidates)))
    rows, places = members(stops - starts)
    return rows, pairs[starts[rows] + places] % len(candidates)


def contrastive_loss(
    network: SequenceNetwork, catalogue: Catalogue, packed: Packed, targets: Tensor, *, replaced_share: float
) -> Tensor:
    """VQ-Rec's pre-training loss: each target against the batch's other targets and one semi-synthetic code.

    The synthetic code is the target's, with each index redrawn with probability `replaced_share`; 0 leaves it out.
    """
    candidates, copies = targets.unique(return_counts=True)
    losses, queries, positives = _softmax(network, catalogue, packed, targets, candidates, copies.log())
    if replaced_share:
        synthetic = unit(network.items(semi_synthetic_codes(catalogue.inputs[targets], replaced_share)))
        losses = torch.logaddexp(losses, (queries * (synthetic - positives)).sum(1))
    return losses.mean()


def semi_synthetic_codes(codes: Tensor, replaced_share: float) -> Tensor:
    replaced = torch.rand(codes.shape, device=codes.device) < replaced_share
    return torch.where(replaced, torch.randint_like(codes, CENTROIDS), codes)


def _softmax(
    network: SequenceNetwork,
    catalogue: Catalogue,
    packed: Packed,
    targets: Tensor,
    candidates: Tensor,
    log_weights: Tensor | None = None,
    certain: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Cross-entropy of `targets` among the sorted `candidates`, in which a negative counts exp(log_weight) times.

    The `certain` rows and columns count once; by default a row's target and its items with a history term.
    Returns the losses [T], the queries [T, hidden] and the targets' unit vectors [T, hidden].
    """
    # Each item is embedded once a step: the candidates first, then whatever else the histories hold.
    inputs = packed.items.unique()
    needed = torch.cat([candidates, inputs[~torch.isin(inputs, candidates, assume_unique=True)]])
    ordered, order = needed.sort()
    local = packed._replace(items=order[torch.searchsorted(ordered, packed.items)])
    columns = torch.searchsorted(candidates, targets)

    vectors = network.items(catalogue.inputs[needed]).float()
    queries, units = network.queries(vectors, local), unit(vectors[: len(candidates)])
    counts = catalogue.counts[candidates]
    item_scores = network.item_scores(counts)
    rows = torch.arange(len(targets), device=targets.device)
    # A target must not profit from its own interaction, which a held-out one never does.
    own = Corrections(rows, columns, network.item_scores(counts[columns] - 1) - item_scores.index_select(0, columns))
    history = network.history_scores(local)
    history = Corrections(*(part[history.columns < len(candidates)] for part in history))
    corrections = [own, history]
    if log_weights is None:
        bias = item_scores
    else:
        if certain is None:
            pairs = (torch.cat([rows, history.rows]) * len(candidates) + torch.cat([columns, history.columns])).unique()
            certain = pairs // len(candidates), pairs % len(candidates)
        corrections.append(Corrections(*certain, -log_weights[certain[1]]))
        bias = item_scores + log_weights
    losses = cross_entropy(queries, units, bias, columns, *corrections)
    return losses, queries, units.index_select(0, columns)

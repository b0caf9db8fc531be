"""RecGURU's networks: an auto-encoder of histories, a recommender beside it, and a critic of its user vectors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding, softplus

from recbole_vq.families.sequence.nn.dropout import Dropout
from recbole_vq.families.sequence.nn.encoders import TransformerLayer, block_causal_mask
from recbole_vq.families.sequence.nn.packing import Packed, Windows, pack

_GRADIENT_PENALTY = 0.1


class Stack(nn.Module):
    """Transformer layers on packed rows. A `conditioned` one also attends to one vector for each sequence."""

    def __init__(self, settings: Mapping[str, Any], *, conditioned: bool) -> None:
        super().__init__()
        hidden, depth, eps = settings["hidden_size"], settings["n_layers"], settings["layer_norm_eps"]
        self.positions = nn.Embedding(settings["MAX_ITEM_LIST_LENGTH"] + 1, hidden)
        self.input_norm = nn.LayerNorm(hidden, eps=eps)
        self.dropout = Dropout(settings["hidden_dropout_prob"])
        self.layers = nn.ModuleList(TransformerLayer(settings) for _ in range(depth))
        # Attention to a single vector has the weight 1, which leaves a linear map of it.
        self.readers = nn.ModuleList(nn.Linear(hidden, hidden) for _ in range(depth * conditioned))
        self.reader_norms = nn.ModuleList(nn.LayerNorm(hidden, eps=eps) for _ in self.readers)

    def forward(self, vectors: Tensor, packed: Packed, mask: Tensor, users: Tensor | None = None) -> Tensor:
        """[wanted, hidden], from `vectors` [rows, width, hidden] and `users` [sequences, hidden] in slot order."""
        states = self.dropout(self.input_norm(vectors + self.positions(packed.positions)))
        for depth, layer in enumerate(self.layers):
            if users is not None:
                read = embedding(sequence_numbers(packed), self.readers[depth](users))
                states = self.reader_norms[depth](states + self.dropout(read))
            states = layer(states, mask, packed.readout if layer is self.layers[-1] else None)
        return states


class Domain(nn.Module):
    """One data set's item embeddings and decoder. The row after the items marks a history's start or end."""

    def __init__(self, settings: Mapping[str, Any], items: int) -> None:
        super().__init__()
        self.mark = items
        self.embeddings = nn.Embedding(items + 1, settings["hidden_size"])
        self.decoder = Stack(settings, conditioned=True)

    def catalogue(self) -> Tensor:
        """[items, hidden], with RecBole's padding."""
        return self.embeddings.weight[: self.mark]

    def random_items(self, rows: int, count: int) -> Tensor:
        return torch.randint(1, self.mark, (rows, count), device=self.embeddings.weight.device)


class HistoryAutoencoder(nn.Module):
    """One encoder serves every domain. Domain 0 is the target, which alone has a recommender."""

    def __init__(self, settings: Mapping[str, Any], catalogues: Sequence[int]) -> None:
        super().__init__()
        self.encoder = Stack(settings, conditioned=False)
        self.domains: Any = nn.ModuleList(Domain(settings, items) for items in catalogues)
        self.recommender = Stack(settings, conditioned=True)
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Embedding):
                nn.init.normal_(module.weight, std=settings["initializer_range"])
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)

    @property
    def items(self) -> nn.Module:
        """The target's embeddings."""
        return self.domains[0].embeddings

    def users(self, packed: Packed, domain: int = 0) -> Tensor:
        """[sequences, hidden] in slot order: h, the state of a mark at the end of each, read in both directions."""
        own = self.domains[domain]
        marked = with_end_marks(packed, own.mark)
        owners = (marked.positions == 0).cumsum(1)
        mask = torch.where(owners[:, :, None] == owners[:, None], 0.0, -torch.inf).unsqueeze(1)
        return self.encoder(own.embeddings(marked.items), marked, mask)

    def reconstruction_loss(self, packed: Packed, users: Tensor, domain: int = 0, *, negatives: int) -> Tensor:
        """A sampled softmax for each item of a history, given h and the items before it."""
        own = self.domains[domain]
        slots = packed.items.flatten().nonzero()[:, 0]
        earlier = torch.where(packed.positions == 0, own.mark, packed.items.roll(1, dims=1))
        mask = block_causal_mask(packed.positions)
        states = own.decoder(own.embeddings(earlier), packed._replace(readout=slots), mask, users)
        candidates = torch.cat([packed.items.flatten()[slots, None], own.random_items(len(slots), negatives)], 1)
        scores = (own.embeddings(candidates) @ states[:, :, None])[:, :, 0]
        return cross_entropy(scores, torch.zeros_like(slots))

    def queries(self, packed: Packed, users: Tensor) -> Tensor:
        """[wanted, hidden]. An item's score is the product of this and its embedding."""
        vectors = self.items(packed.items)
        return self.recommender(vectors, packed, block_causal_mask(packed.positions), users.detach())


def sequence_numbers(packed: Packed) -> Tensor:
    """[rows, width]: each slot's sequence, counted in slot order. An unused slot has the number before it."""
    starts = (packed.positions == 0) & (packed.items > 0)
    return starts.flatten().cumsum(0).view_as(starts) - 1


def with_end_marks(packed: Packed, mark: int) -> Packed:
    """The sequences packed anew, each followed by `mark`, whose states are wanted in the old slot order."""
    items, positions = (part.flatten().cpu().numpy() for part in (packed.items, packed.positions))
    events = items[items > 0]
    starts = np.flatnonzero(positions[items > 0] == 0)
    ends = np.append(starts[1:], len(events))
    windows = Windows(starts + np.arange(len(starts)), ends - starts + 1, np.ones_like(starts))
    return pack(np.insert(events, ends, mark), windows).to(packed.items.device)


def mean_negative_loss(positive: Tensor, negatives: Tensor, *, binary: bool) -> Tensor:
    """From scores [n] and [n, k]: -log sigmoid(s - m) for the negatives' mean m or, if `binary`, a loss on each."""
    mean = negatives.mean(1)
    return (softplus(-positive) + softplus(mean) if binary else softplus(mean - positive)).mean()


def new_critic(hidden: int) -> nn.Module:
    """Scores user vectors [n, hidden] by how much they look like the target domain's."""
    widths = [hidden, 5 * hidden, 10 * hidden, 5 * hidden]
    layers: list[nn.Module] = []
    for before, after in zip(widths, widths[1:], strict=False):
        layers += [nn.Linear(before, after), nn.ReLU(), Dropout(0.2)]
    return nn.Sequential(*layers, nn.Linear(widths[-1], 1))


def critic_gap(critic: nn.Module, target: Tensor, source: Tensor) -> Tensor:
    """The critic's estimate of the Wasserstein distance between the two domains' user vectors."""
    return critic(target).mean() - critic(source).mean()


def critic_loss(critic: nn.Module, target: Tensor, source: Tensor) -> Tensor:
    """Minus the gap, with a penalty that holds the critic's slope at 1 between the two sets."""
    pairs = min(len(target), len(source))
    mixed = source[:pairs].lerp(target[:pairs], torch.rand(pairs, 1, device=target.device)).requires_grad_()
    (slopes,) = torch.autograd.grad(critic(mixed).sum(), mixed, create_graph=True)
    return _GRADIENT_PENALTY * (slopes.norm(dim=1) - 1).square().mean() - critic_gap(critic, target, source)

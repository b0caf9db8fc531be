"""The next-item network that training, evaluation and serving share."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from recbole_vq.families.sequence.nn.code_embedding import CodeEmbedding
from recbole_vq.families.sequence.nn.encoders import ENCODERS, TransformerEncoder, block_causal_mask
from recbole_vq.families.sequence.nn.packing import Packed, earlier_slots
from recbole_vq.families.sequence.nn.softmax import Corrections
from recbole_vq.families.sequence.nn.unit import unit

_FADING = 0.8
"""In the similarity term, each item of a history counts this share of the one after it."""


class SequenceNetwork(nn.Module):
    """score(history, i) = cos(s, v_i) / τ + a · cos(h, v_i) + b · log(1 + count_i) + the history term of i.

    `items` turns an item's input, such as its code, into v. s is the encoder's state, and h a fading sum of the
    history's v. The last three terms are VQRecPlus's, and are absent unless `settings` switch them on. They start
    at values that favour popular, unseen items like the history's, so they rank well before any training.
    No parameter belongs to one item, so the catalogue can change after training.
    """

    def __init__(self, settings: Mapping[str, Any], items: nn.Module) -> None:
        super().__init__()
        self.items = items
        self.encoder = ENCODERS[settings["sequence_encoder"]](settings)
        self.temperature = settings["temperature"]
        # Adam moves a parameter by about the learning rate a step, too slowly for terms that are whole logits.
        self.gain = 30.0

        def term(setting: str, size: int, start: float) -> nn.Parameter | None:
            return nn.Parameter(torch.full((size,), start)) if settings.get(setting) else None

        self.similarity_weight = term("similarity_term", 1, 8 / self.gain)
        self.popularity_weight = term("popularity_term", 1, 0.9 / math.sqrt(self.gain))
        # At first this only has to outweigh the similarity of an item to itself.
        against_itself = -8 / self.gain if settings.get("similarity_term") else 0.0
        self.lag_scores = term("history_term", settings["MAX_ITEM_LIST_LENGTH"], against_itself)
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Embedding):
                nn.init.normal_(module.weight, std=settings["initializer_range"])
            if isinstance(module, nn.Linear) and module.bias is not None:
                nn.init.zeros_(module.bias)
        if isinstance(self.encoder, TransformerEncoder):
            self.encoder.positions.weight.data *= settings.get("position_scale", 1.0)

    def queries(self, vectors: Tensor, packed: Packed) -> Tensor:
        """[wanted, hidden]: s / (τ |s|) + a h / |h|, where `packed.items` index the item vectors [items, hidden]."""
        inputs = vectors.index_select(0, packed.items.flatten()).view(*packed.items.shape, -1)
        queries = unit(self.encoder(inputs, packed)) / self.temperature
        if self.similarity_weight is None:
            return queries
        return queries + self.gain * self.similarity_weight * unit(fading_sums(inputs, packed))

    def item_scores(self, counts: Tensor) -> Tensor:
        """[items]: the part of a score that depends on the item alone, from its number of training interactions."""
        if self.popularity_weight is None:
            return torch.zeros(len(counts), device=counts.device)
        return math.sqrt(self.gain) * self.popularity_weight * counts.log1p()

    def history_scores(self, packed: Packed) -> Corrections:
        """A learned score for each item in a history, by how many steps back it lies."""
        if self.lag_scores is None:
            return Corrections(packed.readout[:0], packed.readout[:0], torch.zeros(0, device=packed.items.device))
        states, slots, lags = earlier_slots(packed)
        return Corrections(states, packed.items.flatten()[slots], self.lag_values().index_select(0, lags))

    def lag_values(self) -> Tensor:
        """[window]. Adding the mean lets lags that are seldom seen follow the common ones."""
        assert self.lag_scores is not None
        return self.gain * (self.lag_scores + self.lag_scores.mean())


def fading_sums(vectors: Tensor, packed: Packed) -> Tensor:
    """[wanted, hidden]: the sum of each history's vectors [rows, width, hidden], in which older ones fade."""
    slots = torch.arange(vectors.shape[1], device=vectors.device)
    weights = _FADING ** (slots[:, None] - slots).clamp_min(0) * (block_causal_mask(packed.positions)[:, 0] == 0)
    return (weights.to(vectors.dtype) @ vectors).flatten(0, 1).index_select(0, packed.readout)


def code_network(settings: Mapping[str, Any], centroids: np.ndarray) -> SequenceNetwork:
    """The network of VQRec and VQRecPlus, for a quantiser with these centroids [D, at most 256, part]."""
    items = CodeEmbedding(
        len(centroids),
        settings["hidden_size"],
        scale=settings["table_initializer_range"],
        dropout=settings.get("code_dropout_prob", 0.0),
        centroids=centroids if settings.get("centroid_projection") else None,
    )
    return SequenceNetwork(settings, items)

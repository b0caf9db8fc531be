"""Sequence encoders. Each maps item vectors [rows, width, hidden] in a packed layout to states [wanted, hidden]."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm, silu
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from recbole_vq.families.sequence.nn.dropout import Dropout
from recbole_vq.families.sequence.nn.packing import Packed

_GAP_BUCKETS = 64
"""One for each doubling of a gap in time."""


class TransformerLayer(nn.Module):
    """SASRec's layer: self-attention, then a feed-forward network, each with a residual and a layer norm after it."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__()
        hidden = settings["hidden_size"]
        self.heads = settings["n_heads"]
        self.query_key_value = nn.Linear(hidden, 3 * hidden)
        self.mix = nn.Linear(hidden, hidden)
        self.expand = nn.Linear(hidden, settings["inner_size"])
        self.contract = nn.Linear(settings["inner_size"], hidden)
        self.attention_norm = nn.LayerNorm(hidden, eps=settings["layer_norm_eps"])
        self.output_norm = nn.LayerNorm(hidden, eps=settings["layer_norm_eps"])
        self.attention_dropout = Dropout(settings["attn_dropout_prob"])
        self.dropout = Dropout(settings["hidden_dropout_prob"])

    def forward(self, states: Tensor, mask: Tensor, readout: Tensor | None) -> Tensor:
        """With `readout`, only those slots go on past the attention, which is all the last layer needs."""
        rows, width, hidden = states.shape
        projected = self.query_key_value(states).view(rows, width, 3, self.heads, -1)
        query, key, value = (part.transpose(1, 2).contiguous() for part in projected.unbind(2))
        weights = attention_weights(torch.add(mask, query @ key.transpose(2, 3), alpha=query.shape[-1] ** -0.5))
        context = (self.attention_dropout(weights) @ value).transpose(1, 2).reshape(rows, width, hidden)
        if readout is not None:
            states, context = (part.flatten(0, 1).index_select(0, readout) for part in (states, context))
        states = self.attention_norm(states + self.dropout(self.mix(context)))
        return self.output_norm(states + self.dropout(self.contract(gelu(self.expand(states)))))


class TransformerEncoder(nn.Module):
    layer_type: type[nn.Module] = TransformerLayer

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.positions = nn.Embedding(settings["MAX_ITEM_LIST_LENGTH"], settings["hidden_size"])
        self.input_norm = nn.LayerNorm(settings["hidden_size"], eps=settings["layer_norm_eps"])
        self.dropout = Dropout(settings["hidden_dropout_prob"])
        self.layers = nn.ModuleList(self.layer_type(settings) for _ in range(settings["n_layers"]))

    def forward(self, vectors: Tensor, packed: Packed) -> Tensor:
        states = self.dropout(self.input_norm(vectors + self.positions(packed.positions)))
        mask = block_causal_mask(packed.positions)
        for layer in self.layers:
            states = layer(states, mask, packed.readout if layer is self.layers[-1] else None)
        return states


class HSTULayer(nn.Module):
    """Zhai et al., ICML 2024: x + W (norm(A V) ⊙ U), where U, V, Q and K are a SiLU of a linear map of norm(x).

    A = SiLU(Q Kᵀ + a bias by distance + a bias by gap in time) / window, with no softmax. The gate U takes the place of
    a feed-forward network.
    """

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__()
        hidden = settings["hidden_size"]
        self.heads = settings["n_heads"]
        self.epsilon = settings["layer_norm_eps"]
        self.gate_value_query_key = nn.Linear(hidden, 4 * hidden, bias=False)
        self.distance_bias = nn.Embedding(settings["MAX_ITEM_LIST_LENGTH"], 1)
        self.gap_bias = nn.Embedding(_GAP_BUCKETS, 1)
        self.mix = nn.Linear(hidden, hidden)
        self.attention_dropout = Dropout(settings["attn_dropout_prob"])
        self.dropout = Dropout(settings["hidden_dropout_prob"])

    def forward(self, states: Tensor, visible: Tensor, gaps: Tensor, readout: Tensor | None) -> Tensor:
        """`visible` is [rows, 1, width, width] of bool, and `gaps` [rows, width, width] holds each pair's bucket."""
        rows, width, hidden = states.shape
        gate, *parts = silu(self.gate_value_query_key(self._norm(states))).chunk(4, dim=-1)
        value, query, key = (part.reshape(rows, width, self.heads, -1).transpose(1, 2) for part in parts)
        slots = torch.arange(width, device=states.device)
        distances = (slots[:, None] - slots).clamp_min(0)
        bias = _looked_up(self.distance_bias, distances) + _looked_up(self.gap_bias, gaps)
        weights = silu(query @ key.transpose(2, 3) + bias.unsqueeze(1)) * visible / self.distance_bias.num_embeddings
        context = (self.attention_dropout(weights) @ value).transpose(1, 2).reshape(rows, width, hidden)
        if readout is not None:
            states, context, gate = (part.flatten(0, 1).index_select(0, readout) for part in (states, context, gate))
        return states + self.mix(self.dropout(self._norm(context) * gate))

    def _norm(self, states: Tensor) -> Tensor:
        return layer_norm(states, states.shape[-1:], eps=self.epsilon)


class HSTUEncoder(TransformerEncoder):
    """It reads the gaps between a history's own events, and never the time of the target."""

    layer_type = HSTULayer

    def forward(self, vectors: Tensor, packed: Packed) -> Tensor:
        states = self.dropout(self.input_norm(vectors + self.positions(packed.positions)))
        visible = block_causal_mask(packed.positions) == 0
        gaps = gap_buckets(packed.times)
        for layer in self.layers:
            states = layer(states, visible, gaps, packed.readout if layer is self.layers[-1] else None)
        return states


class GRUEncoder(nn.Module):
    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__()
        hidden = settings["hidden_size"]
        self.input_norm = nn.LayerNorm(hidden, eps=settings["layer_norm_eps"])
        self.dropout = Dropout(settings["hidden_dropout_prob"])
        self.gru = nn.GRU(hidden, hidden, settings["n_layers"], batch_first=True)
        self.output = nn.Linear(hidden, hidden)

    def forward(self, vectors: Tensor, packed: Packed) -> Tensor:
        # A recurrence cannot be masked, so each sequence first gets a row of its own.
        positions = packed.positions.flatten()
        owners = (positions == 0).cumsum(0) - 1
        lengths = owners.bincount()
        inputs = self.dropout(self.input_norm(vectors)).flatten(0, 1)
        rows = inputs.new_zeros(len(lengths), *vectors.shape[1:]).index_put((owners, positions), inputs)
        sequences = pack_padded_sequence(rows.to(self.output.weight.dtype), lengths.cpu(), True, enforce_sorted=False)
        # Autocast runs cuDNN's GRU in float16 whichever type was asked for, and small gradients would vanish.
        with torch.autocast("cuda", enabled=False):
            states, _ = self.gru(sequences)
        states, _ = pad_packed_sequence(states, batch_first=True)
        return self.output(states[owners[packed.readout], positions[packed.readout]])


ENCODERS: dict[str, type[nn.Module]] = {"Transformer": TransformerEncoder, "GRU": GRUEncoder, "HSTU": HSTUEncoder}
SERVED_ENCODERS = (TransformerEncoder, GRUEncoder)
"""Those that have a twin in `families.sequence.encoders`."""


def gap_buckets(times: Tensor) -> Tensor:
    """[rows, width, width]: ⌊log₂⌋ of the gap between each two of `times` [rows, width], and 0 for a gap under 2."""
    gaps = (times[:, :, None] - times[:, None, :]).abs().nan_to_num()
    return gaps.clamp_min(1).log2().long().clamp_max(_GAP_BUCKETS - 1)


def _looked_up(table: nn.Embedding, indices: Tensor) -> Tensor:
    """Of a table with one column. The backward pass of calling the table itself is far slower."""
    return table.weight.flatten().index_select(0, indices.flatten()).view_as(indices)


def attention_weights(scores: Tensor) -> Tensor:
    """The softmax of the last axis, with exact zeros for weights under e^-30 of the largest.

    Those are too small to change a float32 sum. As training sharpens the attention they would become denormal numbers,
    on which a CPU multiplies so slowly that an epoch can take twice as long.
    """
    fixed = scores.detach()
    return scores.masked_fill(fixed < fixed.amax(-1, keepdim=True) - 30, -torch.inf).softmax(-1)


def block_causal_mask(positions: Tensor) -> Tensor:
    """[rows, 1, width, width]: 0 where a slot may attend, at itself and earlier slots of its sequence, else -inf."""
    slots = torch.arange(positions.shape[1], device=positions.device)
    lags = slots[:, None] - slots
    return torch.where((lags >= 0) & (lags <= positions[:, :, None]), 0.0, -torch.inf).unsqueeze(1)

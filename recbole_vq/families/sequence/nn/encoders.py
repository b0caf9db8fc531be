"""Sequence encoders. Each maps item vectors [rows, width, hidden] in a packed layout to states [wanted, hidden]."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from recbole_vq.families.sequence.nn.dropout import Dropout
from recbole_vq.families.sequence.nn.packing import Packed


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
    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.positions = nn.Embedding(settings["MAX_ITEM_LIST_LENGTH"], settings["hidden_size"])
        self.input_norm = nn.LayerNorm(settings["hidden_size"], eps=settings["layer_norm_eps"])
        self.dropout = Dropout(settings["hidden_dropout_prob"])
        self.layers = nn.ModuleList(TransformerLayer(settings) for _ in range(settings["n_layers"]))

    def forward(self, vectors: Tensor, packed: Packed) -> Tensor:
        states = self.dropout(self.input_norm(vectors + self.positions(packed.positions)))
        mask = block_causal_mask(packed.positions)
        for layer in self.layers:
            states = layer(states, mask, packed.readout if layer is self.layers[-1] else None)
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


ENCODERS: dict[str, type[nn.Module]] = {"Transformer": TransformerEncoder, "GRU": GRUEncoder}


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

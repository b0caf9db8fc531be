"""`nn.encoders` for scoring, in NumPy: from item vectors to the state after each history's last item.

Histories lie end to end in `vectors` [events, hidden], and history h has the rows `starts[h] : starts[h + 1]`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from recbole_vq.families.sequence.kernels import (
    add_and_norm,
    attend_from_each,
    attend_from_last,
    gelu,
    layer_norm,
    placed,
)

Shapes = dict[str, tuple[int, ...]]


class Encoder(ABC):
    """`weights` have the names of the torch network's, which begin with "encoder."."""

    def __init__(self, settings: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> None:
        self._weights = {name: weights[f"encoder.{name}"] for name in self.shapes(settings)}
        self._depth, self._heads = settings["n_layers"], settings["n_heads"]
        self._epsilon = float(settings["layer_norm_eps"])

    @staticmethod
    @abstractmethod
    def shapes(settings: Mapping[str, Any]) -> Shapes:
        """Of every weight, by name."""

    @abstractmethod
    def __call__(self, vectors: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """float32 [histories, hidden]."""

    def _linear(self, name: str, inputs: np.ndarray) -> np.ndarray:
        outputs = inputs @ self._weights[f"{name}.weight"].T
        outputs += self._weights[f"{name}.bias"]
        return outputs

    def _normalised(self, name: str, states: np.ndarray) -> np.ndarray:
        """Overwrites `states`."""
        layer_norm(states, self._weights[f"{name}.weight"], self._weights[f"{name}.bias"], self._epsilon)
        return states


class TransformerEncoder(Encoder):
    @staticmethod
    def shapes(settings: Mapping[str, Any]) -> Shapes:
        hidden, inner = settings["hidden_size"], settings["inner_size"]
        modules = {
            "query_key_value": (3 * hidden, hidden),
            "mix": (hidden, hidden),
            "expand": (inner, hidden),
            "contract": (hidden, inner),
            "attention_norm": (hidden,),
            "output_norm": (hidden,),
        }
        shapes = {"positions.weight": (settings["MAX_ITEM_LIST_LENGTH"], hidden), **_module("input_norm", (hidden,))}
        for layer in range(settings["n_layers"]):
            for name, shape in modules.items():
                shapes |= _module(f"layers.{layer}.{name}", shape)
        return shapes

    def __init__(self, settings: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> None:
        super().__init__(settings, weights)
        self._layers = [_Layer(self._weights, f"layers.{at}", self._heads, self._epsilon) for at in range(self._depth)]

    def __call__(self, vectors: np.ndarray, starts: np.ndarray) -> np.ndarray:
        states = self._normalised("input_norm", placed(vectors, starts, self._weights["positions.weight"]))
        for layer in self._layers[:-1]:
            states = layer.of_each(states, starts)
        return self._layers[-1].of_last(states, starts)


class _Layer:
    """Its matrices are views, in the shapes that the products take."""

    def __init__(self, weights: Mapping[str, np.ndarray], name: str, heads: int, epsilon: float) -> None:
        def module(part: str) -> tuple[np.ndarray, np.ndarray]:
            return weights[f"{name}.{part}.weight"], weights[f"{name}.{part}.bias"]

        self._heads, self._attention = heads, module("query_key_value")
        maps, biases = self._attention
        queries, self._to_probes, values = maps.reshape(3, heads, -1, maps.shape[1])
        self._to_queries, self._to_values = queries.transpose(0, 2, 1), values.transpose(0, 2, 1)
        self._query_bias, _, self._value_bias = biases.reshape(3, heads, 1, -1)
        self._scale = np.float32(queries.shape[1] ** -0.5)
        self._mix, self._expand, self._contract = ((w.T, b) for w, b in map(module, ("mix", "expand", "contract")))
        self._attention_norm, self._output_norm = (
            (*module(part), epsilon) for part in ("attention_norm", "output_norm")
        )

    def of_each(self, states: np.ndarray, starts: np.ndarray) -> np.ndarray:
        projected = states @ self._attention[0].T
        projected += self._attention[1]
        by_head = projected.reshape(len(states), 3, self._heads, -1).transpose(1, 2, 0, 3)
        queries, keys, values = np.ascontiguousarray(by_head)
        queries *= self._scale
        context = np.zeros_like(values)
        attend_from_each(queries, keys, values, starts, context)
        return self._after_attention(states, context)

    def of_last(self, states: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """No earlier event needs a key or a value: q · K s = (Kᵀ q) · s, and Σ a V s = V Σ a s.

        The keys' bias adds the same to every logit, and so drops out.
        """
        latest = states[-1:] if len(starts) == 2 else states[starts[1:] - 1]
        queries = (latest @ self._to_queries + self._query_bias) * self._scale
        mixed = attend_from_last(queries @ self._to_probes, states, starts)
        return self._after_attention(latest, mixed @ self._to_values + self._value_bias)

    def _after_attention(self, states: np.ndarray, context: np.ndarray) -> np.ndarray:
        """`context` is [heads, rows, width]."""
        attended = context.transpose(1, 0, 2).reshape(states.shape) @ self._mix[0]
        add_and_norm(attended, self._mix[1], states, *self._attention_norm)
        inner = attended @ self._expand[0]
        gelu(inner, self._expand[1])
        outputs = inner @ self._contract[0]
        add_and_norm(outputs, self._contract[1], attended, *self._output_norm)
        return outputs


class GRUEncoder(Encoder):
    @staticmethod
    def shapes(settings: Mapping[str, Any]) -> Shapes:
        hidden = settings["hidden_size"]
        shapes = _module("input_norm", (hidden,)) | _module("output", (hidden, hidden))
        for layer in range(settings["n_layers"]):
            for source in ("ih", "hh"):
                shapes[f"gru.weight_{source}_l{layer}"] = (3 * hidden, hidden)
                shapes[f"gru.bias_{source}_l{layer}"] = (3 * hidden,)
        return shapes

    def __call__(self, vectors: np.ndarray, starts: np.ndarray) -> np.ndarray:
        states = self._normalised("input_norm", vectors.copy())
        lengths = np.diff(starts)
        # With the longest first, the histories that last to a step are the first few.
        firsts = starts[np.argsort(-lengths)]
        steps = [firsts[: np.count_nonzero(lengths > step)] + step for step in range(lengths.max())]
        for layer in range(self._depth):
            inputs, state = self._gates(f"ih_l{layer}", states), np.zeros_like(states[: len(firsts)])
            for events in steps:
                state = self._step(inputs[events], state[: len(events)], layer)
                states[events] = state
        return self._linear("output", states[starts[1:] - 1])

    def _step(self, inputs: np.ndarray, state: np.ndarray, layer: int) -> np.ndarray:
        carried = self._gates(f"hh_l{layer}", state)
        # The sigmoid, in a form that cannot overflow.
        gates = 0.5 + 0.5 * np.tanh(0.5 * (inputs[:, :2] + carried[:, :2]))
        fresh = np.tanh(inputs[:, 2] + gates[:, 0] * carried[:, 2])
        return fresh + gates[:, 1] * (state - fresh)

    def _gates(self, name: str, inputs: np.ndarray) -> np.ndarray:
        """[rows, 3, hidden], in torch's order: reset, update, new."""
        outputs = inputs @ self._weights[f"gru.weight_{name}"].T + self._weights[f"gru.bias_{name}"]
        return outputs.reshape(len(inputs), 3, -1)


ENCODERS: dict[str, type[Encoder]] = {"Transformer": TransformerEncoder, "GRU": GRUEncoder}


def _module(name: str, shape: tuple[int, ...]) -> Shapes:
    """A linear map's or a layer norm's."""
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}

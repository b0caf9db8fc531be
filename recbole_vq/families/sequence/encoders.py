"""`recbole_vq.nn.encoders` for scoring, in NumPy: from item vectors to the state after each history's last item.

Histories lie end to end in `vectors` [events, hidden], and history h has the rows `starts[h] : starts[h + 1]`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from recbole_vq.kernels.sequence import attend_from_each, attend_from_last, gelu, layer_norm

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

    def __call__(self, vectors: np.ndarray, starts: np.ndarray) -> np.ndarray:
        positions = np.arange(len(vectors)) - starts[:-1].repeat(starts[1:] - starts[:-1])
        states = self._weights["positions.weight"][positions]
        states += vectors
        self._normalised("input_norm", states)
        *earlier, last = (f"layers.{layer}" for layer in range(self._depth))
        for layer in earlier:
            states = self._after_attention(layer, states, self._context_of_each(layer, states, starts))
        latest = states[starts[1:] - 1]
        return self._after_attention(last, latest, self._context_of_last(last, latest, states, starts))

    def _context_of_each(self, layer: str, states: np.ndarray, starts: np.ndarray) -> np.ndarray:
        projected = self._linear(f"{layer}.query_key_value", states).reshape(len(states), 3, self._heads, -1)
        queries, keys, values = np.ascontiguousarray(projected.transpose(1, 2, 0, 3))
        queries *= queries.shape[2] ** -0.5
        context = np.zeros_like(values)
        attend_from_each(queries, keys, values, starts, context)
        return context.transpose(1, 0, 2).reshape(states.shape)

    def _context_of_last(self, layer: str, latest: np.ndarray, states: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """No earlier event needs a key or a value: q · K s = (Kᵀ q) · s, and Σ a V s = V Σ a s.

        The keys' bias adds the same to every logit, and so drops out.
        """
        hidden = latest.shape[1]
        maps = self._weights[f"{layer}.query_key_value.weight"].reshape(3, self._heads, -1, hidden)
        biases = self._weights[f"{layer}.query_key_value.bias"].reshape(3, self._heads, 1, -1)
        queries = latest @ maps[0].transpose(0, 2, 1) + biases[0]
        probes = (queries * queries.shape[2] ** -0.5) @ maps[1]
        mixed = np.zeros(probes.shape, dtype=np.float32)
        attend_from_last(probes, states, starts, mixed)
        context = mixed @ maps[2].transpose(0, 2, 1) + biases[2]
        return context.transpose(1, 0, 2).reshape(latest.shape)

    def _after_attention(self, layer: str, states: np.ndarray, context: np.ndarray) -> np.ndarray:
        states = self._normalised(f"{layer}.attention_norm", states + self._linear(f"{layer}.mix", context))
        inner = self._linear(f"{layer}.expand", states)
        gelu(inner)
        return self._normalised(f"{layer}.output_norm", states + self._linear(f"{layer}.contract", inner))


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

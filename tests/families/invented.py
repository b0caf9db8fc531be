"""ScorerInputs with random weights, beside the torch network that they came from."""

import numpy as np
import torch

from recbole_vq.corpus.events import Events
from recbole_vq.corpus.items import Items
from recbole_vq.families.query import NOBODY, Query
from recbole_vq.families.scorer_inputs import ScorerInputs
from recbole_vq.families.sequence.nn.adaptors import MixtureAdaptor
from recbole_vq.families.sequence.nn.network import SequenceNetwork, code_network
from recbole_vq.families.sequence.nn.packing import Windows, pack
from recbole_vq.store.log import EventLog

WIDTH, USERS = 6, 9
SETTINGS = {
    "sequence_encoder": "Transformer",
    "hidden_size": 16,
    "inner_size": 24,
    "n_layers": 1,
    "n_heads": 2,
    "layer_norm_eps": 1e-12,
    "temperature": 0.1,
    "MAX_ITEM_LIST_LENGTH": 7,
    "hidden_dropout_prob": 0.5,
    "attn_dropout_prob": 0.5,
    "initializer_range": 0.02,
    "table_initializer_range": 0.02,
    "code_length": 24,
}
PLUS = dict.fromkeys(["centroid_projection", "similarity_term", "history_term", "popularity_term"], True)


def query(items, user=NOBODY, weights=None):
    items = np.array(items, dtype=np.int32)
    return Query(Events(np.full(len(items), user), items, weights=weights and np.float32(weights)), user)


def inputs_of(family, settings, arrays, items, random):
    events = Events(random.integers(USERS, size=200), random.integers(items, size=200))
    log = EventLog(events, USERS, items)
    counts = np.bincount(events.items, minlength=items)[: len(next(iter(arrays["items"].values())))]
    arrays["items"]["training_counts"] = counts
    catalogue = Items([f"i{number}" for number in range(items)], [""] * items)
    return ScorerInputs(family, "Invented", settings, arrays, catalogue, random.permutation(items), log)


def bits(items=60, uncoded=0):
    random = np.random.default_rng(0)
    codes = {
        part: {"codes": random.integers(256, size=(rows, 3), dtype=np.uint8)}
        for part, rows in (("items", items), ("users", USERS - 2))
    }
    return inputs_of("bits", SETTINGS, codes, items + uncoded, random)


def sequence(kind="codes", items=60, uncoded=0, **changes):
    """The inputs, the torch network, and what its item module reads for each item."""
    torch.manual_seed(0)
    random, settings = np.random.default_rng(0), SETTINGS | changes
    if kind == "codes":
        shapes = {"transform": (WIDTH, 4), "offset": (4,), "centroids": (2, 32, 2)}
        quantiser = {name: random.standard_normal(shape, dtype=np.float32) for name, shape in shapes.items()}
        network = code_network(settings, quantiser["centroids"])
        item_rows = torch.from_numpy(random.integers(32, size=(items, 2), dtype=np.uint8))
    else:
        mixture = MixtureAdaptor(WIDTH, 16, experts=3, dropout=0.5)
        network = SequenceNetwork(settings, torch.nn.Linear(WIDTH, 16) if kind == "linear" else mixture)
        item_rows = torch.randn(items, WIDTH)
    network.eval().requires_grad_(False)
    for parameter in network.parameters():
        parameter.add_(0.3 * torch.randn_like(parameter))
    arrays = {"weights": {name: value.numpy() for name, value in network.state_dict().items()}}
    if kind == "codes":
        arrays |= {"items": {"codes": item_rows.numpy()}, "quantiser": quantiser}
    else:
        arrays |= {"items": {"vectors": network.items(item_rows).numpy()}}
    family = "codes" if kind == "codes" else "vectors"
    return inputs_of(family, settings, arrays, items + uncoded, random), network, item_rows


def torch_scores(inputs, network, item_rows, histories):
    """[histories, items], as training computes them."""
    latest = [history[-inputs.settings["MAX_ITEM_LIST_LENGTH"] :] for history in histories]
    lengths = np.array([len(history) for history in latest])
    packed = pack(np.concatenate(latest), Windows(lengths.cumsum() - lengths, lengths, np.ones_like(lengths)))
    vectors = network.items(item_rows)
    scores = network.queries(vectors, packed) @ torch.nn.functional.normalize(vectors).T
    scores += network.item_scores(torch.tensor(inputs.arrays["items"]["training_counts"]).float())
    rows, columns, values = network.history_scores(packed)
    return scores.index_put_((rows, columns), values, accumulate=True).numpy()

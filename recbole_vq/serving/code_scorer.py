"""VQRec and VQRecPlus in serving: the network reads a history, and its query becomes a look-up table."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from recbole_vq.errors import ModelFolderError
from recbole_vq.nn.code_embedding import CodeEmbedding
from recbole_vq.nn.network import code_network
from recbole_vq.nn.packing import Packed, Windows, histories_at_once, pack
from recbole_vq.nn.unit import unit
from recbole_vq.search.code_index import CodeIndex, Lookups
from recbole_vq.serving.scorer import Histories, Queries, Scorer
from recbole_vq.store.folder import ModelFolder

_ITEMS_PER_BLOCK = 4096


class CodeScorer(Scorer):
    """q · v / |v| = Σ_k q · E_k[c_k] / (D |v|): a sum of D table entries, times a stored factor."""

    index: CodeIndex

    @torch.no_grad()
    def __init__(self, content: ModelFolder) -> None:
        settings, items = content.info["settings"], content.parts["items.safetensors"]
        weights = {name: torch.tensor(array) for name, array in content.parts["weights.safetensors"].items()}
        if not all(weight.isfinite().all() for weight in weights.values()):
            raise ModelFolderError("The model's weights hold NaN, so its training diverged. Lower --learning_rate.")
        # Building the network draws starting weights, which must not disturb the caller's random numbers.
        with torch.random.fork_rng(devices=[]):
            self._network = code_network(settings, content.parts["quantiser.safetensors"]["centroids"]).eval()
        self._network.load_state_dict(weights)
        assert isinstance(self._network.items, CodeEmbedding)
        self._tables = self._network.items.tables().detach()
        self._window = settings["MAX_ITEM_LIST_LENGTH"]
        self.batch_size = min(self.batch_size, histories_at_once(self._window))

        codes = items["codes"]
        blocks = np.split(codes, range(_ITEMS_PER_BLOCK, len(codes), _ITEMS_PER_BLOCK))
        norms = np.concatenate([self._vectors(block).norm(dim=1).clamp_min(1e-12).numpy() for block in blocks])
        biases = self._network.item_scores(torch.tensor(items["training_counts"]).float()).numpy()
        self.index = CodeIndex(codes, 1 / (codes.shape[1] * norms), biases, items["tie_order"])

    @torch.inference_mode()
    def for_histories(self, histories: Histories, users: np.ndarray) -> Queries:
        queries, packed, items = self._read(histories)
        rows, places, amounts = (part.numpy() for part in self._network.history_scores(packed))
        return Queries(Lookups(self._lookups(queries)), rows, items[places], amounts)

    def for_items(self, items: np.ndarray) -> Queries:
        return Queries(Lookups(self._lookups(unit(self._vectors(self.index.codes(items)))), biased=False))

    def item_vectors(self, items: np.ndarray) -> np.ndarray:
        return np.column_stack([unit(self._vectors(self.index.codes(items))).numpy(), self.index.biases(items)])

    @torch.inference_mode()
    def user_vectors(self, histories: Histories, users: np.ndarray) -> np.ndarray:
        return np.pad(self._read(histories)[0].numpy(), ((0, 0), (0, 1)), constant_values=1)

    def _read(self, histories: Histories) -> tuple[Tensor, Packed, np.ndarray]:
        """The queries [histories, hidden]; the latest events, packed as places in the list of items; that list."""
        latest = [history[-self._window :] for history in histories]
        lengths = np.array([len(history) for history in latest])
        items, places = np.unique(np.concatenate(latest), return_inverse=True)
        packed = pack(places, Windows(lengths.cumsum() - lengths, lengths, np.ones_like(lengths)))
        return self._network.queries(self._vectors(self.index.codes(items)), packed), packed, items

    def _vectors(self, codes: np.ndarray) -> Tensor:
        """[items, hidden]. The network's own item module would compute the tables again for every call."""
        rows = codes + self._tables.shape[1] * np.arange(codes.shape[1])
        return embedding_bag(torch.from_numpy(rows), self._tables.flatten(0, 1), mode="mean")

    def _lookups(self, queries: Tensor) -> np.ndarray:
        if len(queries) == 1:
            # Quicker than torch's product, and unlike NumPy's it wakes no second pool of threads to fight torch's.
            return np.einsum("qh,dch->qdc", queries.numpy(), self._tables.numpy())
        return (queries @ self._tables.flatten(0, 1).T).view(len(queries), *self._tables.shape[:2]).numpy()

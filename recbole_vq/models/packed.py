"""What VQRec, VQRecPlus, UniSRec and ZESRec share. They differ in how an item becomes a vector."""

from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import SequentialRecommender
from recbole.utils import InputType
from torch import Tensor

from recbole_vq.checks import refuse
from recbole_vq.data.packed_loader import PACKED_FIELDS
from recbole_vq.nn.losses import Catalogue, catalogue_loss, sampled_loss
from recbole_vq.nn.network import SequenceNetwork
from recbole_vq.nn.packing import Packed, pack_rows
from recbole_vq.nn.unit import unit


class PackedRecommender(SequentialRecommender):
    """A subclass supplies `build_network`. Every method takes packed batches and RecBole's row per prefix alike."""

    input_type = InputType.POINTWISE
    packed_training = True

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        if config["hidden_size"] % config["n_heads"]:
            raise refuse("hidden_size", config["hidden_size"], f"a multiple of n_heads, {config['n_heads']}")
        if config["n_layers"] < 1:
            raise refuse("n_layers", config["n_layers"], "at least 1")
        self.settings = config.final_config_dict
        self.network, inputs = self.build_network(dataset)
        counts = dataset.split.item_counts()
        self.interactions = float(counts.sum())
        self.sampled = np.count_nonzero(counts) > config["sampled_softmax_above"]
        self.item_inputs: Tensor
        self.item_counts: Tensor
        padded = np.concatenate([np.zeros_like(inputs[:1]), inputs])
        self.register_buffer("item_inputs", torch.from_numpy(padded), persistent=False)
        self.register_buffer("item_counts", torch.from_numpy(counts).float(), persistent=False)
        self._vectors: tuple[Any, Tensor, Tensor] | None = None
        self.to(self.device)

    def build_network(self, dataset: Any) -> tuple[SequenceNetwork, np.ndarray]:
        """Return the network, and what its item module reads for each item: [items, ...], without the padding."""
        raise NotImplementedError

    @property
    def family(self) -> str:
        return "vectors"

    @torch.no_grad()
    def stored_arrays(self) -> dict[str, dict[str, np.ndarray]]:
        """What the model folder keeps for the family, without RecBole's padding."""
        vectors, _ = self.eval()._item_vectors()
        weights = {name: value.cpu().numpy() for name, value in self.network.state_dict().items()}
        return {"items": {"vectors": vectors[1:].cpu().numpy()}, "weights": weights}

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        arguments = self.loss_arguments(interaction)
        if self.sampled:
            return sampled_loss(*arguments, samples=self.settings["softmax_samples"], total=self.interactions)
        return catalogue_loss(*arguments)

    def loss_arguments(self, interaction: Interaction) -> tuple[SequenceNetwork, Catalogue, Packed, Tensor]:
        catalogue = Catalogue(self.item_inputs, self.item_counts)
        return self.network, catalogue, self._packed(interaction), interaction[self.POS_ITEM_ID]

    def predict(self, interaction: Interaction) -> Tensor:
        """[batch]: the score of each row's item."""
        packed, items = self._packed(interaction), interaction[self.ITEM_ID]
        vectors, units = self._item_vectors()
        scores = (self.network.queries(vectors, packed) * units[items]).sum(1)
        rows, columns, values = self.network.history_scores(packed)
        scores = scores.index_add(0, rows, values * (columns == items[rows]))
        return scores + self.network.item_scores(self.item_counts[items])

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        """[batch, items]: the score of every item."""
        packed = self._packed(interaction)
        vectors, units = self._item_vectors()
        scores = torch.addmm(self.network.item_scores(self.item_counts), self.network.queries(vectors, packed), units.T)
        rows, columns, values = self.network.history_scores(packed)
        return scores.index_put_((rows, columns), values, accumulate=True)

    def train(self, mode: bool = True) -> "PackedRecommender":
        self._vectors = None
        return super().train(mode)

    def _item_vectors(self) -> tuple[Tensor, Tensor]:
        """All items' vectors and unit vectors, kept from batch to batch of an evaluation."""
        # torch counts the in-place changes of each tensor, loading included.
        version = [(id(part), part._version) for part in (self.item_inputs, *self.network.items.parameters())]
        reusable = not self.training and not torch.is_grad_enabled()
        if reusable and self._vectors is not None and self._vectors[0] == version:
            return self._vectors[1:]
        vectors = torch.cat([self.network.items(block) for block in self.item_inputs.split(16_384)])
        units = unit(vectors)
        self._vectors = (version, vectors, units) if reusable else None
        return vectors, units

    def _packed(self, interaction: Interaction) -> Packed:
        if PACKED_FIELDS[0] in interaction:
            return Packed(*(interaction[field] for field in PACKED_FIELDS))
        return pack_rows(interaction[self.ITEM_SEQ], interaction[self.ITEM_SEQ_LEN])

"""The base of the sequential models that train on packed batches: ours, and a user's own."""

from typing import Any, ClassVar

import numpy as np
import torch
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import SequentialRecommender
from recbole.utils import InputType
from torch import Tensor, nn

from recbole_vq.families.sequence.nn.adaptors import MixtureAdaptor
from recbole_vq.families.sequence.nn.encoders import SERVED_ENCODERS, block_causal_mask
from recbole_vq.families.sequence.nn.losses import Catalogue, catalogue_loss, sampled_loss
from recbole_vq.families.sequence.nn.network import SequenceNetwork
from recbole_vq.families.sequence.nn.packing import Packed, pack_rows
from recbole_vq.families.sequence.nn.softmax import Corrections
from recbole_vq.families.sequence.nn.unit import unit
from recbole_vq.families.sequence.settings import (
    NetworkSettings,
    PackedTrainingSettings,
    TextSettings,
    VectorFileSettings,
)
from recbole_vq.plugin.config import require_our_config
from recbole_vq.plugin.data.packed_loader import PACKED_FIELDS
from recbole_vq.plugin.data.ranking_loader import HISTORY_TIMES
from recbole_vq.plugin.models.stored import rows_with_codes
from recbole_vq.settings.declaring import Settings
from recbole_vq.store.content import Arrays


class PackedRecommender(SequentialRecommender):
    """A next-item model that learns from every position of a history in one pass.

    As it stands it is a causal Transformer on item ids, and a score is a cosine over `temperature`. A subclass
    replaces a part by overriding `build_items`, `build_encoder` or `calculate_loss`. Every method takes packed
    batches and RecBole's row per prefix alike. It is built from a `config` and the training loader's `dataset`.
    """

    input_type = InputType.POINTWISE
    declared_settings: ClassVar[tuple[type[Settings], ...]] = (
        NetworkSettings,
        PackedTrainingSettings,
        TextSettings,
        VectorFileSettings,
    )
    trainer_class: ClassVar[str | type] = "recbole_vq.plugin.training.packed:PackedTrainer"
    packed_training = True
    """False trains on RecBole's batches, which have a row per prefix."""
    reads_text = False
    """Whether `build_items` needs the items' text, so that its absence can be reported before any training."""

    def __init__(self, config: Any, dataset: Any) -> None:
        require_our_config(self, config)
        super().__init__(config, dataset)
        self.settings = config.final_config_dict
        self.network, inputs = self.build_network(dataset)
        if (encoder := self.build_encoder()) is not None:
            self.network.encoder = _OwnEncoder(encoder)
        counts = dataset.split.item_counts()
        self.interactions = float(counts.sum())
        most = config["sampled_softmax_above"]
        self.sampled = most is not None and np.count_nonzero(counts) > most
        self.item_inputs: Tensor
        self.item_counts: Tensor
        padded = np.concatenate([np.zeros_like(inputs[:1]), inputs])
        self.register_buffer("item_inputs", torch.from_numpy(padded), persistent=False)
        self.register_buffer("item_counts", torch.from_numpy(counts).float(), persistent=False)
        self._vectors: tuple[Any, Tensor, Tensor] | None = None
        self.to(self.device)

    def build_items(self, dataset: Any) -> tuple[nn.Module, np.ndarray]:
        """Return a module that makes item vectors [n, hidden_size], and what it reads of each item of `dataset`.

        The second is an array [items, ...] without RecBole's padding, such as `dataset.item_vectors()`.
        """
        return nn.Embedding(self.n_items, self.settings["hidden_size"]), np.arange(1, self.n_items)

    def build_encoder(self) -> nn.Module | None:
        """Return a sequence encoder, or None for the one that `sequence_encoder` names.

        It is called with item vectors [rows, width, hidden_size], each slot's position in its own sequence
        [rows, width], and `visible` [rows, width, width], which is True where a slot may read another. It returns
        a state for each slot, [rows, width, hidden_size].
        """
        return None

    def build_network(self, dataset: Any) -> tuple[SequenceNetwork, np.ndarray]:
        items, inputs = self.build_items(dataset)
        return SequenceNetwork(self.settings, items), inputs

    def queries(self, interaction: Interaction) -> Tensor:
        """[targets, hidden_size]: a vector per history in `interaction`. Times `item_vectors`, it gives scores."""
        return self.network.queries(self._item_vectors()[0], self._packed(interaction))

    def item_vectors(self) -> Tensor:
        """[items, hidden_size], of length 1. Row 0 is RecBole's padding."""
        return self._item_vectors()[1]

    @property
    def family(self) -> str | None:
        """None where a model folder could not rebuild the network."""
        standard = type(self.network) is SequenceNetwork and type(self.network.encoder) in SERVED_ENCODERS
        return "vectors" if standard else None

    @torch.no_grad()
    def stored_arrays(self) -> Arrays:
        """What the model folder keeps for the family, without RecBole's padding."""
        vectors, _ = self.eval()._item_vectors()
        # Only these two can give a new item its vector from the folder alone.
        with_items = type(self.network.items) in (nn.Linear, MixtureAdaptor)
        weights = {
            name: value.cpu().numpy()
            for name, value in self.network.state_dict().items()
            if with_items or not name.startswith("items.")
        }
        return {"items": {"vectors": vectors[1:].cpu().numpy()}, "weights": weights}

    @torch.no_grad()
    def load_stored(self, arrays: Arrays, item_rows: np.ndarray, user_rows: np.ndarray) -> None:
        """Go on from a model folder's `arrays`. `item_rows[i]` is the stored row of item i + 1, or -1 for none."""
        weights = {name: torch.tensor(array) for name, array in arrays["weights"].items()}
        if isinstance(self.network.items, nn.Embedding):
            table, stored = self.network.items.weight.clone(), arrays["items"]["vectors"]
            known = rows_with_codes(arrays["items"], len(stored), item_rows)
            table[known + 1] = torch.tensor(stored[item_rows[known]]).to(table)
            weights["items.weight"] = table
        self.network.load_state_dict(weights)

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        """The cross-entropy of the targets in the batch `interaction`, over the catalogue or a sample of it."""
        arguments = self.loss_arguments(interaction)
        if self.sampled:
            return sampled_loss(*arguments, samples=self.settings["softmax_samples"], total=self.interactions)
        return catalogue_loss(*arguments)

    def loss_arguments(self, interaction: Interaction) -> tuple[SequenceNetwork, Catalogue, Packed, Tensor]:
        catalogue = Catalogue(self.item_inputs, self.item_counts)
        return self.network, catalogue, self._packed(interaction), interaction[self.POS_ITEM_ID]

    def predict(self, interaction: Interaction) -> Tensor:
        """[batch]: the score of each row's item in `interaction`."""
        packed, items = self._packed(interaction), interaction[self.ITEM_ID]
        vectors, units = self._item_vectors()
        scores = (self.network.queries(vectors, packed) * units[items]).sum(1)
        rows, columns, values = self.network.history_scores(packed)
        scores = scores.index_add(0, rows, values * (columns == items[rows]))
        return scores + self.network.item_scores(self.item_counts[items])

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        """[batch, items]: the score of every item, for each history in `interaction`."""
        (queries, history), (units, biases) = self.query_terms(interaction), self.item_terms()
        return history.add_to(torch.addmm(biases, queries, units.T))

    def query_terms(self, interaction: Interaction) -> tuple[Tensor, Corrections]:
        """Queries [batch, hidden_size], and what is added to the scores of each history's own items."""
        packed = self._packed(interaction)
        return self.network.queries(self._item_vectors()[0], packed), self.network.history_scores(packed)

    def item_terms(self) -> tuple[Tensor, Tensor]:
        """Unit vectors [items, hidden_size] and biases [items]. With `query_terms`, they are all of a score."""
        return self._item_vectors()[1], self.network.item_scores(self.item_counts)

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
        times = None
        if HISTORY_TIMES in interaction:
            times = interaction[HISTORY_TIMES]
        return pack_rows(interaction[self.ITEM_SEQ], interaction[self.ITEM_SEQ_LEN], times)


class _OwnEncoder(nn.Module):
    """Gives a subclass's encoder plain tensors, and keeps the states that have a target."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, vectors: Tensor, packed: Packed) -> Tensor:
        visible = block_causal_mask(packed.positions)[:, 0] == 0
        states = self.module(vectors, packed.positions, visible)
        return states.flatten(0, 1).index_select(0, packed.readout)

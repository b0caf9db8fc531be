"""RecGURU: C. Li et al., "RecGURU: Adversarial Learning of Generalized User Representations for Cross-Domain
Recommendation", WSDM 2022."""

from typing import Annotated, Any, Literal, Self

import torch
from pydantic import model_validator
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import SequentialRecommender
from recbole.utils import InputType
from torch import Tensor
from torch.nn.functional import cross_entropy

from recbole_vq.errors import SettingsError
from recbole_vq.families.sequence.nn.autoencoder import HistoryAutoencoder, mean_negative_loss
from recbole_vq.families.sequence.nn.packing import Packed, pack_rows
from recbole_vq.plugin.config import Config, require_our_config
from recbole_vq.plugin.data.packed_loader import PACKED_FIELDS
from recbole_vq.plugin.data.preparation import create_dataset
from recbole_vq.plugin.data.split import Stage
from recbole_vq.settings.declaring import (
    Count,
    DropoutRate,
    NonNegative,
    PositiveShare,
    Settings,
    Several,
    Share,
    Text,
    Trait,
    Whole,
    Width,
)


class RecGURUSettings(Settings):
    hidden_size: Width
    inner_size: Width
    n_layers: Several
    n_heads: Count
    layer_norm_eps: NonNegative
    hidden_dropout_prob: DropoutRate
    attn_dropout_prob: DropoutRate
    initializer_range: NonNegative
    reconstruction_epochs: Whole
    reconstruction_negatives: Several
    next_item_loss: Literal["softmax", "binary", "pairwise"]
    next_item_negatives: Several
    weight_averaging: Share
    source_dataset: Annotated[Text | None, Trait.DEFINING]
    adversarial_epochs: Whole
    adversarial_learning_rate: PositiveShare
    critic_steps: Several
    shared_user_weight: NonNegative

    @model_validator(mode="after")
    def _heads_divide(self) -> Self:
        if self.hidden_size % self.n_heads:
            raise ValueError(f"hidden_size must be a multiple of n_heads, {self.n_heads}, not {self.hidden_size}.")
        return self


class RecGURU(SequentialRecommender):
    """Recommends from the history and from a user vector, which an auto-encoder of histories has learned.

    With `source_dataset`, the auto-encoder serves both data sets, and a critic makes their user vectors alike.
    `source` is then that data set's training part.
    """

    input_type = InputType.POINTWISE
    packed_training = True
    family = None
    declared_settings = (RecGURUSettings,)
    trainer_class = "recbole_vq.plugin.training.recguru:RecGURUTrainer"

    def __init__(self, config: Any, dataset: Any) -> None:
        require_our_config(self, config)
        super().__init__(config, dataset)
        self.options = RecGURUSettings.of(config.final_config_dict)
        self.source = _load_source(config) if self.options.source_dataset else None
        catalogues = [self.n_items] if self.source is None else [self.n_items, self.source.item_num]
        self.network = HistoryAutoencoder(config.final_config_dict, catalogues)

    def packed(self, interaction: Interaction) -> Packed:
        if PACKED_FIELDS[0] in interaction:
            return Packed(*(interaction[field] for field in PACKED_FIELDS))
        return pack_rows(interaction[self.ITEM_SEQ], interaction[self.ITEM_SEQ_LEN])

    def reconstruct(self, interaction: Interaction, domain: int = 0) -> tuple[Tensor, Tensor]:
        """The user vectors [sequences, hidden], and the loss of rebuilding the histories from them."""
        packed, negatives = self.packed(interaction), self.options.reconstruction_negatives
        users = self.network.users(packed, domain)
        return users, self.network.reconstruction_loss(packed, users, domain, negatives=negatives)

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        """The last phase: the next item at every position, while reconstruction goes on."""
        users, reconstruction = self.reconstruct(interaction)
        queries = self.network.queries(self.packed(interaction), users)
        return reconstruction + self.next_item_loss(queries, interaction[self.POS_ITEM_ID])

    def next_item_loss(self, queries: Tensor, targets: Tensor) -> Tensor:
        domain, kind = self.network.domains[0], self.options.next_item_loss
        if kind == "softmax":
            return cross_entropy(queries @ domain.catalogue()[1:].T, targets - 1)
        negatives = domain.random_items(len(targets), self.options.next_item_negatives)
        scores = (domain.embeddings(torch.cat([targets[:, None], negatives], 1)) * queries[:, None]).sum(2)
        return mean_negative_loss(scores[:, 0], scores[:, 1:], binary=kind == "binary")

    def predict(self, interaction: Interaction) -> Tensor:
        """[batch]: the score of each row's item."""
        return (self._queries(interaction) * self.network.items(interaction[self.ITEM_ID])).sum(1)

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        """[batch, items]: the score of every item."""
        return self._queries(interaction) @ self.network.domains[0].catalogue().T

    def _queries(self, interaction: Interaction) -> Tensor:
        packed = self.packed(interaction)
        return self.network.queries(packed, self.network.users(packed))


def _load_source(config: Config) -> Any:
    """The source data set is found, filtered and split as the target is."""
    name = config["source_dataset"]
    if name == config["dataset"]:
        raise SettingsError(f"source_dataset is {name}, the data set itself. Name another, or leave the setting out.")
    given = {key: value for key, value in config.given.items() if key not in ("model", "dataset", "source_dataset")}
    return create_dataset(Config(config.model_class, name, config_dict=given)).part(Stage.TRAIN)

"""The settings of the models that read a history with a network. Importing this loads no torch."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from recbole_vq.settings.declaring import (
    Count,
    DropoutRate,
    NonNegative,
    Positive,
    Role,
    Settings,
    Several,
    Share,
    Text,
    Trait,
    Whole,
    Width,
)

_Switch = Annotated[bool, Trait.INHERITED]


class WindowSettings(Settings):
    """Every sequential model has these, RecBole's too."""

    MAX_ITEM_LIST_LENGTH: Annotated[int, Field(ge=1, le=1000), Trait.INHERITED, Trait.DEFINING]


class NetworkSettings(Settings):
    sequence_encoder: Annotated[Literal["Transformer", "GRU", "HSTU"], Trait.INHERITED]
    hidden_size: Annotated[Width, Trait.INHERITED, Trait.DEFINING]
    inner_size: Annotated[Width, Trait.INHERITED]
    n_layers: Annotated[Several, Trait.INHERITED]
    n_heads: Annotated[Count, Trait.INHERITED]
    layer_norm_eps: Annotated[NonNegative, Trait.INHERITED]
    temperature: Annotated[Positive, Trait.CARRIED]

    @model_validator(mode="after")
    def _heads_divide(self) -> Self:
        if self.hidden_size % self.n_heads:
            raise ValueError(f"hidden_size must be a multiple of n_heads, {self.n_heads}, not {self.hidden_size}.")
        return self


class PackedTrainingSettings(Settings):
    hidden_dropout_prob: DropoutRate
    attn_dropout_prob: DropoutRate
    initializer_range: NonNegative
    position_scale: Share
    dense_rate_limit: Positive | None
    window_stride: Count | None
    weight_averaging: Share
    sampled_softmax_above: int | None
    softmax_samples: Annotated[int, Field(ge=1, le=100_000_000)]


class TextSettings(Settings):
    text_encoder: Annotated[Text | None, Trait.PATH, Trait.INHERITED, Trait.DEFINING]
    text_pooling: Annotated[Literal["auto", "cls", "mean"], Trait.INHERITED]
    text_max_tokens: Annotated[Count, Trait.INHERITED]


class VectorFileSettings(Settings):
    """Vectors describe a data set's items, so they change with it."""

    role = Role.DATA
    item_vectors: Annotated[str | None, Trait.PATH, Trait.INPUT]


class CodeSettings(Settings):
    codes_from: Literal["text", "behaviour", "both"] | None
    behaviour_width: Width
    quantiser: Annotated[Literal["QuickOPQ", "OPQ", "PQ", "ResidualKMeans"], Trait.CARRIED]
    code_positions: Annotated[Width, Trait.INHERITED]
    whitening: Annotated[Share, Trait.INHERITED]
    item_index: Annotated[str | None, Trait.PATH, Trait.INPUT]
    item_codes: Annotated[str | None, Trait.PATH, Trait.INPUT]
    random_codes: bool
    table_start: Literal["random", "centroids"]
    table_initializer_range: NonNegative
    table_rate_factor: Positive
    table_pull: Share


class PretrainingSettings(Settings):
    pretrain_loss: Literal["contrastive", "softmax"]
    synthetic_share: Share


class PretrainedSettings(Settings):
    pretrained: Annotated[str | None, Trait.PATH, Trait.INPUT, Trait.DEFINING]


class FineTuningSettings(Settings):
    reuse_quantiser: bool
    keep_rotation: bool
    fresh_tables: bool
    align_codes: bool
    alignment_start: Literal["matched", "random"]
    alignment_epochs: Whole | None
    alignment_learning_rate: Positive
    sinkhorn_temperature: Positive
    sinkhorn_rounds: Several
    gumbel_noise: NonNegative
    freeze_encoder: bool
    scale_table_rate: bool
    also_from_scratch: bool


class AdaptorSettings(Settings):
    n_exps: Several
    adaptor_dropout_prob: DropoutRate


class PlusSettings(Settings):
    """The parts of VQRecPlus. Where a model lacks these keys, the parts are off."""

    item_embedding: Annotated[Literal["codes", "ids"], Trait.INHERITED]
    word_positions: Annotated[int, Field(ge=0, le=256), Trait.INHERITED]
    centroid_projection: _Switch
    code_dropout_prob: DropoutRate
    similarity_term: _Switch
    history_term: _Switch
    popularity_term: _Switch

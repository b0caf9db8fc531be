"""VQ-Rec (Hou, He, McAuley and Zhao, WWW 2023): text to vector to code to item, under a causal Transformer."""

from typing import Any, ClassVar, cast

import numpy as np
import torch
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_vq.codes.quantiser import CENTROIDS, Quantiser
from recbole_vq.families.sequence import settings as groups
from recbole_vq.families.sequence.nn.alignment import Alignment, blended_rows, matching_logits
from recbole_vq.families.sequence.nn.code_embedding import CodeEmbedding
from recbole_vq.families.sequence.nn.losses import contrastive_loss
from recbole_vq.families.sequence.nn.network import SequenceNetwork, code_network
from recbole_vq.plugin.models.packed import PackedRecommender
from recbole_vq.settings.declaring import Settings
from recbole_vq.store.content import Arrays


class VQRec(PackedRecommender):
    """An item is the mean of its code's table rows, and a score is cos(s, v) / τ."""

    declared_settings: ClassVar[tuple[type[Settings], ...]] = (
        groups.CodeSettings,
        groups.PretrainingSettings,
        groups.PretrainedSettings,
        groups.FineTuningSettings,
    )
    reads_text = True
    has_behaviour_defaults = True
    quantiser: Quantiser | None = None
    lexicon: np.ndarray | None = None
    pretraining = False

    def build_network(self, dataset: Any) -> tuple[SequenceNetwork, np.ndarray]:
        self.pretraining = hasattr(dataset, "domains")
        self.quantiser, codes, self.lexicon = dataset.item_codes()
        network = code_network(self.settings, self.quantiser.centroids)
        items = cast(CodeEmbedding, network.items)
        if self.quantiser.is_residual:
            items.share_projection()
        if self.settings["table_start"] == "centroids":
            items.start_from(self.quantiser, self.settings["table_initializer_range"])
        if self.lexicon is not None:
            items.add_words(codes)
        if dataset.pretrained:
            self._transfer(network, dataset.pretrained.arrays, self.quantiser)
        return network, codes

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        if self.pretraining and self.settings["pretrain_loss"] == "contrastive":
            return contrastive_loss(*self.loss_arguments(interaction), replaced_share=self.settings["synthetic_share"])
        return super().calculate_loss(interaction)

    @property
    def family(self) -> str | None:
        family = super().family
        return "codes" if family and type(self.network.items) is CodeEmbedding else family

    def stored_arrays(self) -> Arrays:
        if self.quantiser is None or self.family != "codes":
            return super().stored_arrays()
        items = {"codes": self.item_inputs[1:].cpu().numpy()}
        quantiser = self.quantiser.tensors()
        if self.lexicon is not None:
            quantiser["lexicon"] = self.lexicon
        return {"items": items, "weights": self.served_weights(), "quantiser": quantiser}

    def served_weights(self) -> dict[str, np.ndarray]:
        """The network's weights, with any permutation folded into the tables."""
        weights = {name: value for name, value in self.network.state_dict().items() if ".alignment." not in name}
        weights["items.table"] = self.eval().network.items.aligned_table()
        return {name: value.detach().cpu().numpy() for name, value in weights.items()}

    def _transfer(self, network: SequenceNetwork, source: Arrays, quantiser: Quantiser) -> None:
        """Take the pre-trained weights and, for a new quantiser, give its centroids their rows, or set up stage 1."""
        settings = self.settings
        weights = {name: torch.tensor(array) for name, array in source["weights"].items()}
        fresh = settings["fresh_tables"] and not settings["reuse_quantiser"]
        if fresh:
            del weights["items.table"]
        if self.lexicon is None or not settings["reuse_quantiser"]:
            # The rows belong to the source's lexicon.
            weights.pop("items.words", None)
        network.load_state_dict(network.state_dict() | weights)
        if fresh or settings["reuse_quantiser"] or not settings["align_codes"]:
            return
        # Centroids can be matched only if both quantisers cut the same sub-spaces.
        if settings["alignment_start"] == "matched" and settings["keep_rotation"]:
            logits = matching_logits(quantiser.centroids, source["quantiser"]["centroids"])
            if settings["alignment_epochs"] is None:
                network.items.load_state_dict({"table": blended_rows(weights["items.table"], logits)}, strict=False)
                return
        else:
            logits = 0.01 * torch.randn(len(quantiser.centroids), CENTROIDS, CENTROIDS)
        network.items.alignment = Alignment(
            logits,
            temperature=settings["sinkhorn_temperature"],
            rounds=settings["sinkhorn_rounds"],
            noise=settings["gumbel_noise"],
        )

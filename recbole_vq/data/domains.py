"""Several data sets as one, for pre-training: their users and items side by side, each domain's kept distinct."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from recbole_vq.data.item_text import item_texts
from recbole_vq.data.split import Split, fingerprint
from recbole_vq.data.text_dataset import TextDataset
from recbole_vq.errors import DataError


class DomainsDataset(TextDataset):
    """Domain d's item i has the id `item_offsets[d] + i`, and is spelt `name/id`. There is no table of features."""

    def __init__(self, config: Any, domains: Sequence[TextDataset]) -> None:
        self.config, self.domains = config, domains
        self.dataset_name = "+".join(domain.dataset_name for domain in domains)
        self._get_preset()
        self.uid_field, self.iid_field = domains[0].uid_field, domains[0].iid_field
        for field in (self.uid_field, self.iid_field):
            tokens = [f"{domain.dataset_name}/{token}" for domain in domains for token in domain.tokens(field)]
            self.field2id_token[field] = np.array(["[PAD]", *tokens], dtype=object)
            self.field2type[field] = domains[0].field2type[field]
        splits = [domain.split for domain in domains]
        user_offsets, self.item_offsets = (
            np.cumsum([0, *(split.shape[side] - 1 for split in splits)]) for side in (0, 1)
        )
        self.split = Split(
            np.concatenate([split.users + offset for split, offset in zip(splits, user_offsets, strict=False)]),
            np.concatenate([split.items + offset for split, offset in zip(splits, self.item_offsets, strict=False)]),
            np.concatenate([split.stages for split in splits]),
            np.concatenate([split.rows for split in splits]),
            (self.user_num, self.item_num),
        )

    def item_vectors(self) -> np.ndarray:
        vectors = [domain.item_vectors() for domain in self.domains]
        if len({part.shape[1] for part in vectors}) > 1:
            raise DataError(f"The item vectors of {self.dataset_name} differ in width. Make them with one encoder.")
        return np.concatenate(vectors)

    def known_texts(self) -> list[str]:
        return [text for domain in self.domains for text in item_texts(domain, required=False)]

    def describe(self) -> dict[str, Any]:
        described: list[dict[str, Any]] = [domain.describe() for domain in self.domains]
        totals = {key: sum(domain[key] for domain in described) for key in ("users", "items", "interactions")}
        digest = fingerprint(np.array([domain["fingerprint"] for domain in described]))
        return {"name": self.dataset_name, **totals, "fingerprint": digest, "domains": described}

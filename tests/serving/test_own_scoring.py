"""A folder ranks as its model did, or is not written."""

import pytest
import torch
from planted import SMALL, build

import recbole_vq
from recbole_vq.jobs.pipeline.model_export import folder_content


class OwnLoss(recbole_vq.VQRecPlus):
    def calculate_loss(self, interaction):
        return 2 * super().calculate_loss(interaction)


class OwnForOneItem(recbole_vq.DLPRPlus):
    def predict(self, interaction):
        return super().predict(interaction) + (interaction[self.ITEM_ID] == 1)


class OwnHook(recbole_vq.VQRecPlus):
    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        self.network.encoder.register_forward_hook(lambda module, inputs, states: states.flip(-1))


class OwnEncoder(recbole_vq.VQRec):
    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        self.network.encoder = torch.nn.Identity()


@pytest.mark.parametrize(
    ("model", "difference"),
    [(OwnLoss, None), (OwnForOneItem, "its own predict"), (OwnHook, "scores differ"), (OwnEncoder, "its network")],
)
def test_a_subclass_gets_a_folder_only_if_it_scores_as_its_parent(model, difference, ring, caplog):
    settings = ring | SMALL | {"quantiser": "PQ"} if model.type.name == "SEQUENTIAL" else ring | {"item_vectors": None}
    config, (train, _, _), trainer = build(model, **settings)
    content = folder_content(config, trainer.model, train.dataset)
    if difference:
        assert content is None and difference in caplog.text
    else:
        assert content.info["model"] == "VQRecPlus"

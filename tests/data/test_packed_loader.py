import numpy as np
from planted import build


def test_order_noise_shuffles_every_second_batch_within_each_users_training_items(ring):
    settings = {**ring, "code_positions": 8, "train_batch_size": 10**6, "shuffle": False}
    [plain] = build("VQRecPlus", **settings, order_noise=0)[1][0]
    _, (train, _, _), _ = build("VQRecPlus", **settings)
    epochs = [batch for _ in range(12) for batch in train]
    assert {bool(batch["shuffled"]) for batch in epochs} == {False, True}

    def histories(batch):
        inputs = batch["packed_items"].flatten()[batch["packed_readout"]].numpy()
        firsts = np.flatnonzero(batch["packed_positions"].flatten()[batch["packed_readout"]] == 0)
        return [
            [inputs[a], *rest] for a, rest in zip(firsts, np.split(batch["item_id"].numpy(), firsts[1:]), strict=True)
        ]

    for batch in epochs:
        assert (histories(batch) != histories(plain)) == bool(batch["shuffled"])
        assert [*map(sorted, histories(batch))] == [*map(sorted, histories(plain))]
    halves = build("VQRecPlus", **settings | {"train_batch_size": len(plain["item_id"]) // 4})[1][0]
    assert [bool(batch["shuffled"]) for batch in halves] in ([True, False] * 2, [False, True] * 2)

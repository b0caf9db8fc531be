from pathlib import Path

import pytest
import torch
from planted import SHOP_COLUMNS, SMALL, shop_orders, write_files
from torch.nn.functional import layer_norm, silu

import recbole_vq
from recbole_vq.families.sequence.nn.encoders import HSTUEncoder
from recbole_vq.families.sequence.nn.packing import pack_rows

WINDOW, HIDDEN = 7, 8


def naive(encoder, vectors, times):
    """The state after one history, a slot, a head and an earlier slot at a time."""
    states = encoder.input_norm(vectors + encoder.positions.weight[: len(vectors)])
    for layer in encoder.layers:
        gate, value, query, key = silu(layer_norm(states, [HIDDEN]) @ layer.gate_value_query_key.weight.T).chunk(4, 1)
        following = []
        for i in range(len(states)):
            heads = []
            for head in (slice(0, 4), slice(4, 8)):
                total = 0
                for j in range(i + 1):
                    bucket = max(0, int(times[i] - times[j]).bit_length() - 1)
                    bias = layer.distance_bias.weight[i - j] + layer.gap_bias.weight[bucket]
                    total = total + silu(query[i, head] @ key[j, head] + bias) / WINDOW * value[j, head]
                heads.append(total)
            following.append(states[i] + layer.mix(layer_norm(torch.cat(heads), [HIDDEN]) * gate[i]))
        states = torch.stack(following)
    return states[-1]


def test_packed_states_and_gradients_are_those_of_the_formula():
    torch.manual_seed(0)
    settings = {"hidden_size": HIDDEN, "n_layers": 2, "n_heads": 2, "layer_norm_eps": 1e-5}
    settings |= {"hidden_dropout_prob": 0.0, "attn_dropout_prob": 0.0, "MAX_ITEM_LIST_LENGTH": WINDOW}
    encoder = HSTUEncoder(settings).double()
    table = torch.randn(20, HIDDEN).double()
    lengths = torch.tensor([7, 1, 3, 2, 4, 1])
    histories = torch.randint(1, 20, (6, WINDOW))
    times = 1.7e9 + (torch.randint(4, (6, WINDOW)) * 9 ** torch.randint(6, (6, WINDOW))).cumsum(1).double()
    packed = pack_rows(histories, lengths, times)
    assert len(packed.items) == 3
    expected = torch.stack([naive(encoder, table[histories[row, :n]], times[row]) for row, n in enumerate(lengths)])
    probe = torch.randn_like(expected)
    outputs = encoder(table[packed.items], packed), expected
    torch.testing.assert_close(
        *[(out, *torch.autograd.grad((out * probe).sum(), [*encoder.parameters()])) for out in outputs]
    )


def test_it_learns_from_gaps_too_short_for_a_float32_and_gets_no_folder(tmp_path):
    """Everyone has a, b and then c. Whether x or y follows depends only on how long they took."""
    rows = []
    for user in range(200):
        gap, last = (1, "x") if user % 2 else (20, "y")
        rows += [(user, item, 1_700_000_000 + gap * step) for step, item in enumerate(["a", "b", "c", last] * 2)]
    files = write_files(tmp_path, "gaps", inter=["user_id:token\titem_id:token\ttimestamp:float", *rows])
    options = SMALL | {
        "item_embedding": "ids",
        "sequence_encoder": "HSTU",
        "MAX_ITEM_LIST_LENGTH": 3,
        "window_stride": 1,
    }
    options |= {"hidden_dropout_prob": 0.0, "attn_dropout_prob": 0.0, "learning_rate": 0.003, "dense_rate_limit": None}
    options |= {"topk": [1], "valid_metric": "Recall@1", "exclude_seen": False, "eval_step": 12, "epochs": 12}
    run = recbole_vq.train("VQRecPlus", **files, **options, yardsticks=False, output="run")
    assert run.test["recall@1"] == 1
    assert not Path("run/model").exists()


def test_fit_refuses_it_before_any_work():
    with pytest.raises(recbole_vq.SettingsError, match="HSTU gets no model folder"):
        recbole_vq.fit(shop_orders(), **SHOP_COLUMNS, sequence_encoder="HSTU", output="run")

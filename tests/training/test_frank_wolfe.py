import numpy as np
import pytest
import torch
from planted import build

from recbole_vq.plugin.training.frank_wolfe import frank_wolfe_step, line_search


@pytest.mark.parametrize("list_loss", ["smooth_ap", "pairwise"])
@pytest.mark.parametrize("longest", [0.25, 1.0])
def test_no_step_raises_the_objective_on_fixed_lists(ring, list_loss, longest):
    settings = {"solver": "frank_wolfe", "list_loss": list_loss, "list_negatives": 20, "code_length": 16}
    model = build("DLPR", **ring, **settings, temperature=0.5)[2].model
    lists = model.draw_lists(np.arange(model.n_users))
    tables = model.user_codes, model.item_codes

    @torch.no_grad()
    def loss():
        return model.list_loss(model.list_scores(*tables, lists), lists).item()

    def objective(penalty):
        return loss() + penalty * sum(codes.double().square().sum().item() for codes in tables)

    first_loss = loss()
    for penalty in (0.003, 0, -0.003, -0.3):
        values = [objective(penalty)]
        for codes in tables * 6:
            reported = frank_wolfe_step(model, codes, lists, penalty=penalty, longest=longest)
            assert reported == pytest.approx(loss(), abs=1e-3)
            assert codes.abs().max() <= 1
            values.append(objective(penalty))
        # Scores are float32.
        assert np.diff(values).max() < 1e-3 and values[-1] < values[0]
    assert loss() < first_loss / 2


def test_the_line_search_takes_the_best_halving_or_stays():
    assert line_search(lambda step: (step - 0.12) ** 2, 1.0) == 0.125
    assert line_search(lambda step: -step, 0.25) == 0.25
    assert line_search(lambda step: step, 1.0) == 0

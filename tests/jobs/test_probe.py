"""`fit` trains its network only where that adds to the ranker."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from planted import SHOP_COLUMNS, SMALL

import recbole_vq
from recbole_vq.jobs.pipeline import probe
from recbole_vq.ranker import warm_up
from recbole_vq.ranker.features import OPTIONAL_GROUPS


def rounds():
    """Each customer goes round the 20 products of one of three aisles, from one to the next."""
    random = np.random.default_rng(0)
    rows = [
        (user, f"p{20 * (user % 3) + (start + step) % 20}", 1_700_000_000 + 100 * user + 900 * step)
        for user, start in enumerate(random.integers(20, size=400))
        for step in range(8)
    ]
    return pd.DataFrame(rows, columns=[*SHOP_COLUMNS.values()])


@pytest.mark.parametrize("counts_see_it", [True, False])
def test_the_network_is_trained_if_the_counts_miss_what_it_learns(counts_see_it, monkeypatch):
    monkeypatch.setattr("recbole_vq.jobs.choices._MOST_EPOCHS", 5)
    monkeypatch.setattr("recbole_vq.jobs.pipeline.second_stage.within_reach", lambda *_: {})
    without = [] if counts_see_it else [group for group in OPTIONAL_GROUPS if group != "model"]
    settings = {**SMALL, "ranker_without": without, "learning_rate": 0.02, "hidden_dropout_prob": 0.0}
    model = recbole_vq.fit(rounds(), **SHOP_COLUMNS, output="run", quiet=True, **settings)
    result = json.loads(Path("run/result.json").read_text())
    assert result["probe"]["trained"] == (result["epochs"] > 0) == (not counts_see_it)
    assert result["probe"]["steps"] == probe.STEPS and result["test"]["ndcg@10"] > 0.8
    # With no text and no training, what is alike comes from who had what.
    alike = model.recommend(similar_to="p25", k=3)["item_id"]
    assert all(20 <= int(item[1:]) < 40 for item in alike)


def test_a_first_fit_compiles_in_a_second_process_that_it_ends(monkeypatch):
    warm_up.compile_kernels()
    started, start = [], warm_up.subprocess.Popen
    monkeypatch.setattr(
        warm_up.subprocess, "Popen", lambda *given, **how: started.append(start(*given, **how)) or started[-1]
    )
    monkeypatch.setattr(warm_up, "thread_count", lambda: 2)
    with warm_up.compiling_aside():
        assert not started
    monkeypatch.setattr(warm_up, "awaits_compiling", lambda _: True)
    with warm_up.compiling_aside():
        assert started[0].wait(300) == 0
    with pytest.raises(KeyboardInterrupt), warm_up.compiling_aside():
        raise KeyboardInterrupt
    assert started[1].poll() is not None

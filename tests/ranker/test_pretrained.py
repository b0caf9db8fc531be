"""A ranker that is fitted on some logs, and used on another."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from planted import SHOP_COLUMNS, shop_orders

import recbole_vq
from recbole_vq.jobs.pipeline import ranker_networks, second_stage
from recbole_vq.ranker.lists import TrainingLists
from recbole_vq.ranker.network import RankerNetwork
from recbole_vq.ranker.pooling import pooled
from recbole_vq.ranker.pretrained import BUNDLED, TRAIT_NAMES, PretrainedRanker, Traits
from recbole_vq.ranker.scale import Scale
from recbole_vq.store.folder import read_folder

TRAITS = Traits(text=False, timed=True, ordered=True, trained=True, targets=0.5, density=2.0, vectors=True)
SHOP = {"dataset": "shop", "split_by": "basket", "exclude_seen": False, "ranker": True}


def walks(step, seed):
    """Item i is followed by item i + `step`."""
    starts = np.random.default_rng(seed).integers(90, size=250)
    rows = [(user, (start + step * at) % 90, 100 * user + at) for user, start in enumerate(starts) for at in range(6)]
    return pd.DataFrame(rows, columns=["customer", "product", "when"])


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    root = tmp_path_factory.mktemp("logs")
    tables = {"ones": walks(1, 0), "sevens": walks(7, 1), "market": shop_orders(seed=1), "shop": shop_orders(seed=2)}
    for name, table in tables.items():
        recbole_vq.prepare(table, **SHOP_COLUMNS, output=root / name)
    return {"data_path": str(root)}


@pytest.fixture(scope="module")
def own(logs, tmp_path_factory):
    small = {"epochs": 1, "hidden_size": 8, "inner_size": 8, "output": str(tmp_path_factory.mktemp("own"))}
    return recbole_vq.pretrain("VQRank", datasets=["ones", "market"], **logs, **small)


def test_a_pretrained_ranker_serves_other_logs_as_it_is(logs, own):
    assert {(view["dataset"], view["trained"]) for view in own.result["sources"]} == {
        (name, trained) for name in ("ones", "market") for trained in (False, True)
    }
    as_it_is = {**logs, "pretrained": str(own.output / "model"), "fit_ranker": False}
    # Untrained ids know nothing, so all that is right comes from the ranker.
    following = recbole_vq.train(dataset="sevens", epochs=0, item_embedding="ids", exclude_seen=True, **as_it_is).result
    assert following["model"] == "VQRank"
    assert (
        following["ranker"]["valid"]["ranker"]["ndcg@10"] > 0.8 > 0.3 > following["ranker"]["valid"]["model"]["ndcg@10"]
    )
    repeating = recbole_vq.train("MostPop", **SHOP, **as_it_is).result["ranker"]["valid"]
    assert repeating["ranker"]["ndcg@10"] > 0.9 * repeating["BuyAgain"]["ndcg@10"]


def test_the_bundled_ranker_needs_no_validation_rows_and_learns_nothing_from_them(logs):
    unsplit = {"eval_args": {"split": {"LS": "test_only"}}, "fit_ranker": False, "ranker": True, "exclude_seen": True}
    run = recbole_vq.train("MostPop", dataset="sevens", **logs, **unsplit)
    assert run.test["ndcg@10"] > 0.7 > 0.3 > run.result["ranker"]["test_without"]["ndcg@10"]
    stored = read_folder(run.output / "model").arrays["ranker"]
    np.testing.assert_array_equal(stored["outer"], RankerNetwork.mean_of(PretrainedRanker.load(BUNDLED).folds).outer)
    assert recbole_vq.evaluate(run.output / "model")["test"] == pytest.approx(run.test, abs=1e-5)


def test_fitting_starts_from_the_pretrained_ranker(logs, monkeypatch):
    monkeypatch.setattr(ranker_networks, "_FEW_TARGETS", 0)
    idle = {**SHOP, **logs, "ranker_learning_rate": 1e-9, "ranker_rehearsals": 0}
    started, from_nothing = (
        recbole_vq.train("MostPop", pretrained_ranker=source, **idle).result["ranker"]["valid"]["ranker"]["ndcg@10"]
        for source in (BUNDLED, None)
    )
    assert started > 2 * from_nothing


@pytest.mark.parametrize(("few_targets", "share"), [(3000, 1 / 3), (100, 0)])
def test_a_small_log_keeps_the_pretrained_ranker_beside_two_fitted_ones(logs, monkeypatch, few_targets, share):
    """The log has 250 validation targets. `share` of the served network's hidden units are the pre-trained ones."""
    monkeypatch.setattr(ranker_networks, "_FEW_TARGETS", few_targets)
    monkeypatch.setattr(second_stage, "within_reach", lambda *_: {})
    run = recbole_vq.train("MostPop", dataset="sevens", ranker=True, exclude_seen=True, ranker_rehearsals=0, **logs)
    served = read_folder(run.output / "model").arrays["ranker"]["outer"]
    pretrained = np.concatenate([fold.outer for fold in PretrainedRanker.load(BUNDLED).folds])
    undivided = served * len(served) / (len(pretrained) / 3)
    kept = np.isclose(undivided[:, None], pretrained, rtol=1e-6, atol=0).any(1)
    # Fitting leaves a unit as it was if no list of the log activates it.
    assert kept.mean() == pytest.approx(share, abs=0.03)


def test_a_start_that_does_not_suit_a_small_log_is_dropped(logs, tmp_path):
    good = PretrainedRanker.load(BUNDLED)
    backwards = [fold._replace(linear=-9 * fold.linear, outer=-9 * fold.outer) for fold in good.folds]
    PretrainedRanker(good.names, backwards).save(tmp_path / "bad.safetensors")
    settings = {**SHOP, **logs, "ranker_rehearsals": 0, "ranker_passes": 2}
    bad, none = (
        recbole_vq.train("MostPop", pretrained_ranker=source, **settings).result["ranker"]["valid"]["ranker"]
        for source in (str(tmp_path / "bad.safetensors"), None)
    )
    assert bad == none


def without_input(ranker, name):
    kept = [each != name for each in ranker.names]
    folds = [RankerNetwork(*(part[..., kept].copy() for part in fold[:4]), *fold[4:]) for fold in ranker.folds]
    return PretrainedRanker(tuple(each for each in ranker.names if each != name), folds)


@pytest.mark.parametrize("unknown_trait", [None, "log.vectors"])
def test_a_logs_networks_score_as_the_pretrained_ones_do(unknown_trait):
    """A ranker that release 0.2.0 pre-trained lacks that trait."""
    ranker, random = without_input(PretrainedRanker.load(BUNDLED), unknown_trait), np.random.default_rng(0)
    names = ["attributes.same.brand", "words.0", *reversed(ranker.features_for(TRAITS)[3:])]
    features = random.random((len(names), 30), dtype=np.float32)
    given = dict(zip(names[2:], features[2:], strict=True)) | dict(zip(TRAIT_NAMES, TRAITS, strict=True))
    whole = np.stack([np.broadcast_to(given.get(name, 0), 30) for name in ranker.names]).astype(np.float32)
    for network, fold in zip(ranker.networks_for(TRAITS, names), ranker.folds, strict=True):
        assert np.ptp(network(features) - fold(whole)) < 1e-3 < 0.1 < np.ptp(fold(whole))


def test_standardising_a_network_keeps_its_scores():
    random = np.random.default_rng(0)
    features = random.normal(3, 2, (200, 4)).astype(np.float32)
    features[:, 1] = 5
    scale = Scale.of(features)
    low, high = scale.low.numpy(), scale.high.numpy()
    network = RankerNetwork(low, high, *(random.normal(size=shape).astype(np.float32) for shape in (4, (3, 4), 3, 3)))
    again = RankerNetwork(low, high, *(part.numpy() for part in scale.raw(*scale.standardised(network))))
    assert np.ptp(again(features.T) - network(features.T)) < 1e-3


def test_pooled_lists_show_text_times_and_vectors_only_where_their_traits_say_so():
    names, count = ("words.0", "clock.idle", "affinity.few", "own.any", "own.since_last"), 200
    per_list = np.full(count, 2), np.ones(count), np.arange(count)
    lists = TrainingLists.of(names, np.ones((2 * count, 5), np.float16), np.ones(2 * count, bool), *per_list)
    together = pooled([(lists, TRAITS._replace(text=True)), (lists, TRAITS)], seed=0)
    table = pd.DataFrame(together.features, columns=together.names)
    assert [*table] == ["affinity.few", "clock.idle", "own.any", "words.0", *TRAIT_NAMES]
    assert table["words.0"].equals(table["log.text"]) and table["clock.idle"].equals(table["log.timed"])
    assert table["affinity.few"].equals(table["log.vectors"]) and 0.5 < table["log.vectors"].mean() < 1
    assert 0 == table["log.text"][2 * count :].max() < 0.5 < table["log.text"][: 2 * count].mean() < 1
    assert table["own.any"].all()


def test_a_source_that_is_no_ranker_is_refused_before_training(logs, own, tmp_path):
    cut = shutil.copytree(own.output / "model", tmp_path / "cut") / "ranker.safetensors"
    cut.write_bytes(cut.read_bytes()[:-50])
    for source in (tmp_path / "absent", cut):
        with pytest.raises(recbole_vq.SettingsError, match="holds no pre-trained ranker"):
            recbole_vq.Config("VQRank", config_dict={"pretrained_ranker": str(source)})
    with pytest.raises(recbole_vq.SettingsError, match="needs a ranker to use"):
        recbole_vq.Config("VQRank", config_dict={"pretrained_ranker": None, "fit_ranker": False})


def test_a_run_replaces_a_pretrained_ranker_when_told_to_and_never_the_reverse(logs, own, tmp_path):
    output = str(shutil.copytree(own.output, tmp_path / "run"))
    with pytest.raises(recbole_vq.SettingsError, match="already holds a run"):
        recbole_vq.train("MostPop", dataset="ones", output=output, **logs)
    recbole_vq.train("MostPop", dataset="ones", output=output, overwrite=True, **logs)
    assert recbole_vq.load(f"{output}/model").info()["model"] == "MostPop"
    assert not (tmp_path / "run/model/ranker.safetensors").exists()
    with pytest.raises(recbole_vq.SettingsError, match="leaves none to take its place"):
        recbole_vq.pretrain("MostPop", datasets=["ones"], ranker=True, output=output, overwrite=True, **logs)
    assert recbole_vq.load(f"{output}/model").info()["model"] == "MostPop"


@pytest.mark.parametrize("known", ["own.any", "log.density"])
def test_a_pretrained_ranker_with_an_unknown_feature_is_refused_before_training(known):
    bundled = PretrainedRanker.load(BUNDLED)
    names = tuple(f"{name}_squared" if name == known else name for name in bundled.names)
    PretrainedRanker(names, bundled.folds).save(Path("later.safetensors"))
    with pytest.raises(recbole_vq.ModelFolderError, match=f"later.safetensors .* lacks: {known}_squared. Upgrade"):
        recbole_vq.Config("VQRank", config_dict={"pretrained_ranker": "later.safetensors"})

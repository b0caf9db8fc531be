"""The manual's recipe for other languages, on a shop whose customers each keep to one department."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from manual import commands
from planted import MINILM, write_ring

import recbole_vq
from recbole_vq.cli import main
from recbole_vq.codes.languages import MULTILINGUAL, encoder_for, warn_of_other_script

# No two titles share a word, so only their meaning says which belong together.
DEPARTMENTS = {
    "fruit": "яблоки груши бананы апельсины 葡萄 草莓 桃子 樱桃 Pflaumen Zitronen",
    "furniture": "диван кресло шкаф кровать 桌子 椅子 书架 沙发 Kommode Schreibtisch",
    "clothes": "рубашка брюки платье куртка 裙子 袜子 毛衣 外套 Hose Mantel",
    "instruments": "гитара скрипка барабан флейта 钢琴 小提琴 吉他 大提琴 Trompete Klavier",
}
UNTRAINED = ["--model=VQRecPlus", "--epochs=0", "--popularity_term=False"]


def write_orders():
    random, rows = np.random.default_rng(0), []
    for customer in range(60):
        titles = random.choice([*DEPARTMENTS.values()][customer % 4].split(), 5, replace=False)
        rows += [(f"c{customer}", title, 1_700_000_000 + 1000 * step, title) for step, title in enumerate(titles)]
    pd.DataFrame(rows, columns=["customer", "product", "when", "title"]).to_csv("orders.csv", index=False)


def share_in_own_department(folder):
    model, found = recbole_vq.load(folder), []
    for titles in map(str.split, DEPARTMENTS.values()):
        found += [model.recommend(similar_to=title, k=3)["item_id"].isin(titles).mean() for title in titles]
    return np.mean(found)


def test_the_default_groups_items_by_meaning_where_an_english_encoder_cannot(caplog):
    write_orders()
    [[_, *recipe, flag]] = commands("docs/models.md")
    assert flag == f"--text_encoder={MULTILINGUAL}"
    assert main([*recipe, *UNTRAINED]) == 0
    assert "are not Latin" not in caplog.text
    assert recbole_vq.load("shop/model").info()["text_encoder"]["name"] == MULTILINGUAL
    assert main([*recipe[:-1], "--output=english", f"--text_encoder={MINILM}", *UNTRAINED]) == 0
    assert f"Pass --text_encoder={MULTILINGUAL}" in caplog.text
    # Chance is 9 in 39.
    assert share_in_own_department("shop/model") > 0.7 > 0.45 > share_in_own_department("english/model")

    model = recbole_vq.load("shop/model")
    model.add_items({"new": "saxofón"})
    assert model.recommend(similar_to="new", k=3)["item_id"].isin(DEPARTMENTS["instruments"].split()).all()


def test_a_run_with_the_chosen_encoder_is_resumed_repeated_and_started_from():
    write_orders()
    recbole_vq.prepare("orders.csv", user="customer", item="product", time="when", text="title", output="dataset/shop")
    settings = {"dataset": "shop", "epochs": 0, "yardsticks": False}
    first = recbole_vq.train("VQRecPlus", **settings, output="first")
    assert recbole_vq.train("VQRecPlus", **settings, output="first", resume=True).test == first.test
    with pytest.raises(recbole_vq.SettingsError, match="text_encoder"):
        recbole_vq.train("VQRecPlus", **settings, output="first", resume=True, text_encoder=MINILM)
    repeated = recbole_vq.train(config_files="first/settings.yaml")
    assert repeated.test == first.test
    tuned = recbole_vq.train(**settings, pretrained="first/model", text_encoder=MULTILINGUAL)
    for run in (first, repeated, tuned):
        assert recbole_vq.load(run.output / "model").info()["text_encoder"]["name"] == MULTILINGUAL


def test_pretraining_reads_every_catalogue_with_one_encoder(caplog):
    caplog.set_level(logging.INFO, "recbole_vq")
    write_orders()
    recbole_vq.prepare("orders.csv", user="customer", item="product", time="when", text="title", output="dataset/shop")
    write_ring(Path("dataset"), items=4)
    run = recbole_vq.pretrain("VQRecPlus", datasets=["ring", "shop"], epochs=0)
    assert recbole_vq.load(run.output / "model").info()["text_encoder"]["name"] == MULTILINGUAL
    assert caplog.text.count(f"Text vectors from {MULTILINGUAL}") == 2


@pytest.mark.parametrize(
    ("texts", "warned"),
    [
        (["Crème brûlée", "Größe 42", "Łódź"], False),
        (["", "12"], False),
        (["กาแฟ 250 g"], True),
        (["赤いカップ XL"], True),
    ],
)
def test_only_another_script_gets_another_encoder_or_a_warning(caplog, texts, warned):
    warn_of_other_script(MINILM, texts)
    assert bool(caplog.messages) == warned
    assert encoder_for(MINILM, texts) == (MULTILINGUAL if warned else MINILM)
    assert encoder_for("somebody/encoder", texts) == "somebody/encoder"

"""`query`: by words in a model with no encoder, and by meaning in one that has one."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from serving.folders import KEPT, copy_of, with_items
from serving.pages import kept, listed, with_orders

import recbole_vq
from recbole_vq import SettingsError
from recbole_vq.families.registry import family_of
from recbole_vq.serving.search.spelling import Vocabulary
from recbole_vq.serving.search.words import WordIndex
from recbole_vq.serving.service import Service
from recbole_vq.store.folder import read_folder, write_folder

TEXTS = {
    "mug": "Red mug",
    "mug2": "Blue mug",
    "rug": "Red rug",
    "box": "Lunch box",
    "berry": "Wild berry jam",
    "knife": "Bread knife",
    "ring": "Silver ring",
    "can": "Watering can",
    "cafe": "Café crème",
    "xmas": "Christmas lantern",
    "kids": "Children's apron",
    "tea": "緑茶セット",
    "hindi": "किताब",
}


@pytest.fixture
def model(shop):
    return with_orders(shop, [("ann", ["mug"]), ("bob", ["mug2"])] * 3, TEXTS)


def test_words_are_found_in_any_form_and_never_inside_others(model):
    service = Service("model")
    for query, expected in {
        "MUGS": {"mug", "mug2"},
        "boxes": {"box"},
        "berries": {"berry"},
        "knives": {"knife"},
        "ring": {"ring"},
        "cafe creme": {"cafe"},
        "chirstmas lanturn": {"xmas"},
        "cristmass": {"xmas"},
        "aprens": {"kids"},
        "mgu": {"mug", "mug2"},
        "chris": {"xmas"},
        "childrens": {"kids"},
        "茶": {"tea"},
        "किताब": {"hindi"},
        "zebra": set(),
        "?!": set(),
    }.items():
        assert {*listed(model, query=query)} == {row["item_id"] for row in service.find_items(query)} == expected, query
    assert listed(model, query="a red mug for the office")[0] == listed(model, query="mug")[0] == "mug"
    assert listed(model, query="p17")[0] == "p17"
    assert {*listed(model, query="acme", k=99)} == {*listed(model, history=[], where="brand:Acme", k=99)}
    assert listed(model, query=" ") == listed(model, history=[])


def test_an_ending_counts_as_one_where_the_catalogue_uses_it():
    vocabulary = Vocabulary()
    for stem in (f"{a}{b}ok" for a in "bcdfghjklm" for b in "aeiourlnwyzx"):
        for word in (stem, f"{stem}s", *[f"{stem}es"] * (stem < "c")):
            vocabulary.add(word)
    for word in ("pet", "petit", "box"):
        vocabulary.add(word)
    assert vocabulary.forms("boxes", unfinished=False)["box"] > vocabulary.forms("pet", unfinished=False)["petit"]


def test_like_matches_are_in_the_users_order_under_every_filter():
    model = recbole_vq.load(kept("ranker"))
    green = {f"p{item}" for item in range(5, 40, 3)}
    orders = [listed(model, users=user, query="green", k=99) for user in ("customer-1", "customer-2")]
    assert orders[0] != orders[1]
    assert orders[0] == listed(model, users="customer-1", candidates=green)
    cheap = [item for item in orders[0] if int(item[1:]) <= 20 and item != "p5"]
    assert listed(model, users="customer-1", query="green", where="price:..50", cart="p5", k=99).count("p5") == 0
    assert listed(model, users="customer-1", query="green", where="price:..50", deny="p5") == cheap
    assert listed(model, users="customer-1", query="green", boost="price:50:1000", pin="p0", k=2) == ["p0", "p20"]


def test_the_index_follows_changes_to_the_items(model):
    assert listed(model, query="rug") == ["rug"]
    model.update(items=pd.DataFrame({"Code": ["rug", "new"], "Name": ["Wool carpet", "Carpet beater"]}))
    model.remove_items("box")
    assert {*listed(model, query="carpets")} == {"rug", "new"}
    assert listed(model, query="red") == ["mug"] and listed(model, query="lunch") == []


def test_lists_go_on_while_the_words_are_first_read(shop, monkeypatch):
    service = Service(shop)
    catch_up = WordIndex.catch_up
    meanwhile = []

    def slowly(index, columns):
        meanwhile.append(pool.submit(service.answer).result(timeout=60))
        catch_up(index, columns)

    monkeypatch.setattr(WordIndex, "catch_up", slowly)
    with ThreadPoolExecutor(1) as pool:
        assert service.answer(query="thing 17")[0]["item_id"] == "p17"
    assert meanwhile == [service.answer()]


def test_a_model_without_text_says_so():
    write_folder(Path("model"), with_items(read_folder(KEPT / "format_1/DLPRPlus"), texts=[""] * 40))
    with pytest.raises(SettingsError, match="no text to search"):
        recbole_vq.load("model").recommend(query="mug")


def test_nearness_is_that_of_the_rebuilt_text_vectors():
    served = Service(copy_of("VQRecPlus")).source.served
    items = np.arange(40)
    rebuilt = family_of("codes").text_vectors_of(served.state.arrays, items)
    vector = np.random.default_rng(0).standard_normal(16).astype(np.float32)
    products = rebuilt @ (vector - rebuilt.mean(0))
    near = served.meaning().nearness(vector)
    assert near.of(items) == pytest.approx((products - products.mean()) / products.std(), abs=1e-3)
    assert products[near.nearest(5, items % 2 == 0)] == pytest.approx(np.sort(products[::2])[::-1][:5], abs=1e-3)

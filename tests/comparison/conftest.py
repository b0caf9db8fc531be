import pytest
import yaml

from recbole_vq import compare

ODD = '=1+1 <img src=x onerror="document.title=1"> | *a_b* $x^$ 50% & \\e\x1b 茶'


@pytest.fixture(scope="session")
def odd():
    """A label with something that each format would otherwise obey."""
    return ODD


@pytest.fixture(scope="session")
def bare(ring):
    """The ring's settings, for a comparison that needs no added baselines."""
    return {**ring, "yardsticks": False}


@pytest.fixture(scope="session")
def finished(ring, tmp_path_factory):
    """The file of a comparison of the three families, in which one run fails, and what compare returned."""
    folder = tmp_path_factory.mktemp("comparison")
    small = {"hidden_size": 16, "inner_size": 16, "n_layers": 1, "code_positions": 4, "MAX_ITEM_LIST_LENGTH": 6}
    shared = {"data_path": ring["data_path"], "item_vectors": ring["item_vectors"], "epochs": 3, **small}
    written = {
        "title": f"</title><script>document.title=1</script>{ODD}",
        "output": str(folder / "out"),
        "baseline": "MostPop",
        "settings": shared | {"train_batch_size": 64, "learning_rate": 0.01},
        "datasets": {"ring": None, "half": {"dataset": "ring", "train_share": 0.5, "yardsticks": False}},
        "models": {
            "VQRecPlus": {"datasets": ["ring"]},
            "Diverging": {"model": "BPR", "learning_rate": 1e30, "datasets": ["ring"]},
            "SASRec": {"datasets": ["ring"]},
            "ITQ": {"code_length": 16, "datasets": ["ring"]},
            "BPR": {"seeds": 2, "embedding_size": 8, "datasets": ["ring"]},
            ODD: {"model": "ItemKNN", "datasets": ["ring"]},
            "MostPop": None,
        },
    }
    (folder / "file.yaml").write_text(yaml.safe_dump(written, sort_keys=False), encoding="utf-8")
    return folder / "file.yaml", compare(folder / "file.yaml")

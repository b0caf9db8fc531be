import shutil
from pathlib import Path

import pytest
from impact.shopping import Shop
from serving.shop import EARLY, folder_of

from recbole_vq.server import worker
from recbole_vq.serving.changes import live_folder


@pytest.fixture(scope="session")
def counted(tmp_path_factory):
    """PCTM on an invented shop with views, purchases and returns."""
    root = tmp_path_factory.mktemp("impact")
    return folder_of("PCTM", EARLY, root / "model", root=root)


@pytest.fixture
def folder(counted):
    return Path(shutil.copytree(counted, "model"))


@pytest.fixture
def start(monkeypatch):
    """Starts a worker on a folder."""
    monkeypatch.setattr(live_folder, "SECONDS_OF_QUIET", 0)
    monkeypatch.setattr(worker, "release_memory", lambda: None)
    shops = []

    def started(folder, control=None):
        shops.append(Shop(folder, monkeypatch, control))
        return shops[-1]

    yield started
    for shop in shops:
        shop.close()


@pytest.fixture
def shop(start, folder):
    return start(folder)

import shutil
from pathlib import Path

import pytest
from server.running import MARKUP, TOKEN, serving
from serving.shop import EARLY, folder_of


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """PCTM on an invented shop, whose item p25 has markup as its text. Tests must not change it."""
    root = tmp_path_factory.mktemp("served")
    return folder_of("PCTM", EARLY.replace({"thing 25": MARKUP}), root / "model", root=root)


@pytest.fixture
def folder(trained):
    return Path(shutil.copytree(trained, "model")).absolute()


@pytest.fixture(scope="module")
def server(trained, tmp_path_factory):
    with serving(shutil.copytree(trained, tmp_path_factory.mktemp("open") / "model")) as running:
        yield running


@pytest.fixture(scope="module")
def guarded(trained, tmp_path_factory):
    with serving(shutil.copytree(trained, tmp_path_factory.mktemp("guarded") / "model"), token=TOKEN) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with server.client() as opened:
        yield opened

import gc

import pytest
from planted import write_ring


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RECBOLE_VQ_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module", autouse=True)
def _quick_collections():
    """Each full collection would walk all that the libraries and earlier tests have made, and `fit` asks for one."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def ring(tmp_path_factory):
    """Settings for a shared ring data set, with titles and vectors. Tests must not change its files."""
    return write_ring(tmp_path_factory.mktemp("data"))

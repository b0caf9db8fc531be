import shutil
from pathlib import Path

import pytest
from serving.shop import EARLY, folder_of


@pytest.fixture(scope="session")
def _early_shop(tmp_path_factory):
    root = tmp_path_factory.mktemp("shop")
    return folder_of("PCTM", EARLY, root / "model", root=root)


@pytest.fixture
def shop(_early_shop):
    """A folder of its own, of PCTM on the shop's early orders."""
    return Path(shutil.copytree(_early_shop, "model"))

"""The names of all settings that some model has, by which a mistyped one is told from another model's."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from recbole_vq.plugin.checks import recbole_folder
from recbole_vq.plugin.compat.models import DERIVED_KEYS, TRANSFORM_KEYS, UNLISTED_KEYS
from recbole_vq.plugin.config.profile import SHARED_GROUPS
from recbole_vq.plugin.config.translation import OLD_KEYS
from recbole_vq.settings.declaring import declarations
from recbole_vq.settings.props import props_folder


@cache
def known_keys() -> frozenset[str]:
    """Every key that is accepted for one of our models or RecBole's."""
    # The files whose names end in "url" list data sets, not settings.
    files = [path for path in (recbole_folder() / "properties").rglob("*.yaml") if not path.stem.endswith("url")]
    keys = {"model", "dataset", "datasets", *declarations(SHARED_GROUPS)}
    keys.update(keys_of_models(), _keys_in(files), *UNLISTED_KEYS.values())
    keys.update(TRANSFORM_KEYS, DERIVED_KEYS, OLD_KEYS)
    return frozenset(keys)


@cache
def keys_of_models() -> frozenset[str]:
    """The keys for which one of our models or RecBole's has a default."""
    folders = (props_folder(), recbole_folder() / "properties" / "model")
    return _keys_in(path for folder in folders for path in folder.glob("*.yaml"))


def _keys_in(files: Iterable[Path]) -> frozenset[str]:
    """The top-level keys of YAML files."""
    texts = (path.read_text(encoding="utf-8") for path in files)
    return frozenset(key for text in texts for key in re.findall(r"(?m)^(\w+) *:", text))

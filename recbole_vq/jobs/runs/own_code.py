"""Digests of a user's model class, by which `compare` and `tune` notice that it has been edited."""

import hashlib
import inspect
import pickle
import sys
import uuid
from pathlib import Path
from types import ModuleType
from weakref import WeakKeyDictionary

import cloudpickle
import torch
import yaml

from recbole_vq.plugin.config.lookup import is_own
from recbole_vq.plugin.settings_files import is_plain

_DEFINITIONS: WeakKeyDictionary[type, bytes] = WeakKeyDictionary()
"""A random mark for each class without a source file. Defining the class again makes a new one."""


def own_code_digests(kind: type) -> list[str]:
    """Texts that change when the user's part of a model does. There are none for our models and RecBole's."""
    contents: list[bytes] = []
    modules = []
    for parent in kind.__mro__:
        if not is_own(parent) or parent in torch.nn.Module.__mro__:
            continue
        if module := _home(parent):
            modules.append(module)
            contents.append(_attributes(parent))
        else:
            contents.append(_snapshot(parent))
    contents += [path.read_bytes() for path in _source_files(modules)]
    return sorted(hashlib.sha256(content).hexdigest() for content in contents)


def _home(kind: type) -> ModuleType | None:
    """The module whose file defines the class. A notebook has no file, and a function can make many classes."""
    module = sys.modules.get(kind.__module__)
    if module and _file_of(module) and getattr(module, kind.__qualname__, None) is kind:
        return module
    return None


def _attributes(kind: type) -> bytes:
    """The class's plain attributes, which a script may have set from its arguments."""
    named = {name: value for name, value in vars(kind).items() if not name.startswith("__")}
    return yaml.safe_dump({name: value for name, value in named.items() if is_plain(value)}).encode()


def _snapshot(kind: type) -> bytes:
    """Equal only for the same definition in the same process, and only while the globals that it uses are too."""
    mark = _DEFINITIONS.setdefault(kind, uuid.uuid4().bytes)
    try:
        return mark + cloudpickle.dumps(kind)
    except (pickle.PicklingError, TypeError):
        return uuid.uuid4().bytes


def _source_files(modules: list[ModuleType]) -> set[Path]:
    """The files of `modules`, and of the user's other modules from which those import a module, class or function."""
    packages = {_package(module) for module in modules}
    files: set[Path] = set()
    waiting = [*modules]
    while waiting:
        module = waiting.pop()
        file = _file_of(module)
        if not file or file in files:
            continue
        if _package(module) not in packages and _is_library(module, file):
            continue
        files.add(file)
        for value in [*vars(module).values()]:
            if inspect.ismodule(value):
                waiting.append(value)
            elif (inspect.isclass(value) or inspect.isfunction(value)) and value.__module__ in sys.modules:
                waiting.append(sys.modules[value.__module__])
    return files


def _is_library(module: ModuleType, file: Path) -> bool:
    if _package(module) in ("recbole", "recbole_vq", *sys.stdlib_module_names):
        return True
    return "site-packages" in file.parts or "dist-packages" in file.parts


def _package(module: ModuleType) -> str:
    return module.__name__.partition(".")[0]


def _file_of(module: ModuleType) -> Path | None:
    name = vars(module).get("__file__")
    return Path(name) if name and Path(name).is_file() else None

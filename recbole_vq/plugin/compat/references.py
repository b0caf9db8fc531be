"""Classes named as `package.module:Class`. Nothing here is called with a name that a model folder holds."""

import os
import sys
from importlib import import_module
from weakref import WeakValueDictionary

from recbole_vq.errors import SettingsError

# A class that was defined in a function has a name, but no import can reach it.
_GIVEN: WeakValueDictionary[str, type] = WeakValueDictionary()


def reference_of(kind: type) -> str:
    """The name under which `import_class` finds `kind` again."""
    # A process that multiprocessing spawns knows its parent's script by another name.
    module = "__main__" if kind.__module__ == "__mp_main__" else kind.__module__
    reference = f"{module}:{kind.__qualname__}"
    _GIVEN[reference] = kind
    return reference


def import_class(reference: str) -> type:
    """Import the class. Its module may also lie in the working directory."""
    module, _, name = reference.partition(":")
    if reference in _GIVEN and (module == "__main__" or "<locals>" in name):
        return _GIVEN[reference]
    remedy = "Name it as package.module:Class, with a module that is installed or lies in the working directory."
    if module.endswith(".py") or not all(part.isidentifier() for part in [*module.split("."), *name.split(".")]):
        raise SettingsError(f"{reference} cannot be imported. {remedy}")
    # `python -m` puts the working directory on the path, and an installed command does not.
    if not {"", os.getcwd()} & {*sys.path}:
        sys.path.append(os.getcwd())
    try:
        found = import_module(module)
    except ModuleNotFoundError as error:
        raise SettingsError(f"{reference} cannot be imported: {error}. {remedy}") from error
    for part in name.split("."):
        found = getattr(found, part, None)  # type: ignore[assignment]
    if not isinstance(found, type):
        problem = "was defined in the script that trained it" if module == "__main__" else "is no class"
        raise SettingsError(f"{reference} {problem}. {remedy}")
    return found

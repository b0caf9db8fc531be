"""Sending a user's model class to another process, wherever it was defined."""

import pickle
import sys
from contextlib import ExitStack

import cloudpickle

from recbole_vq.errors import SettingsError


def pack(model: str | type) -> bytes:
    """A name goes as it is. A class from a script, a notebook or a function goes with its code."""
    modules = {kind.__module__ for kind in model.__mro__} if isinstance(model, type) else set()
    with ExitStack() as stack:
        for name in modules & sys.modules.keys() - {"__main__"}:
            if not _is_importable(name):
                cloudpickle.register_pickle_by_value(sys.modules[name])
                stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        try:
            return cloudpickle.dumps(model)
        except (pickle.PicklingError, TypeError) as error:
            raise SettingsError(
                f"{model} cannot be sent to the process of its run: {error}. "
                "Put the class in a module, and name it as package.module:Class."
            ) from error


def _is_importable(module: str) -> bool:
    """By a new process, which `sys.modules` does not show."""
    package = module.partition(".")[0]
    return any(finder.find_spec(package, None) for finder in sys.meta_path if hasattr(finder, "find_spec"))

"""Reading a model's code: which settings it names, and whether it has been edited.

Compiled code is searched, since a class from a notebook has no source file.
"""

import inspect
import sys
from collections.abc import Hashable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any


def mentioned_names(kind: type) -> set[str]:
    """The strings in the methods of RecBole's classes and the user's, and in the helpers that those call.

    For the user's, attribute names count too: RecBole lets `config.key` stand for `config["key"]`.
    """
    names: set[str] = set()
    for function in (value for value in _reachable(kind) if isinstance(value, FunctionType)):
        for code in _nested(function.__code__):
            names.update(_strings(code.co_consts), () if _package(function) == "recbole" else code.co_names)
    return names


def describe_own_code(kind: type) -> list[str]:
    """Texts that change when the user's part of a model is edited, but not when it moves or gets a comment."""
    texts = []
    for value in (value for value in _reachable(kind) if _package(value) != "recbole"):
        if isinstance(value, type):
            constants = {name: member for name, member in vars(value).items() if not name.startswith("__")}
            texts.append(_constants([parent.__name__ for parent in value.__bases__]) + _constants(constants))
            continue
        # A function also depends on its defaults, and on the constants of its module.
        codes = [*_nested(value.__code__)]
        outer = {name: value.__globals__.get(name) for code in codes for name in code.co_names if name.isupper()}
        outer = {name: constant for name, constant in outer.items() if isinstance(constant, Hashable)}
        texts.append(_constants([value.__defaults__, value.__kwdefaults__, outer]))
        texts += [code.co_code.hex() + _constants([code.co_names, code.co_consts]) for code in codes]
    return sorted(texts)


def _constants(value: Any) -> str:
    """The plain values within `value`, in a form that is the same in every process."""
    if isinstance(value, dict):
        return repr(sorted((str(key), text) for key, part in value.items() if (text := _constants(part))))
    if isinstance(value, list | tuple | set | frozenset):
        parts = [*map(_constants, value)]
        return repr(parts if isinstance(value, list | tuple) else sorted(parts))
    return repr(value) if isinstance(value, str | int | float) else ""


def _reachable(kind: type) -> Iterator[type | FunctionType]:
    """The classes and functions of RecBole's and the user's that `kind` is made of."""
    packages = {_package(parent) for parent in kind.__mro__} - {"recbole_vq", "torch", "builtins"}
    waiting: list[Any] = [*kind.__mro__]
    seen = set()
    while waiting:
        value = waiting.pop()
        if id(value) in seen or not _is_searched(value, packages):
            continue
        seen.add(id(value))
        yield value
        if isinstance(value, type):
            waiting += [*value.__bases__, *map(_function_of, vars(value).values())]
        else:
            waiting += _referenced(value)


def _package(value: Any) -> str:
    return str(getattr(value, "__module__", "")).partition(".")[0]


def _is_searched(value: Any, packages: set[str]) -> bool:
    """The model's own packages are, and the user's loose files, but no other library."""
    if not isinstance(value, type | FunctionType):
        return False
    package = _package(value)
    installed = "-packages" in str(getattr(sys.modules.get(package), "__file__", ""))
    if package in ("__main__", "__mp_main__"):
        return True
    return package in packages or not (installed or package in sys.stdlib_module_names or package == "recbole_vq")


def _function_of(member: Any) -> Any:
    """The function behind a property, a static method or a decorator."""
    for attribute in ("fget", "func", "__func__"):
        member = getattr(member, attribute, member)
    return inspect.unwrap(member) if isinstance(member, FunctionType) else member


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _strings(constants: Any) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, str):
            yield constant
        elif isinstance(constant, tuple | frozenset):
            yield from _strings(constant)


def _referenced(function: FunctionType) -> list[Any]:
    """What the function's global names stand for, and the members that it takes from modules."""
    used = {name for code in _nested(function.__code__) for name in code.co_names}
    values = [function.__globals__.get(name) for name in used]
    modules = [value for value in values if isinstance(value, ModuleType)]
    return [*values, *(vars(module).get(name) for module in modules for name in used)]

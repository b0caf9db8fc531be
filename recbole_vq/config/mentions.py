"""Which settings a class that declares none may read, judged by the names in its code.

Compiled code is searched, since a class from a notebook has no source file.
"""

import inspect
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any


def mentioned_names(kind: type) -> set[str]:
    """The strings in the methods of RecBole's classes and the user's, and in the helpers that those call.

    For the user's, attribute names count too: RecBole lets `config.key` stand for `config["key"]`.
    """
    packages = {_package(parent) for parent in kind.__mro__} - {"recbole_vq", "torch", "builtins"}
    names: set[str] = set()
    waiting: list[Any] = [*kind.__mro__]
    seen = set()
    while waiting:
        value = waiting.pop()
        if id(value) in seen or not _is_searched(value, packages):
            continue
        seen.add(id(value))
        if isinstance(value, type):
            waiting += [*value.__bases__, *map(_function_of, vars(value).values())]
        elif isinstance(value, FunctionType):
            used = {name for code in _nested(value.__code__) for name in code.co_names}
            names |= {text for code in _nested(value.__code__) for text in _strings(code.co_consts)}
            names |= set() if _package(value) == "recbole" else used
            waiting += _referenced(value, used)
    return names


def _package(value: Any) -> str:
    return str(getattr(value, "__module__", "")).partition(".")[0]


def _is_searched(value: Any, packages: set[str]) -> bool:
    """The model's own packages are, and the user's loose files, but no other library."""
    if not isinstance(value, type | FunctionType):
        return False
    package = _package(value)
    installed = "-packages" in str(getattr(sys.modules.get(package), "__file__", ""))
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


def _referenced(function: FunctionType, used: set[str]) -> list[Any]:
    """What the function's global names stand for, and the members that it takes from modules."""
    values = [function.__globals__.get(name) for name in used]
    modules = [value for value in values if isinstance(value, ModuleType)]
    return [*values, *(vars(module).get(name) for module in modules for name in used)]

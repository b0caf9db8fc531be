"""The options as keywords of a Python function."""

import inspect
import textwrap
from collections.abc import Callable
from typing import TypeVar

from recbole_vq.serving.options import OPTIONS, Option

Function = TypeVar("Function", bound=Callable[..., object])

_PLACEHOLDER = "    **options: Those of a list."


def with_list_options(function: Function) -> Function:
    """Spell out `**options` in the signature and the docstring, for `help` and for completion."""
    signature = inspect.signature(function)
    own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
    parameters = own + [_parameter(option) for option in OPTIONS]
    vars(function)["__signature__"] = signature.replace(parameters=parameters)
    entries = "\n".join(_entry(option) for option in OPTIONS)
    function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace(_PLACEHOLDER, entries)
    return function


def _parameter(option: Option) -> inspect.Parameter:
    annotation = option.takes.python
    if option.default is None:
        annotation = annotation | None
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(option.name, kind, default=option.default, annotation=annotation)


def _entry(option: Option) -> str:
    text = f"{option.name}: {option.help} {option.python_help}"
    return textwrap.fill(text, width=100, initial_indent=" " * 4, subsequent_indent=" " * 8)

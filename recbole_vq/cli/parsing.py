"""The parser of the commands that can be given a database's URL."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from recbole_vq.corpus.readers.urls import without_urls


class DiscreetParser(argparse.ArgumentParser):
    """argparse quotes the arguments that it cannot place, and a URL among them may hold a password."""

    _arguments: Sequence[str] = ()

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self._arguments = [*self._arguments, *(args or ())]
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        super().error(without_urls(message, self._arguments))

"""A study loads one data set many times, and what is to be said of it need be said only once."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

_LOGGERS = [f"recbole_vq.plugin.data.{name}" for name in ("dataset", "loading", "item_text")]


@contextmanager
def each_remark_once() -> Iterator[None]:
    said: Counter[str] = Counter()

    def is_new(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        said[message] += 1
        return said[message] == 1

    for name in _LOGGERS:
        logging.getLogger(name).addFilter(is_new)
    try:
        yield
    finally:
        for name in _LOGGERS:
            logging.getLogger(name).removeFilter(is_new)

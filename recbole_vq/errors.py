"""The errors a user can cause and cure. The command line prints them without a traceback."""

from collections.abc import Mapping


class RecboleVQError(Exception):
    """A problem whose message names the cause and the remedy."""


class DataError(RecboleVQError, ValueError):
    """A data file, or an id passed to a model, cannot be used."""


class SettingsError(RecboleVQError, ValueError):
    """A setting or argument is unknown, out of range or at odds with another."""


class ModelFolderError(RecboleVQError):
    """A model folder is missing, damaged or written by a later release."""


class GateError(RecboleVQError):
    """`fit` kept its new version aside, and the one in service stays. `finding` is the `gate` of result.json."""

    def __init__(self, message: str, finding: Mapping[str, object] | None = None) -> None:
        super().__init__(message)
        self.finding = dict(finding or {})


class StoreError(RecboleVQError, OSError):
    """The database that a model folder follows cannot be reached, or refuses. Like a disk's fault, it may pass."""

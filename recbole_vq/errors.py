"""The errors a user can cause and cure. The command line prints them without a traceback."""


class RecboleVQError(Exception):
    """A problem whose message names the cause and the remedy."""


class DataError(RecboleVQError, ValueError):
    """A data file, or an id passed to a model, cannot be used."""


class SettingsError(RecboleVQError, ValueError):
    """A setting or argument is unknown, out of range or at odds with another."""


class ModelFolderError(RecboleVQError):
    """A model folder is missing, damaged or written by a later release."""


class StoreError(RecboleVQError, OSError):
    """The database that a model folder follows cannot be reached, or refuses. Like a disk's fault, it may pass."""

"""Where the defaults are."""

from pathlib import Path


def props_folder() -> Path:
    """`props/` lies inside the package when installed from a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "props" if (package / "props").is_dir() else package.parent / "props"

import ast
import configparser
import subprocess
import sys
from pathlib import Path

import pytest

import recbole_vq

PACKAGE = Path(recbole_vq.__file__).parent
ABOVE = ["__main__", "cli", "server", "studies", "jobs"]
CORE = [
    "serving",
    "ranker",
    "families",
    "codes",
    "store",
    "corpus",
    "kernels",
    "settings",
    "progress",
    "files",
    "errors",
]
PLUGIN = [
    f"plugin.{name}"
    for name in ("training", "evaluation", "models", "data", "config", "compat", "checks", "settings_files")
]
LAYERS = [*ABOVE, *PLUGIN, "plugin.__init__", *CORE]


def layer_of(module):
    top, *rest = module.split(".")
    return f"plugin.{rest[0]}" if top == "plugin" else top


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_down_and_the_core_has_no_recbole():
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        layer = layer_of(".".join(path.relative_to(PACKAGE).with_suffix("").parts))
        for name in imports(path):
            top, _, rest = name.partition(".")
            assert not (top == "recbole" and layer in CORE), f"{path} imports {name}"
            assert not (name.startswith("recbole_vq.serving") and layer in PLUGIN), f"{path} imports {name}"
            if top == "recbole_vq" and rest:
                assert LAYERS.index(layer_of(rest)) >= LAYERS.index(layer), f"{path} imports {name}"


def test_every_package_is_installed():
    setup = configparser.ConfigParser()
    setup.read(PACKAGE.parent / "setup.cfg")
    found = {".".join(path.parent.relative_to(PACKAGE.parent).parts) for path in PACKAGE.rglob("__init__.py")}
    assert set(setup["options"]["packages"].split()) == found | {"recbole_vq.props"}


@pytest.mark.parametrize("name", recbole_vq.__all__)
def test_public_names_exist_and_are_listed(name):
    assert getattr(recbole_vq, name).__name__ == name
    assert f"`{name}" in (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")


def test_help_imports_no_heavy_library():
    script = """
import contextlib, sys
from recbole_vq.cli import COMMANDS, main
for command in COMMANDS:
    with contextlib.suppress(SystemExit):
        main([command, "--help"])
print({"torch", "recbole", "pandas", "faiss", "transformers"} & set(sys.modules))
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "recbole-vq pretrain" in output
    assert output.endswith("set()\n")

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import recbole_vq

PACKAGE = Path(recbole_vq.__file__).parent
JOBS = ["__main__", "cli", "server", "tuning", "comparison", "experiment"]
PLUGIN = ["training", "evaluation", "models", "data", "config", "compat"]
CORE = ["checks", "settings", "serving", "ranker", "families", "store", "search", "nn", "codes", "kernels", "tables"]
CORE += ["schema", "progress", "files", "errors"]
LAYERS = JOBS + PLUGIN + CORE


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_down_and_the_core_has_no_recbole():
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for name in imports(path):
            top, _, rest = name.partition(".")
            assert not (top == "recbole" and layer in CORE), f"{path} imports {name}"
            assert not (name.startswith("recbole_vq.serving") and layer in PLUGIN), f"{path} imports {name}"
            if top == "recbole_vq" and rest:
                assert LAYERS.index(rest.split(".")[0]) >= LAYERS.index(layer), f"{path} imports {name}"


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

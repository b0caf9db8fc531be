"""The cache of compiled kernels, on a tiny invented package that each step imports in a new process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import recbole_vq

PACKAGE = Path(recbole_vq.__file__).parent
IMPORT = "from recbole_vq.kernels.jit import kernel\n"
SOURCES = {
    "constants": "SCALE = 10\n",
    "leaf": "from numba.extending import register_jitable\n@register_jitable\ndef leaf(x):\n    return x + 1\n",
    "middle": IMPORT + "from tiny.leaf import leaf\n@kernel\ndef middle(x):\n    return leaf(x)\n",
    "unrelated": IMPORT + "@kernel\ndef unrelated(x):\n    return x + 1\n",
    "inner/top": IMPORT
    + "from tiny import middle\nfrom tiny.constants import SCALE\n"
    + "@kernel(fastmath=True)\ndef top(x):\n    return SCALE * middle.middle(x)\n",
}
NO_ROOM = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
"""
"""An index fits in this size, and compiled code does not."""


@pytest.fixture(autouse=True)
def _tiny():
    Path("tiny/inner").mkdir(parents=True)
    for name, source in (SOURCES | {"__init__": "", "inner/__init__": ""}).items():
        Path(f"tiny/{name}.py").write_text(source)


def edit(name, old, new):
    path = Path(f"tiny/{name}.py")
    path.write_text(path.read_text().replace(old, new))


def call(*, folder="inner", after_import="", warns=False, **environment):
    """The result of `top(1)`, and whether its code came from the cache."""
    script = f"""
import tiny.unrelated
from tiny.{folder}.top import top
{after_import}
print(top(1), len(top.stats.cache_hits))
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": "", "PYTHONPATH": str(PACKAGE.parent)} | environment
    done = subprocess.run([sys.executable, "-B", "-c", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Set NUMBA_CACHE_DIR") == warns
    result, hits = map(int, done.stdout.split())
    return result, bool(hits)


def test_a_kernel_is_compiled_again_when_anything_in_it_changes_and_only_then():
    assert call() == (20, False)
    edit("unrelated", "x + 1", "x + 2")
    assert call() == (20, True)
    edit("leaf", "x + 1", "x + 2")
    assert call() == (30, False)
    edit("constants", "10", "20")
    assert call() == (60, False)


def test_a_process_that_outlives_an_upgrade_leaves_no_old_code_for_the_new_release():
    upgrade = f"open('tiny/leaf.py', 'w').write({SOURCES['leaf'].replace('x + 1', 'x + 2')!r})"
    assert call(after_import=upgrade) == (20, False)
    assert call() == (30, False)


def test_a_module_can_move_with_its_cache():
    call()
    Path("tiny/inner").rename("tiny/moved")
    assert call(folder="moved") == (20, False)


def test_a_damaged_file_is_a_miss_and_is_replaced():
    def zeros_in_the_code(content):
        return content[:1000] + bytes(2000) + content[3000:]

    call()
    for suffix, damage in (("nbi", lambda _: b""), ("nbc", lambda _: b""), ("nbc", zeros_in_the_code)):
        [path] = Path("tiny/inner").rglob(f"*.{suffix}")
        path.write_bytes(damage(path.read_bytes()))
        assert call() == (20, False)
    assert call() == (20, True)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no limit on a process's file size.")
def test_a_full_disk_stops_nothing_and_brings_back_no_old_code():
    call()
    edit("leaf", "x + 1", "x + 2")
    assert call(after_import=NO_ROOM, warns=True) == (30, False)
    assert call() == (30, False)


def test_kernels_run_where_numba_has_no_folder():
    # File modes do not stop root, so a file stands where each folder would be made.
    for name in ("tiny/__pycache__", "tiny/inner/__pycache__", "home"):
        Path(name).touch()
    home = str(Path("home").resolve())
    assert call(warns=True, HOME=home, XDG_CACHE_HOME=home) == (20, False)


def test_no_kernel_of_the_package_uses_numbas_own_cache():
    users = [path.name for path in PACKAGE.rglob("*.py") if "cache=True" in path.read_text(encoding="utf-8")]
    assert users == ["jit.py"]

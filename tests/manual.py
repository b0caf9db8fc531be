"""Reading examples out of the README and the docs."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"))


def commands(page):
    """Installing and testing are left to CI, which runs the README's own line."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    for command in (shlex.split(part) for line in lines for part in line.split("&&")):
        name = Path(command[0]).name
        if name in ("recbole-vq", "curl"):
            yield [name, *command[1:]]
        elif "run_recbole_vq.py" in command:
            yield ["recbole-vq", *command[2:]]
        else:
            assert re.search("venv|pip install|pytest", " ".join(command)), command

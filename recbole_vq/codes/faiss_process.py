"""Where faiss runs: on Linux in this process, and elsewhere in a child.

On macOS, and with some of their wheels on Windows, faiss and torch each bring an OpenMP library, and a process that
uses both crashes. So no module imports faiss at its top: a function that needs it imports it itself, and is called
through `with_faiss`.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from recbole_vq.errors import RecboleVQError

APART = sys.platform != "linux"

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def with_faiss(function: Callable[Arguments, Result], *values: Arguments.args, **options: Arguments.kwargs) -> Result:
    """Call `function` where faiss runs. Its module must not import torch, and its values must pickle."""
    if not APART:
        return function(*values, **options)
    # A child of multiprocessing would import the user's script again, and torch with it.
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps((function, values, options)),
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        check=False,
    )
    if child.returncode:
        raise RecboleVQError(
            f"The process that runs faiss ended with status {child.returncode}. Run recbole-vq doctor."
        )
    result, error = pickle.loads(child.stdout)
    if error:
        raise error
    return result


def _answer() -> None:
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as parent:
        # What faiss prints must not mix with the answer.
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        function, values, options = pickle.load(sys.stdin.buffer)
        outcome: tuple[object, Exception | None]
        try:
            outcome = function(*values, **options), None
        except Exception as error:
            outcome = None, error
        pickle.dump(outcome, parent)


if __name__ == "__main__":
    _answer()

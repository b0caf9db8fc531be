"""The processes that torchrun starts. The first does the whole job, and gives the others orders.

So no other process reads the data, validates or writes, and the code of a job is that of one process.
"""

import atexit
import io
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import cloudpickle
import torch
from torch import Tensor, distributed

from recbole_vq.errors import RecboleVQError, SettingsError
from recbole_vq.plugin.training.threads import sharing_cores

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_LONGEST_WAIT = timedelta(days=7)
"""For the first process, while it encodes text, validates or fits a ranker."""


class Team:
    """Every process calls the same methods in the same order. Messages go over gloo, whatever the device."""

    def __init__(self) -> None:
        self.rank, self.size = distributed.get_rank(), distributed.get_world_size()
        self._group: Any = distributed.new_group(backend="gloo", timeout=_LONGEST_WAIT)

    def send(self, value: Any) -> None:
        """From the first process, to a `receive` in each of the others."""
        message = io.BytesIO()
        try:
            torch.save(value, message, pickle_module=cloudpickle, pickle_protocol=pickle.HIGHEST_PROTOCOL)
        except (pickle.PicklingError, TypeError, RuntimeError) as error:
            raise SettingsError(
                f"The model cannot be sent to the other processes: {error}. Run it without torchrun."
            ) from error
        self.from_first(message.tell())
        self._broadcast(torch.frombuffer(message.getbuffer(), dtype=torch.uint8))

    def receive(self) -> Any:
        """What lay on the first process's GPU lies on this one's."""
        size = self.from_first(0)
        # Written in place, since a data set is too large to copy lightly.
        message = io.BytesIO(bytes(size))
        self._broadcast(torch.frombuffer(message.getbuffer(), dtype=torch.uint8))
        return torch.load(
            message,
            map_location=lambda storage, place: storage if place == "cpu" else storage.cuda(),  # type: ignore
            weights_only=False,
        )

    def order(self, task: Callable[["Team"], None]) -> None:
        """Have the others call `task`."""
        self.send((task, None))

    def from_first(self, number: int) -> int:
        return int(self._broadcast(torch.tensor(number)))

    def mean(self, value: Tensor) -> Tensor:
        total = value.detach().to("cpu", torch.float64, copy=True)
        distributed.all_reduce(total, group=self._group)
        return (total / self.size).to(value)

    def wait_for_all(self) -> None:
        distributed.barrier(self._group)

    def close(self) -> None:
        """The connections end with the group's last reference, and whoever waits on one then gets an error."""
        distributed.destroy_process_group(self._group)
        del self._group

    def _broadcast(self, tensor: Tensor) -> Tensor:
        distributed.broadcast(tensor, src=0, group=self._group)
        return tensor


_team: ContextVar[Team | None] = ContextVar("team", default=None)


def current_team() -> Team | None:
    """That of the job in progress, if it has several processes."""
    return _team.get()


def process_count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else int(os.environ.get("WORLD_SIZE", "1"))


def refuse_several(job: str, remedy: str = "") -> None:
    """For a job that each process would do again, in the same folder."""
    if (count := process_count()) > 1:
        raise SettingsError(f"{job} cannot be shared out among {count} processes. Run it without torchrun{remedy}.")


def shared_job(job: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Of several processes, only the first calls `job`. All return its result. Each shares its machine's cores."""

    @wraps(job)
    @sharing_cores()
    def shared(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        if process_count() == 1 or current_team():
            return job(*arguments, **options)
        with _joined() as team:
            if team.rank > 0:
                return _follow(team)
            result = job(*arguments, **options)
            team.send((None, result))
            return result

    return shared


def _follow(team: Team) -> Any:
    # The module of a user's class may lie there, as for `import_class`.
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    while True:
        task, result = team.receive()
        if task is None:
            return result
        task(team)


@contextmanager
def _joined() -> Iterator[Team]:
    if not distributed.is_initialized():
        # It stays for later jobs: a second one would find the first one's addresses in torchrun's store.
        distributed.init_process_group("gloo")
        atexit.register(lambda: distributed.is_initialized() and distributed.destroy_process_group())
    team = Team()
    token = _team.set(team)
    try:
        yield team
    except RuntimeError as error:
        # gloo has no class for a lost connection.
        if "gloo/transport" not in str(error):
            raise
        raise RecboleVQError(f"Process {team.rank} stops, because another has. See that one's error.") from error
    finally:
        _team.reset(token)
        team.close()

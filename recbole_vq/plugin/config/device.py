"""Choosing the device. RecBole's way overwrites CUDA_VISIBLE_DEVICES and ignores `use_gpu`."""

import os

import torch

from recbole_vq.errors import SettingsError


def choose_device(gpu_id: str | None, use_gpu: bool) -> torch.device:
    """The first GPU of `gpu_id`, or under torchrun the one at this process's local rank.

    The default, 0, asks for nothing in particular: it gives each process its own GPU, and the CPU if there is none.
    """
    numbers = [int(part) for part in (gpu_id or "").split(",") if part.strip()]
    if not use_gpu or numbers in ([], [-1]):
        return torch.device("cpu")
    # A driver that is too old lets torch count devices that it cannot use.
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if not count and numbers[0] == 0:
        return torch.device("cpu")
    rank = int(os.environ.get("LOCAL_RANK", "0"))
    if numbers != [0] and rank >= len(numbers):
        raise SettingsError(f"gpu_id={gpu_id} names fewer GPUs than there are processes. Name one for each, as in 2,3.")
    number = rank if numbers == [0] else numbers[rank]
    if number >= count:
        raise SettingsError(
            f"There is no GPU {number}: this machine has {count}. Change --gpu_id, or set --use_gpu=False."
        )
    return torch.device("cuda", number)

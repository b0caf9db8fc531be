"""What `doctor` finds out about a machine and an install. It asks no network, and works where a library is broken."""

import os
import platform
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Callable, Iterator
from importlib import metadata
from typing import NamedTuple

_NEEDED_BY = {"": "", "serve": "serve", "tune": "tune", "dask": "recommend --scheduler"}
"""The command that each extra is for."""
_REINSTALL = "Install recbole-vq again, into a new virtual environment."
_LIBRARIES = "import faiss", "import pyarrow, numba, recbole_vq.config, sentence_transformers"
"""Each is tried in a process of its own, since a clash of compiled libraries ends the process that meets it."""
_LITTLE_DISK = 2**30
_VECTOR_FEATURES = ("avx2", "avx512f", "avx512vbmi", "avx512vpopcntdq", "avx512bf16", "neon", "sve")
_LOOK_UPS = {"avx512vbmi": "AVX-512 VBMI", "avx2": "AVX2", "neon": "NEON"}
"""The instructions for which `search/shuffles.py` has a table look-up, the best first."""


class Finding(NamedTuple):
    """`cure` is empty where nothing is wrong."""

    subject: str
    state: str
    cure: str = ""


def examine() -> Iterator[Finding]:
    yield Finding("system", f"{platform.platform()}, Python {platform.python_version()}")
    yield from _guarded("versions", _versions)
    yield (libraries := _libraries())
    if not libraries.cure:
        yield from _guarded("processor", _processor)
        yield from _guarded("GPU", _gpus)
        yield from _guarded("kernels", _kernels)
    yield from _guarded("cache", _cache)
    yield from _guarded("text encoder", _text_encoder)


def _guarded(subject: str, check: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    try:
        yield from check()
    except Exception as error:
        yield Finding(subject, f"cannot be examined: {error}", _REINSTALL)


def _versions() -> Iterator[Finding]:
    from packaging.requirements import Requirement

    yield Finding("recbole-vq", metadata.version("recbole-vq"))
    for needed in map(Requirement, metadata.requires("recbole-vq") or ()):
        extras = [extra for extra in _NEEDED_BY if not needed.marker or needed.marker.evaluate({"extra": extra})]
        if not extras:
            continue
        install = f'pip install "{needed.name}{needed.specifier}"'
        try:
            version = metadata.version(needed.name)
        except metadata.PackageNotFoundError:
            optional = Finding(needed.name, f"not installed; only recbole-vq {_NEEDED_BY[extras[0]]} needs it")
            yield optional if extras[0] else Finding(needed.name, "not installed", install)
        else:
            yield Finding(needed.name, version, "" if needed.specifier.contains(version, prereleases=True) else install)


def _libraries() -> Finding:
    for statement in _LIBRARIES:
        child = subprocess.run([sys.executable, "-c", statement], capture_output=True, text=True, errors="replace")
        if child.returncode:
            reason = [f"status {child.returncode}", *child.stderr.strip().splitlines()][-1]
            return Finding("libraries", f"`{statement}` fails: {reason}", _REINSTALL)
    return Finding("libraries", "all load")


def _processor() -> Iterator[Finding]:
    import psutil
    import torch
    from llvmlite.binding import get_host_cpu_features

    from recbole_vq.families.sequence.nn.precision import has_bfloat16
    from recbole_vq.kernels.threads import thread_count

    cores, threads = psutil.cpu_count(), (torch.get_num_threads(), thread_count())
    crowded = "More threads than cores are slower. Lower OMP_NUM_THREADS and NUMBA_NUM_THREADS."
    state = f"{cores}; torch uses {threads[0]} and the kernels use {threads[1]}"
    yield Finding("cores", state, crowded if cores and max(threads) > cores else "")
    memory = psutil.virtual_memory()
    yield Finding("memory", f"{memory.total / 2**30:.1f} GiB, of which {memory.available / 2**30:.1f} are free")
    features = get_host_cpu_features()
    yield Finding("vector instructions", " ".join(filter(features.get, _VECTOR_FEATURES)) or "none known")
    look_ups = [name for feature, name in _LOOK_UPS.items() if features.get(feature)]
    search = f"64 items at once, with {look_ups[0]}" if look_ups else "one item at a time"
    yield Finding("search of item codes", search)
    yield Finding("training on the CPU", "in bfloat16" if has_bfloat16(torch.device("cpu")) else "in float32")


def _gpus() -> Iterator[Finding]:
    import torch

    if torch.cuda.is_available():
        for number in range(torch.cuda.device_count()):
            gpu = torch.cuda.get_device_properties(number)
            yield Finding(f"GPU {number}", f"{gpu.name}, {gpu.total_memory / 2**30:.0f} GiB")
    elif os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        yield Finding("GPU", "hidden by CUDA_VISIBLE_DEVICES")
    elif not shutil.which("nvidia-smi"):
        yield Finding("GPU", "none of NVIDIA's, so the CPU is used")
    elif torch.version.cuda:
        cure = "Update NVIDIA's driver, or install a torch for the CUDA version that nvidia-smi shows."
        yield Finding("GPU", f"torch, built for CUDA {torch.version.cuda}, cannot use the driver", cure)
    else:
        cure = "To train on the GPU, install a CUDA build of torch; pytorch.org gives the command."
        yield Finding("GPU", "NVIDIA's driver is here, but this torch is built for the CPU alone", cure)


def _kernels() -> Iterator[Finding]:
    from recbole_vq.kernels.jit import can_keep_kernels

    if not can_keep_kernels():
        yield Finding("kernels", "compiled again in every run", "Set NUMBA_CACHE_DIR to a writable folder.")
    else:
        yield Finding("kernels", "compiled once, and kept")


def _cache() -> Iterator[Finding]:
    from recbole_vq.codes.cache import Cache

    cache = Cache()
    try:
        cache.check()
    except (sqlite3.Error, OSError) as error:
        cure = "Set RECBOLE_VQ_CACHE to a writable folder on a local disk. A damaged file can safely be deleted."
        yield Finding("cache", f"{cache.path} cannot be used: {error}", cure)
        return
    size, free = cache.path.stat().st_size, shutil.disk_usage(cache.path.parent).free
    cure = "Free some disk space, or set RECBOLE_VQ_CACHE to a folder on another disk." if free < _LITTLE_DISK else ""
    yield Finding("cache", f"{cache.path}, {size / 2**20:,.0f} MiB, with {free / 2**30:,.1f} GiB free", cure)


def _text_encoder() -> Iterator[Finding]:
    from huggingface_hub import constants, try_to_load_from_cache

    from recbole_vq.plugin.settings_files import read_settings
    from recbole_vq.settings.props import props_folder

    name = read_settings(props_folder() / "VQRecPlus.yaml")["text_encoder"]
    if all(isinstance(try_to_load_from_cache(name, file), str) for file in ("modules.json", "model.safetensors")):
        yield Finding("text encoder", f"{name} is in {constants.HF_HUB_CACHE}")
    else:
        cure = "Unset HF_HUB_OFFLINE for one run, or pass an encoder's folder as --text_encoder."
        state = f"{name} is not here yet; the first run that needs it downloads it"
        yield Finding("text encoder", state, cure if constants.HF_HUB_OFFLINE else "")

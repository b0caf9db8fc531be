"""When training multiplies in bfloat16. Evaluation and serving always use float32."""

import os

import torch

# On a CPU, oneDNN and torch's wrapper of it each keep a kernel for the last 1,024 shapes. Packed batches seldom repeat
# a shape, so those would fill a gigabyte for nothing. The limits are read at the first product.
for _limit in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_limit, "32")


def mixed_precision(device: torch.device, enable_amp: bool | str) -> torch.autocast:
    """Autocast as `enable_amp` says; "auto" means wherever the hardware has bfloat16 instructions."""
    enabled = has_bfloat16(device) if enable_amp == "auto" else bool(enable_amp)
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=enabled)


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # Older releases of torch cannot say, and emulated bfloat16 is slower than float32.
    return hasattr(torch.cpu, "get_capabilities") and bool(torch.cpu.get_capabilities().get("avx512_bf16"))

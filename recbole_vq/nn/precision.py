"""When training multiplies in bfloat16. Evaluation and serving always use float32."""

import torch


def mixed_precision(device: torch.device, enable_amp: bool | str) -> torch.autocast:
    """Autocast as `enable_amp` says; "auto" means wherever the hardware has bfloat16 instructions."""
    enabled = _has_bfloat16(device) if enable_amp == "auto" else bool(enable_amp)
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=enabled)


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # Older releases of torch cannot say, and emulated bfloat16 is slower than float32.
    return hasattr(torch.cpu, "get_capabilities") and bool(torch.cpu.get_capabilities().get("avx512_bf16"))

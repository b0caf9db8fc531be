"""Dropout whose mask is cheap to draw on a CPU, where torch's own takes longer than the matrix products."""

import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    """Takes four 16-bit draws from each 64-bit random word."""

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or self.p == 0 or values.device.type != "cpu":
            return super().forward(values)
        words = torch.empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16)[: values.numel()].view(values.shape)
        dropped = min(round(self.p * 2**16), 2**16 - 1)
        mask = torch.ge(draws, dropped - 2**15, out=draws).to(values.dtype)
        return values * mask.mul_(2**16 / (2**16 - dropped))

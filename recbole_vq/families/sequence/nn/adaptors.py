"""Item vectors from frozen text vectors, as the rivals of VQ-Rec make them."""

import torch
from torch import Tensor, nn

from recbole_vq.families.sequence.nn.dropout import Dropout


class MixtureAdaptor(nn.Module):
    """UniSRec: a softmax-gated mix of experts, each a learned shift and a linear map of the vector [items, width]."""

    def __init__(self, width: int, hidden: int, *, experts: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.shifts = nn.Parameter(torch.zeros(experts, width))
        self.maps = nn.Linear(width, experts * hidden, bias=False)
        self.gate = nn.Parameter(torch.zeros(width, experts))
        self.gate_noise = nn.Parameter(torch.zeros(width, experts))

    def forward(self, vectors: Tensor) -> Tensor:
        logits = vectors @ self.gate
        if self.training:
            logits = logits + torch.randn_like(logits) * (nn.functional.softplus(vectors @ self.gate_noise) + 0.01)
        # (x - b_e) W_e = x W_e - b_e W_e, so one product serves all experts.
        experts, width = self.shifts.shape
        shifts = torch.einsum("ew,ehw->eh", self.shifts, self.maps.weight.view(experts, -1, width))
        outputs = self.maps(self.dropout(vectors)).view(len(vectors), experts, -1)
        gates = logits.softmax(-1)
        return (gates.to(outputs.dtype).unsqueeze(-1) * outputs).sum(1) - gates @ shifts

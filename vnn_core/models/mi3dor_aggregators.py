"""How the entrants of SHREC'20 MI3DOR merged a shape's views. Each maps (B, V, D) to (B, size)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from vnn_core.models.config import HeadConfig


class SelfAttention(nn.Module):
    """Adds to each vector of a set (B, N, D) what it finds in the others."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.project = nn.Linear(size, 3 * size)

    def forward(self, vectors: Tensor) -> Tensor:
        queries, keys, values = self.project(vectors[:, None]).chunk(3, dim=3)
        return vectors + functional.scaled_dot_product_attention(queries, keys, values)[:, 0]


class BothWays(nn.Module):
    """A bidirectional LSTM. Both directions' outputs form one sequence, (B, 2V, size)."""

    def __init__(self, input_size: int, size: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(input_size, size, batch_first=True, bidirectional=True)

    def forward(self, sequence: Tensor) -> Tensor:
        with torch.autocast(sequence.device.type, enabled=False):
            return torch.cat(self.lstm(sequence.float())[0].chunk(2, dim=2), 1)


class ViewSet(nn.Module):
    """VSE: the mean of the views, after self-attention, an LSTM or nothing."""

    def __init__(self, config: HeadConfig, input_size: int) -> None:
        super().__init__()
        self.output_size = input_size
        self.mix: nn.Module = nn.Identity()
        if config.aggregator == "vse-attention":
            self.mix = SelfAttention(input_size)
        elif config.aggregator == "vse-lstm":
            self.mix, self.output_size = BothWays(input_size, config.width), config.width

    def forward(self, views: Tensor) -> Tensor:
        return self.mix(views).mean(1)


class ViewSequences(nn.Module):
    """VSQ: an LSTM of its own for each of the equal `sequences`, then attention across them."""

    def __init__(self, config: HeadConfig, input_size: int) -> None:
        super().__init__()
        self.output_size = config.width
        attends = config.aggregator == "vsq-attention"
        self.readers = nn.ModuleList(
            nn.Sequential(
                BothWays(input_size, config.width),
                SelfAttention(config.width) if attends else nn.Identity(),
            )
            for _ in range(config.sequences)
        )
        self.across = SelfAttention(config.width)

    def forward(self, views: Tensor) -> Tensor:
        sequences = zip(self.readers, views.chunk(len(self.readers), dim=1), strict=True)
        return self.across(torch.stack([read(run).mean(1) for read, run in sequences], 1)).mean(1)


class ViewGroups(nn.Module):
    """GVCNN: views of like score form a group, and groups are weighed by their mean score."""

    def __init__(self, config: HeadConfig, input_size: int) -> None:
        super().__init__()
        self.score, self.output_size = nn.Linear(input_size, 1), input_size

    def forward(self, views: Tensor) -> Tensor:
        strength = self.score(views).float().abs() + 1e-6
        scores = strength / (1 + strength)
        bins = (scores * views.shape[1]).floor()
        together = (bins == bins.transpose(1, 2)).float()
        weights = together @ scores / together.sum(2, keepdim=True).square()
        return (weights * views).sum(1) / weights.sum(1)

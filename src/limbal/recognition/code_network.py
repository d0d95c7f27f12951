"""The network that turns a strip into an iris code, and decides which of its bits to trust."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from limbal.analysis.network import Residual, block

CODE_ROWS, CODE_BITS = 16, 4  # rows across the iris and bits in each, which fill one 64-bit word at each angle
TRUSTED = 0.5  # the size of response above which a bit is kept
FOREIGN = 0.0  # the logit above which a cell is left out
WRAP = 32  # columns that are repeated at each end of the strip


class CodeNetwork(nn.Module):
    """Local features, and a wider view from which to tell lashes, glare and foreign patterns from the iris."""

    def __init__(self) -> None:
        super().__init__()
        self.near = nn.Sequential(block(3, 16, kernel=4, stride=2), block(16, 32, kernel=4, stride=2), Residual(32))
        self.wide = nn.Sequential(block(32, 40, stride=2), block(40, 48, stride=2), Residual(48))
        self.whole = nn.Conv2d(48, 48, 1)
        self.context = nn.Sequential(block(48, 48), nn.Conv2d(48, 32, 1))
        self.mix = block(32, 32)
        self.responses = nn.Conv2d(32, 3 * CODE_BITS + 1, (1, 3), padding=(0, 1))

    def forward(self, pixels: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """From strips and masks (B, 64, 512) to responses (B, 16, 4, 256) and a foreign pattern's logits (B, 16, 128).

        Responses are 0 where the iris is hidden, or has such a pattern over it.
        """
        pixels, mask = (F.pad(part[:, None], (WRAP, WRAP, 0, 0), "circular") for part in (pixels, mask))
        near = self.near(_inputs(pixels, mask).contiguous(memory_format=torch.channels_last))
        wide = self.wide(near)
        context = self.context(wide + self.whole(wide.mean((2, 3), keepdim=True)))
        features = self.mix(near + F.interpolate(context, near.shape[2:], mode="bilinear"))
        values, trust, foreign = self.responses(features).float().split([2 * CODE_BITS, CODE_BITS, 1], dim=1)
        values = values.unflatten(1, (2, CODE_BITS)) * (2 * trust.sigmoid() * (foreign < FOREIGN))[:, None]
        shown = (F.avg_pool2d(mask, (4, 2)) > 0.4).transpose(1, 2)
        responses = values.permute(0, 3, 2, 4, 1).flatten(3) * shown  # each cell gives two angles
        return responses[..., WRAP // 2 : -WRAP // 2], foreign[:, 0, :, WRAP // 4 : -WRAP // 4]


def _inputs(pixels: Tensor, mask: Tensor) -> Tensor:
    """The texture against the whole strip's contrast and against its neighbourhood's, and the mask."""

    def local_mean(values: Tensor) -> Tensor:
        sums = F.avg_pool2d(F.avg_pool2d(torch.cat([values * mask, mask], dim=1), (4, 8)), 3, 1, 1)
        return F.interpolate(sums[:, :1] / (sums[:, 1:] + 1e-3), values.shape[2:], mode="bilinear")

    logarithm = (pixels + 0.03).log()
    texture = (logarithm - local_mean(logarithm)) * (2 * mask).clamp(max=1)
    size = texture.abs()
    overall = (size * mask).sum((2, 3), keepdim=True) / (mask.sum((2, 3), keepdim=True) + 1) + 1e-4
    return torch.cat([(texture / overall).asinh(), (texture / (2 * local_mean(size) + 0.2 * overall)).tanh(), mask], 1)

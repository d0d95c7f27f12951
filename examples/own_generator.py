"""Any `torch.nn.Module` from a latent to an image (H, W) of 0 to 1 is a decoder: here, one that warps a picture."""

import torch
import torch.nn.functional as F

import limbal


class Warper(torch.nn.Module):
    """Stands for your own trained network. Its latent is a coarse field of displacements."""

    def __init__(self, picture: torch.Tensor) -> None:
        super().__init__()
        self.register_buffer("picture", picture[None, None])
        self.register_buffer("grid", F.affine_grid(torch.eye(2, 3)[None], [1, 1, *picture.shape], align_corners=False))

    def forward(self, latent: torch.Tensor) -> torch.Tensor:
        field = F.interpolate(0.01 * latent.view(1, 2, 12, 16), self.picture.shape[2:], mode="bicubic")
        grid = self.grid + field.permute(0, 2, 3, 1)
        return F.grid_sample(self.picture, grid, padding_mode="border", align_corners=False)[0, 0]


start = limbal.edit(0)
network = Warper(torch.from_numpy(start.image) / 255).eval()
target = start.measured.pupil_ratio + 5
result = limbal.edit(limbal.Decoder(network, start=torch.zeros(2 * 12 * 16)), pupil_ratio=target)
print(
    f"pupil ratio {start.measured.pupil_ratio:.1f} to {result.measured.pupil_ratio:.1f} in {result.steps} steps, "
    f"identity distance {result.identity_distance:.3f}"
)

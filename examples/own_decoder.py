"""Edit through a decoder of your own: here, a tone curve and a vignette over one picture."""

import torch

import limbal

picture = torch.from_numpy(limbal.edit(0).image) / 255
y, x = torch.meshgrid(torch.linspace(-1, 1, 480), torch.linspace(-1, 1, 640), indexing="ij")


def relight(latent: torch.Tensor) -> torch.Tensor:
    gamma, vignette = (0.3 * latent).exp()
    return picture.clamp(min=1e-3) ** gamma * vignette ** -(x**2 + y**2)


def brightness(image: torch.Tensor) -> torch.Tensor:
    return 255 * image.mean()


result = limbal.edit(limbal.Decoder(relight, start=torch.zeros(2)), custom={brightness: 90})
print(f"brightness {result.image.mean():.1f} in {result.steps} steps, identity distance {result.identity_distance:.3f}")

"""Fitting a scene to a photograph, and taking its textures from the pixels."""

from dataclasses import replace

import torch
from torch import Tensor

from limbal.analysis.lifting.geometry import fit_geometry
from limbal.analysis.lifting.layers import take_textures
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.segmenter import default_segmenter
from limbal.eye.scene import Scene


@torch.no_grad()
def lift(image: Tensor, found: Segmentation | None = None) -> Scene:
    """The scene whose render is this image (H, W). `found` is the image's segmentation, if it is at hand."""
    found = found or default_segmenter()(image)
    scene = fit_geometry(image, found)
    textures, invented = take_textures(image, found, scene)
    return replace(scene, textures=textures, invented=invented)

"""Finding the focus that gives a sharpness, on the iris alone, so that the whole image is drawn and segmented once."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from limbal.analysis.attributes import masked_sharpness
from limbal.analysis.segmentation import Segmentation, pixel_grid
from limbal.editing.attributes import BLUR_SLOPE, FOCUS
from limbal.editing.carrying import carried_segmentation
from limbal.editing.problem import Goal
from limbal.editing.scene_decoder import SceneDecoder
from limbal.eye import sensor

SECANT_STEPS = 4
NEAR = 0.25  # of the tolerance; the rest allows for the mask that the segmenter will find


@torch.no_grad()
def focused(decoder: SceneDecoder, start: Segmentation, goal: Goal, latent: Tensor) -> Tensor:
    """The latent with the focus at which its image, under the carried mask, has the goal's sharpness."""
    scene = decoder.scene_at(latent)
    if scene.camera.vignetting:  # A part of the frame would get all of it.
        return latent
    found = carried_segmentation(start, decoder.origin, scene)
    light, mask = decoder.light(scene)[found.window()], found.mask_at(*pixel_grid(*found.window()))

    def read(variance: float) -> float:
        image = sensor.capture(light, replace(scene.camera, defocus=variance, stuck=None))
        return float(masked_sharpness(F.pad((255 * image).round()[None], (4, 4, 4, 4), "replicate")[0], mask))

    low, high = (float(decoder.scene.camera.defocus + end) for end in FOCUS.limits(decoder))
    value, slope = read(variance := float(scene.camera.defocus)), BLUR_SLOPE
    for _ in range(SECANT_STEPS):
        step = min(max(variance - goal.change(value) / slope, low), high) - variance
        if goal.excess(value) < NEAR or not step:
            break
        before, value = value, read(variance := variance + step)
        if (slope := (goal.change(value) - goal.change(before)) / step) < 0.01:  # Noise or a glint decides it.
            return latent
    return latent + decoder.latent_of(focus=variance - float(scene.camera.defocus))

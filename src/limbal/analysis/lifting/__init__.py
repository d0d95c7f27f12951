"""Fitting a scene to a photograph, and taking its textures from the pixels."""

from dataclasses import replace

import torch

from limbal.analysis.inputs import ImageLike
from limbal.analysis.lifting.eyeball import take_eyeball
from limbal.analysis.lifting.filling import dead_lines, sensor_noise
from limbal.analysis.lifting.front import invented_face, take_front
from limbal.analysis.lifting.geometry import fit_anatomy, fit_geometry
from limbal.analysis.lifting.window import open_window
from limbal.analysis.resampling import to_tensor
from limbal.analysis.segmentation import Segmentation
from limbal.analysis.segmenter import default_segmenter
from limbal.eye.scene import Anatomy, Scene


@torch.no_grad()
def lift(
    image: ImageLike, found: Segmentation | None = None, anatomy: Anatomy | None = None, *, whole_eye: bool = False
) -> Scene:
    """The scene whose render is this image.

    Args:
        image: A path, a uint8 array (H, W), a Pillow image or a tensor.
        found: Its segmentation, if that is at hand.
        anatomy: One image does not tell an eye's size or cornea, so by default they are average.
        whole_eye: Whether the sclera far from the iris is lifted too, so that it can turn under the lids.
    """
    image = to_tensor(image)
    found = found or default_segmenter()(image)
    scene = fit_geometry(image, found, anatomy or fit_anatomy(found))
    window = open_window(image, found, scene, reach=2.5 if whole_eye else 1.3)
    textures, invented = take_eyeball(window, scene)
    face, glints = take_front(window, replace(scene, textures=textures))
    stuck = torch.from_numpy(dead_lines(image.numpy()))
    return replace(
        scene,
        camera=scene.camera if stuck.isnan().all() else replace(scene.camera, stuck=stuck),
        source=scene.camera,
        grain=sensor_noise(image.numpy()),
        textures=replace(textures, face=face, glints=glints),
        invented=replace(invented, face=invented_face(window, scene)),
    )

"""Boundaries and labels, moved by an edit as its pixels were."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from limbal.analysis.network import CROP_REACH, CROP_SIZE
from limbal.analysis.segmentation import IRIS, OTHER, PUPIL, SCLERA, Segmentation, pixel_grid
from limbal.analysis.shapes import Ellipse, Eyelids
from limbal.eye import lids
from limbal.eye.correspondence import Points, on_cornea, on_face, on_iris, on_sclera
from limbal.eye.layer import Layer
from limbal.eye.render import glints, outlines, regions, view_plane
from limbal.eye.scene import Scene, as_tensor


def carried_segmentation(found: Segmentation, before: Scene, after: Scene) -> Segmentation:
    """The segmentation of one scene's image, in that of the other."""
    pupil = Ellipse.fit(torch.cat(on_iris(before, after, *found.pupil.points(32)[:, None])))
    if after.is_posed_as(before):
        return replace(found, pupil=pupil)
    iris = Ellipse.fit(outlines(after)[1])
    x = found.iris.centre[0] + found.iris.stretch[0].norm() * torch.linspace(-1.1, 1.1, 9)
    across, heights = on_face(before, after, x[None], torch.stack(found.eyelids.at(x)))
    curves = [Eyelids.fit(iris.centre[0], *lid, torch.ones(9)) for lid in zip(across, heights[:, None], strict=True)]
    eyelids = Eyelids(iris.centre[0], torch.cat([curve.coefficients for curve in curves]))
    with torch.no_grad():
        (left, top), pitch = (iris.centre - CROP_REACH * iris.radius).tolist(), 2 * CROP_REACH * iris.radius / CROP_SIZE
        steps = pitch * torch.arange(CROP_SIZE)
        places = (onto(after, before, left + steps[None], top + steps[:, None]) for onto in (on_face, on_cornea))
        clutter = torch.stack([found.clutter.at(*place, "bilinear")[channel] for channel, place in enumerate(places)])
    turn = [as_tensor(getattr(after.state, name) - getattr(before.state, name)) for name in ("gaze", "gaze_vertical")]
    moved = Layer(clutter, left, top, float(pitch))
    return replace(found, pupil=pupil, iris=iris, eyelids=eyelids, clutter=moved, gaze=found.gaze + torch.stack(turn))


@torch.no_grad()
def carried_labels(labels: np.ndarray, classes: np.ndarray, before: Scene, after: Scene) -> np.ndarray:
    """Any map (H, W) of one scene's image, in that of the other. `classes` are the four of the first image.

    A part of the eyeball that was hidden gets the label that most of that part has. Lashes and glints keep their own
    labels only where those differ from that of what they covered.
    """
    x, y = pixel_grid(*(slice(0, side) for side in labels.shape))
    on_skin = _pixels(on_face(after, before, x, y), labels.shape)
    carried, is_open = labels[on_skin], classes[on_skin] != OTHER
    if not is_open.any():
        return carried
    parts, (across, down) = regions(after), view_plane(after.camera)
    now = np.select([parts.pupil.numpy() > 0.5, parts.iris.numpy() > 0.5], [PUPIL, IRIS], SCLERA)
    passed = after.textures.face.at(*lids.face_at_rest(after, across, down), "bilinear")[0].numpy()
    on_ball = is_open & ((now != SCLERA) | (classes[on_skin] != SCLERA) | (passed > 0.5))

    points = x.expand(labels.shape)[on_ball][None], y.expand(labels.shape)[on_ball][None]
    part, usual = now[on_ball], np.array([_commonest(labels[classes == each], labels) for each in range(4)])
    inner, outer = (torch.cat(onto(after, before, *points)) for onto in (on_iris, on_sclera))
    source = _pixels(tuple(torch.where(torch.from_numpy(part == SCLERA), outer, inner)), labels.shape)
    in_front = np.minimum(_passed(before), 1 - glints(before, *view_plane(before.camera)).numpy()) < 0.5
    was_hidden = (classes[source] == OTHER) | (in_front[source] & (labels[source] != usual[classes[source]]))
    values = np.where(was_hidden, usual[part], labels[source])

    reflected = _pixels(tuple(torch.cat(on_cornea(after, before, *points))), labels.shape)
    lash, glint = passed[on_ball] < 0.5, glints(after, across, down).numpy()[on_ball] > 0.5
    for front, place in (glint, reflected), (lash, tuple(index[on_ball] for index in on_skin)):
        values = np.where(front & (labels[place] != usual[classes[place]]), labels[place], values)
    carried[on_ball] = values
    return carried


def _passed(scene: Scene) -> np.ndarray:
    return scene.textures.face.at(*lids.face_at_rest(scene, *view_plane(scene.camera)), "bilinear")[0].numpy()


def _pixels(points: Points | tuple[Tensor, ...], shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """The rows and columns of the nearest pixels."""
    places = torch.broadcast_tensors(*points)[::-1]
    return tuple(
        v.nan_to_num().round().clamp(0, side - 1).long().numpy() for v, side in zip(places, shape, strict=True)
    )


def _commonest(values: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    kinds, counts = np.unique(values if values.size else otherwise, return_counts=True)
    return kinds[counts.argmax()]

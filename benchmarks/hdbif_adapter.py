"""HDBIF as a matcher that shares nothing with Limbal: its CCNet mask, circles fitted to that, and its ICA filters.

$HDBIF is a checkout of github.com/CVRL/RaspberryPiOpenSourceIris, whose network's code is run. Its own Hough circles
are whole pixels at half size, which would hide a small difference. So they are fitted by RANSAC, and then to the edges.

    limbal evaluate DATA --matcher benchmarks/hdbif_adapter.py:HDBIF -o DIR
"""

import os
import runpy
import warnings
from pathlib import Path

import cv2
import numpy as np
import torch
from scipy.io import loadmat

ROWS, ANGLES, SHIFTS, MARGIN = 64, 512, 16, 8


def circles_through(points):
    """The least-squares (x, y, radius) of each set of points (..., n, 2)."""
    terms = np.concatenate([2 * points, np.ones_like(points[..., :1])], axis=-1)
    x, y, rest = np.moveaxis((np.linalg.pinv(terms) @ (points**2).sum(-1, keepdims=True))[..., 0], -1, 0)
    return np.stack([x, y, np.sqrt(np.abs(rest + x**2 + y**2))], axis=-1)


def misses(circles, points):
    return np.abs(np.linalg.norm(points - circles[..., None, :2], axis=-1) - circles[..., None, 2])


def ransac(points, radii):
    circles = circles_through(points[np.random.default_rng(0).integers(len(points), size=(300, 3))])
    best = circles[
        ((misses(circles, points) < 2).sum(1) * (radii[0] < circles[:, 2]) * (circles[:, 2] < radii[1])).argmax()
    ]
    for _ in range(4):
        best = circles_through(points[misses(best, points) < 3])
    return best


def rubber_sheet(image, pupil, limbus, rows=ROWS):
    angles, shares = np.linspace(0, 2 * np.pi, ANGLES, endpoint=False), (np.arange(rows)[:, None] + 0.5) / rows
    x, y, radius = (inner + shares * (outer - inner) for inner, outer in zip(pupil, limbus, strict=True))
    maps = np.float32([x + radius * np.cos(angles), y + radius * np.sin(angles)])
    return cv2.remap(image.astype(np.float32), *maps, cv2.INTER_LINEAR)


def integro_differential(image, circle, reach, angles, blur):
    """Daugman's operator: the circle near this one across which the greys at these angles rise most."""
    greys, heading = (
        cv2.GaussianBlur(image.astype(np.float32), (0, 0), blur),
        np.array([np.cos(angles), np.sin(angles)]),
    )
    for step in reach / 4, reach / 16:
        tried = circle + step * (np.indices((9, 9, 9)).reshape(3, -1).T - 4)
        inner, outer = (
            cv2.remap(
                greys, *np.float32(tried.T[:2, :, None] + (tried[:, 2:] + side) * heading[:, None]), cv2.INTER_LINEAR
            )
            for side in (-blur, blur)
        )
        circle = tried[np.tanh(3 * np.log((outer + 5) / (inner + 5))).mean(1).argmax()]
    return circle


class HDBIF:
    def __init__(self):
        checkout = Path(os.environ["HDBIF"])
        with warnings.catch_warnings(action="ignore"):
            self.network = runpy.run_path(str(checkout / "CCNet/modules/network.py"))["UNet"](2, 1).eval()
        self.network.load_state_dict(torch.load(checkout / "CCNet/model_epoch_1500.pb", "cpu", weights_only=True))
        filters = loadmat(checkout / "recognition/ICAtextureFilters_15x15_7bit.mat")["ICAtextureFilters"]
        self.filters = np.moveaxis(filters, 2, 0).copy()

    @torch.no_grad()
    def segment(self, image):
        """The iris's mask, and the circles of the pupil and the limbus."""
        small = torch.from_numpy(cv2.resize(image, (320, 240), interpolation=cv2.INTER_AREA))[None, None] / 255
        odds = cv2.resize(
            self.network(small.contiguous(memory_format=torch.channels_last))[0].diff(dim=0)[0].numpy(),
            image.shape[::-1],
        )
        _, blobs, sizes, _ = cv2.connectedComponentsWithStats((odds > 0).view(np.uint8))
        mask = (blobs == 1 + sizes[1:, -1].argmax()).view(np.uint8)
        edge = np.argwhere(cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, np.ones((3, 3))))[::4, ::-1].astype(float)
        half = np.ptp(edge[:, 0]) / 2
        aside = np.abs(edge - edge.mean(0)) @ [1, -0.6] > 0  # and so not under a lid
        limbus = ransac(edge[aside], (0.8 * half, 1.3 * half))
        inner = edge[np.linalg.norm(edge - limbus[:2], axis=1) < 0.8 * limbus[2]]
        pupil, sides = ransac(inner, (0.15 * limbus[2], 0.75 * limbus[2])), np.linspace(-0.25, 1.0, 24)
        pupil = integro_differential(image, pupil, 0.06 * half, np.linspace(0, 2 * np.pi, 48), 0.012 * half)
        limbus = integro_differential(image, limbus, 0.08 * half, np.r_[sides, np.pi - sides], 0.025 * half)
        return mask, pupil, limbus

    def template(self, image):
        mask, *circles = self.segment(image)
        strip = np.pad(rubber_sheet(image, *circles), ((0, 0), (MARGIN, MARGIN)), "wrap")
        bits = np.stack([cv2.filter2D(strip, -1, each)[MARGIN:-MARGIN, MARGIN:-MARGIN] > 0 for each in self.filters])
        return np.packbits(bits, axis=0)[0], rubber_sheet(mask, *circles)[MARGIN:-MARGIN] > 0.5

    def distance(self, probe, reference):
        distances = []
        for shift in range(-SHIFTS, SHIFTS + 1):
            code, mask = (np.roll(part, shift, axis=1) for part in reference)
            both = mask & probe[1]
            distances.append((np.bitwise_count(code ^ probe[0]) * both).sum() / (len(self.filters) * both.sum()))
        return min(distances)

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import limbal
from limbal.analysis.destriping import destriped
from limbal.analysis.resampling import to_array, to_tensor
from limbal.analysis.segmenter import default_segmenter
from limbal.analysis.shapes import Ellipse
from limbal.eye.render import regions, render
from limbal.eye.sampling import sample


@pytest.mark.parametrize("gaze", [0, 30])
def test_the_four_classes_are_those_of_the_scene(gaze):
    scene = sample(3, gaze=gaze, moved=False)
    pupil, iris, below, above = (part.numpy() > 0.5 for part in vars(regions(scene)).values())
    true, found = below * above * np.select([pupil, iris], [3, 2], 1), limbal.segment(to_array(render(scene)))
    for label, least in (0, 0.97), (1, 0.8), (2, 0.93), (3, 0.95):
        assert ((found.classes == label) & (true == label)).sum() / (
            (found.classes == label) | (true == label)
        ).sum() > least
    assert (found.classes[found.mask] == 2).mean() > 0.999 and found.confidence > 0.9


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.floats(5, 300), st.floats(0.3, 0.95), st.floats(1, 179))
def test_a_boundary_has_the_axes_and_the_angle_of_its_ellipse(major, ratio, angle):
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    axes = np.array([[cos, sin], [-sin, cos]])  # counter-clockwise on screen, where y runs down
    stretch = torch.from_numpy(axes @ np.diag([major, ratio * major]) @ axes.T)
    boundary = limbal.Boundary.of(Ellipse(torch.zeros(2), stretch))
    assert (*boundary.axes, boundary.angle) == pytest.approx((major, ratio * major, angle), rel=1e-6)


@pytest.fixture(scope="module")
def seen(eye):
    return to_tensor(eye()), default_segmenter()(to_tensor(eye()))


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.floats(3, 30), st.floats(0, 6.28), st.floats(3, 10), st.booleans())
def test_banding_is_taken_out_of_the_iris(seen, period, phase, greys, is_across):
    image, found = seen
    wave = greys / 255 * (2 * torch.pi * torch.arange(image.shape[is_across]) / period + phase).sin()
    left = (destriped(image + (wave if is_across else wave[:, None]), found) - image)[found.mask > 0.5]
    assert left.std() < 0.25 * wave.std()


def test_an_image_with_no_banding_is_left_as_it_is(seen):
    assert torch.equal(destriped(*seen), seen[0])

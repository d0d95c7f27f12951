"""What `import limbal` gives: any form of image, and anyone's segmentation."""

import ast
import graphlib
import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import limbal
from limbal.analysis.shapes import Ellipse
from limbal.eye.render import outlines, regions, visible_iris

SOURCE = Path(limbal.__file__).parent


@pytest.mark.parametrize("name", sorted(set(limbal.__all__) - {"ATTRIBUTES", "Unwrapper"}))
def test_a_public_name_is_documented_and_typed(name):
    value = getattr(limbal, name)
    assert not value.__doc__.startswith(f"{name}(")  # which is what a dataclass makes up
    if inspect.isfunction(value):
        assert all(each.annotation is not each.empty for each in inspect.signature(value).parameters.values())


def test_no_modules_import_one_another_in_a_cycle():
    def name_of(path):
        return ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")

    def imports(node):
        """Those in functions too, but not those for a type checker alone."""
        if isinstance(node, ast.ImportFrom):
            yield from (
                f"{node.module}.{n.name}" if f"{node.module}.{n.name}" in paths else node.module for n in node.names
            )
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            yield from (name for child in ast.iter_child_nodes(node) for name in imports(child))

    paths = {name_of(path): path for path in SOURCE.rglob("*.py")}
    graph = {name: set(imports(ast.parse(path.read_text("utf-8")))) for name, path in paths.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) > len(paths)


FORMS = {
    "path": lambda image, path: path,
    "text": lambda image, path: str(path),
    "Pillow": lambda image, path: Image.open(path),
    "Pillow RGBA": lambda image, path: Image.fromarray(image).convert("RGBA"),
    "Pillow 16 bits": lambda image, path: Image.fromarray(image.astype(np.uint16) * 257),
    "bytes tensor": lambda image, path: torch.from_numpy(image).expand(3, -1, -1),
    "float tensor": lambda image, path: (torch.from_numpy(image)[None] / 255).requires_grad_(),
    "examination": lambda image, path: limbal.examine(image),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_an_image_gives_the_same_results(eye, tmp_path, form):
    image = eye()[100:380, 160:480].copy()
    limbal.write_image(tmp_path / "eye.png", image, note="")
    given = FORMS[form](image, tmp_path / "eye.png")
    assert limbal.measure(given) == limbal.measure(image)
    assert limbal.compare(given, image).distance == limbal.compare(image, image).distance
    assert (limbal.segment(given).classes == limbal.segment(image).classes).all()
    assert (limbal.edit(given, gaze=20).image == limbal.edit(image, gaze=20).image).all()


def test_an_error_names_a_path_once(eye, tmp_path):
    limbal.write_image(blank := tmp_path / "blank.png", np.zeros((99, 99), np.uint8), note="")
    gallery = limbal.Gallery(tmp_path / "gallery", create=True)
    jobs = limbal.measure, limbal.segment, limbal.segment_eyes, limbal.template, limbal.edit, limbal.frontalize
    for job in (*jobs, limbal.invert, gallery.identify, lambda path: limbal.compare(eye(), path)):
        with pytest.raises(limbal.NoIrisError) as refusal:
            job(blank)
        assert str(refusal.value) == f"{blank}: no iris found: the image is blank"


@pytest.mark.parametrize(
    "tensor", [torch.rand(2, 1, 50, 50), 255 * torch.rand(50, 50), torch.full((50, 50), torch.nan)]
)
def test_a_batch_or_a_tensor_on_another_scale_is_refused(tensor):
    with pytest.raises(limbal.LimbalError, match="expected one image as a tensor"):
        limbal.measure(tensor)


def marked(kind, scene):
    image, (pupil, iris, below, above) = limbal.render(scene), (p.numpy() > 0.5 for p in vars(regions(scene)).values())
    if kind == "classes":
        return limbal.segmentation_from_classes(image, below * above * np.select([pupil, iris], [3, 2], 1))
    if kind == "mask":
        return limbal.segmentation_from_mask(image, visible_iris(scene))
    circles = [(*each.centre.tolist(), float(each.mean_radius)) for each in map(Ellipse.fit, outlines(scene))]
    return limbal.segmentation_from_circles(
        image, *circles, visible_iris(scene) if kind == "circles and mask" else None
    )


@pytest.mark.parametrize(
    ("kind", "gaze"), [("classes", 0), ("classes", 40), ("mask", 0), ("circles", 0), ("circles and mask", 0)]
)
def test_marks_give_the_true_boundaries_and_a_match(eye, kind, gaze):
    for seed in range(2):
        found = marked(kind, scene := limbal.sample(seed, gaze=gaze))
        for ellipse, points in zip((found.pupil, found.iris), outlines(scene), strict=True):
            assert ellipse.distance(*points).abs().mean() < 1.5
        true, mask = visible_iris(scene), found.mask > 0.5
        assert (true & mask).sum() / (true | mask).sum() > (0.93 if "mask" in kind else 0.75)
        seen = limbal.examine(limbal.render(scene), found)
        assert [limbal.compare(seen, eye(other, 1)).match for other in range(2)] == [seed == 0, seed == 1]


def test_an_edit_keeps_to_a_users_own_boundaries(eye):
    own = limbal.measure(eye())
    pupil, iris = (own.pupil_x, own.pupil_y, own.pupil_radius), (own.iris_x, own.iris_y, 0.92 * own.iris_radius)
    result = limbal.edit(limbal.examine(eye(), limbal.segmentation_from_circles(eye(), pupil, iris)), pupil_ratio=60)
    assert result.measured.iris_radius == pytest.approx(iris[2], abs=0.1)
    assert limbal.measure(result.image).pupil_radius == pytest.approx(0.6 * iris[2], abs=2)


def test_any_function_is_a_segmenter(eye):
    def by_classes(image):
        return limbal.segmentation_from_classes(image, limbal.segment(image).classes)

    recogniser = limbal.Recogniser(segmenter=by_classes)
    assert recogniser.compare(eye(), eye(0, 1)).match
    assert recogniser.template(eye()).pipeline.segmenter.endswith("by_classes()")
    assert limbal.measure(limbal.edit(eye(), pupil_ratio=55, segmenter=by_classes).image).pupil_ratio == pytest.approx(
        55, abs=1.5
    )


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda image: limbal.segmentation_from_classes(image, image), "the classes 0 to 3"),
        (lambda image: limbal.segmentation_from_classes(image, 0 * image), "too little of a pupil"),
        (lambda image: limbal.segmentation_from_mask(image, 0 * image), "too little of a pupil"),
        (lambda image: limbal.segmentation_from_mask(image, image.T), "the image's shape"),
        (
            lambda image: limbal.segmentation_from_circles(image, (320, 240, 100), (320, 240, 40)),
            "a pupil inside an iris",
        ),
        (lambda image: limbal.examine(image[1:], limbal.examine(image).found), r"of the shape \(479, 640\)"),
        (lambda image: limbal.measure(image, segmenter=lambda pixels: pixels > 0.5), "expected a Segmentation"),
    ],
)
def test_marks_that_make_no_sense_are_refused(eye, make, cause):
    with pytest.raises(limbal.LimbalError, match=cause):
        make(eye())


@pytest.mark.skipif(sys.platform != "linux", reason="only GNU OpenMP spins without yielding")
def test_idle_threads_sleep_and_the_users_settings_stay():
    program = """
import os, resource, torch
torch.set_num_threads(2)
import limbal, limbal.jobs.threads
limbal.jobs.threads._is_busy = lambda: True
before = dict(os.environ)
limbal.measure(limbal.render(limbal.sample(0)))
assert torch.get_num_threads() == 2 and not {name for name in os.environ.keys() - before.keys() if "OMP" in name}
big, small, switches = torch.ones(200_000), torch.ones(9), resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
for _ in range(200):
    big.add_(1)
    for _ in range(50):
        small.add_(1)
assert resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw - switches > 100  # A thread that spins never gives way.
"""
    subprocess.run([sys.executable, "-c", program], env={"PYTHONPATH": str(SOURCE.parent)}, check=True)

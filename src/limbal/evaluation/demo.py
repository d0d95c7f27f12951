"""The demo: one generated eye, with each attribute edited down and up, and recognised from the side."""

from pathlib import Path
from typing import Any

from limbal.analysis.resampling import to_array
from limbal.editing.editor import Edit, Editor
from limbal.evaluation.page import write_page
from limbal.eye.render import render
from limbal.eye.sampling import sample
from limbal.io.files import refuse_overwrite
from limbal.io.images import write_image
from limbal.io.notes import synthetic_note
from limbal.jobs.progress import tracked
from limbal.recognition.frontal import frontalize
from limbal.recognition.pictures import disagreement_picture
from limbal.recognition.recogniser import Recogniser, compare, template
from limbal.recognition.unwrapping import elliptical

SIDEWAYS = 50  # degrees


def write_demo(folder: Path, seed: int = 0, *, force: bool = False) -> Path:
    """Write `index.html`, the eye that it starts from, `eye.png`, and `sideways.png`. Returns the page's path."""
    page, picture, side_picture = (folder / name for name in ("index.html", "eye.png", "sideways.png"))
    for path in (page, picture, side_picture):
        refuse_overwrite(path, force)
    editor = Editor(Editor(seed).image)  # lifted from its pixels, as a photograph would be
    start = editor.measured
    targets = {
        "pupil_ratio": (23, 62),
        "pupil_radius": (0.7 * start.pupil_radius, 1.3 * start.pupil_radius),
        "iris_radius": (0.8 * start.iris_radius, 1.2 * start.iris_radius),
        "sharpness": (start.sharpness / 4, (start.sharpness + 90) / 2),
        "eyelid_opening": (0.7 * start.eyelid_opening, min(1.1 * start.eyelid_opening, 2 * start.iris_radius - 1)),
        "gaze": (-40, 40),
    }
    rows = [
        (name, getattr(start, name), [(end, _edited(editor, name, end)) for end in map(round, ends)])
        for name, ends in tracked(targets.items(), "Editing")
    ]
    sideways, non_mated = (to_array(render(sample(eye, capture=1, gaze=SIDEWAYS))) for eye in (seed, seed + 1))
    probe = template(sideways)
    comparisons = {
        "This eye, traced through the cornea": compare(editor.template, probe),
        "This eye, unwrapped between two ellipses": Recogniser(unwrap=elliptical).compare(editor.image, sideways),
        "Another eye, traced through the cornea": compare(editor.template, non_mated),
    }
    off_angle = {
        "angle": SIDEWAYS,
        "image": sideways,
        "frontal": frontalize(sideways),
        "reference": frontalize(editor.image),
        "disagreement": disagreement_picture(editor.template.features, probe.features),
        "comparisons": comparisons,
    }
    for path, image in ((picture, editor.image), (side_picture, sideways)):
        write_image(path, image, note=synthetic_note(seed), force=force)
    threshold = editor.recogniser.matcher.threshold()
    write_page(
        page, "demo", force=force, seed=seed, original=editor.image, rows=rows, off_angle=off_angle, threshold=threshold
    )
    return page


def _edited(editor: Editor, attribute: str, value: Any) -> Edit:
    return editor.edit(**{attribute: value})

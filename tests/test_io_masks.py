import cv2
import numpy as np
import pytest
from PIL import Image

from limbal.errors import FileError
from limbal.io.masks import iris_class_of, read_mask, visible_iris

Y, X = np.ogrid[-120:120, -160:160]


def parts(lid=-45, pupil=18):
    """0 other, 1 sclera, 2 iris and 3 pupil, under an upper lid at this height."""
    radius = np.hypot(X - 20, Y)
    return ((1 + (radius < 60) + (radius < pupil)) * (lid + X**2 / 400 < Y) * (55 - X**2 / 400 > Y)).astype(np.uint8)


def numbered(*values):
    return lambda path, classes: Image.fromarray(np.uint8(values)[classes]).save(path, "PNG")


def with_palette(path, classes):
    picture = Image.fromarray(classes)
    picture.putpalette([68, 1, 84, 49, 104, 142, 53, 183, 121, 253, 231, 37])
    picture.save(path, "PNG")


def as_array(path, classes):
    with path.open("wb") as stream:
        np.save(stream, classes.astype(np.int64))


def soft(path, classes):
    Image.fromarray(cv2.blur(255 * np.uint8(classes == 2), (3, 3))).save(path, "JPEG", quality=95)


def with_invented(where):
    return lambda path, classes: numbered(0, 0, 255, 0, 128)(path, np.where(where, 4, classes))


KINDS = {
    "OpenEDS": numbered(0, 1, 2, 3),
    "stretched": numbered(0, 85, 170, 255),
    "another order": numbered(0, 3, 1, 2),
    "no sclera": numbered(0, 0, 1, 2),
    "grey iris": numbered(0, 0, 128, 255),
    "no pupil": numbered(0, 1, 2, 0),
    "colours": numbered((0, 0, 0), (255, 0, 0), (0, 0, 255), (0, 255, 0)),
    "palette": with_palette,
    "NumPy": as_array,
    "ignored corner": lambda path, classes: numbered(0, 1, 2, 3, 255)(path, np.where(X + Y < -230, 4, classes)),
    "white": numbered(0, 0, 255, 0),
    "soft JPEG": soft,
    "an edit from afar": with_invented((abs(X) > 140) | (abs(Y) > 100)),
    "an edit from the side": with_invented(abs(X) > 140),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_iris_is_read_from_every_kind_of_mask(kind, tmp_path):
    truths = {tmp_path / "open": parts(), tmp_path / "squint": parts(5, 30), tmp_path / "no pupil": parts(30)}
    for path, classes in truths.items():
        KINDS[kind](path, classes)
    classes = iris_class_of(truths)
    for path, truth in truths.items():
        assert (visible_iris(read_mask(path), classes) != (truth == 2)).sum() <= (60 if kind == "soft JPEG" else 0)


def test_a_gap_between_the_pupil_and_the_iris_does_not_matter(tmp_path):
    classes = np.where((parts(pupil=30) == 3) & (parts(pupil=27) == 2), 1, parts(pupil=30))
    KINDS["stretched"](tmp_path / "a", classes)
    assert iris_class_of([tmp_path / "a"]).iris == 170


def test_the_sclera_of_an_eye_that_shows_no_iris_is_not_taken_for_one(tmp_path):
    KINDS["OpenEDS"](tmp_path / "a", parts())
    assert not visible_iris(np.uint8(parts() == 1), iris_class_of([tmp_path / "a"])).any()


def test_two_numberings_and_wrong_arrays_are_refused(tmp_path):
    for kind in ("OpenEDS", "no sclera", "NumPy"):
        KINDS[kind](tmp_path / kind, parts())
    with pytest.raises(FileError, match="no sclera: its iris has the value 1, and in .*OpenEDS it has 2"):
        iris_class_of([tmp_path / "OpenEDS", tmp_path / "no sclera"])
    (tmp_path / "cut.npy").write_bytes((tmp_path / "NumPy").read_bytes()[:999])
    np.save(tmp_path / "objects.npy", np.array([[{}]]))
    np.save(tmp_path / "fractions.npy", parts() / 2)
    for name, cause in {"cut": "cut off", "objects": "damaged", "fractions": "whole numbers"}.items():
        with pytest.raises(FileError, match=f"{name}.npy: .*{cause}"):
            read_mask(tmp_path / f"{name}.npy")

"""Labels in data sets: through `augment`, a `DataLoader` and the commands, and out as COCO and strips."""

import csv
import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

import limbal
from limbal.analysis.resampling import to_array
from limbal.datasets.exporting import run_lengths
from limbal.evaluation.photographs import photographs
from limbal.eye.render import regions
from limbal.io.images import read_first
from limbal.io.label_maps import LabelMap
from limbal.io.manifests import read_dataset

CROP = np.s_[100:380, 140:500]
COLOURS = np.uint8([[0, 0, 0], [255, 0, 0], [0, 130, 0], [9, 9, 255]])


def table(path):
    with path.open(newline="", encoding="utf-8") as lines:
        return list(csv.DictReader(lines))


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def decoded(counts, shape):
    return np.repeat(np.arange(len(counts)) % 2, counts).reshape(shape, order="F") > 0


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    """A synthetic image at a gaze of 12°, with its true classes and a manifest."""
    folder, scene = tmp_path_factory.mktemp("marked"), limbal.sample(1, gaze=12)
    pupil, iris, below, above = (part.numpy()[CROP] > 0.5 for part in vars(regions(scene)).values())
    limbal.write_image(folder / "eye.png", to_array(limbal.render(scene))[CROP], note="Synthetic, by someone")
    Image.fromarray(np.uint8(below * above * np.select([pupil, iris], [3, 2], 1))).save(folder / "mine.png")
    (folder / "data.csv").write_text("path,subject,eye,gaze,mask\neye.png,007,L,12,mine.png\n")
    return folder


def test_augment_carries_a_manifests_masks_and_says_what_it_did(marked, tmp_path):
    limbal.augment(marked / "data.csv", tmp_path, vary={"pupil_ratio": 60, "gaze": 20}, masks=True)
    (row,) = table(tmp_path / "manifest.csv")
    assert (row["gaze"], row["applied_gaze"], row["applied_roll"]) == ("20.0", "8.0", "0.0")
    written = read_first(tmp_path / row["path"])
    assert written.note == "Edited by Limbal. Synthetic, by someone"
    afresh = limbal.segment(written.image)
    for column in ("mask", "classes"):
        assert iou(limbal.read_image(tmp_path / row[column]) == 3, afresh.classes == 3) > 0.9
    assert set(np.unique(limbal.read_image(tmp_path / row["invented"]))) <= {0, 255}
    assert float(row["pupil_major"]) == pytest.approx(afresh.pupil.axes[0], abs=1.5)
    assert float(row["upper_lid_middle"]) == pytest.approx(afresh.eyelids[0, round(afresh.iris.centre[0])], abs=5)


def test_a_variant_of_a_variant_is_known_to_come_from_its_photograph(marked, eye, tmp_path):
    limbal.augment(marked / "data.csv", tmp_path / "once", vary={"noise": 2})
    limbal.augment(tmp_path / "once", tmp_path / "twice", vary={"exposure": -1})
    limbal.write_image(tmp_path / "other.png", eye(1, 1), note="")
    (tmp_path / "reordered.csv").write_text(f"path,subject,eye\nother.png,007,L\n{marked / 'eye.png'},007,L\n")
    places = tmp_path / "reordered.csv", tmp_path / "twice"
    other, first, variant = photographs([read_dataset(place) for place in places], places)
    assert other != first == variant


def test_a_mask_of_another_size_is_named(marked, tmp_path):
    Image.new("L", (20, 10)).save(tmp_path / "small.png")
    (tmp_path / "data.csv").write_text(f"path,subject,eye,mask\n{marked / 'eye.png'},007,L,small.png\n")
    (failure,) = limbal.augment(tmp_path / "data.csv", tmp_path / "out", per_image=1).left_out
    assert "small.png: the mask is 20×10, and its image is 360×280" in failure


def with_palette(classes):
    picture = Image.fromarray(classes)
    picture.putpalette(COLOURS.ravel().tolist())
    return picture


@pytest.mark.parametrize(
    "draw",
    [
        with_palette,
        lambda classes: Image.fromarray(COLOURS[classes]),
        lambda classes: Image.fromarray(classes.astype(np.uint16) * 1000),
        lambda classes: Image.fromarray(classes == 2),
    ],
    ids=["palette", "colours", "16 bits", "1 bit"],
)
def test_labels_come_out_as_the_kind_of_picture_that_went_in(marked, tmp_path, draw):
    (picture := draw(limbal.read_image(marked / "mine.png"))).save(tmp_path / "in.png")
    labels = LabelMap.read(tmp_path / "in.png", (280, 360))
    (tmp_path / "out.png").write_bytes(labels.png(labels.values[::-1].copy(), ""))
    with Image.open(tmp_path / "out.png") as out:
        assert (out.mode, out.getpalette()) == (picture.mode, picture.getpalette())
        assert (np.array(out) == np.array(picture)[::-1]).all()


def test_the_edit_command_writes_each_map(marked, tmp_path, limbal_command):
    maps = "--labels", marked / "mine.png", "--classes", tmp_path / "c.png", "--invented", tmp_path / "i.png"
    run = limbal_command(
        "edit",
        marked / "eye.png",
        "--gaze",
        20,
        "--turn",
        "eye",
        "--noise",
        3,
        *maps,
        "-o",
        tmp_path / "o.png",
        "--json",
    )
    assert run.records[0]["applied"]["noise"] == 3 and "Synthetic, by someone" in read_first(tmp_path / "o.png").note
    labels, classes, invented = (limbal.read_image(tmp_path / f"{name}.png") for name in ("o-labels", "c", "i"))
    assert (
        iou(labels == 2, classes == 2) > 0.9
        and invented[classes == 1].max() == 255
        and not invented[classes == 0].any()
    )


def test_a_transform_and_a_data_set_give_image_and_labels_together(marked):
    edit, classes = limbal.RandomEdit({"pupil_ratio": 60}), limbal.read_image(marked / "mine.png")
    image, labels = edit(Image.open(marked / "eye.png"), with_palette(classes))
    assert labels.mode == "P" and iou(np.array(labels) == 3, limbal.segment(image).classes == 3) > 0.9
    tensor, numbers, identity = limbal.AugmentedDataset(marked / "data.csv", edit, labels=True)[0]
    assert (tensor.shape, numbers.dtype, identity) == ((1, 280, 360), torch.int64, 0)
    assert (numbers.numpy() == np.array(labels)).all()
    with pytest.raises(limbal.LimbalError, match="expected labels"):
        edit(image, classes.T)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2)))
def test_run_lengths_give_their_region_back(region):
    assert (decoded(run_lengths(region), region.shape) == region).all()


def test_export_writes_coco_and_strips_and_overwrites_neither(marked, tmp_path, limbal_command):
    command = "export", marked / "data.csv", "--coco", tmp_path / "coco.json", "--strips", tmp_path / "strips"
    assert limbal_command(*command).status == 0 and limbal_command(*command).status == 1
    coco, classes = json.loads((tmp_path / "coco.json").read_text()), limbal.read_image(marked / "mine.png")
    name = coco["images"][0]["file_name"]
    assert name.startswith("coco-images/") and name.endswith("/row1.png") and "eye.png" not in json.dumps(coco)
    assert (limbal.read_image(tmp_path / name) == limbal.read_image(marked / "eye.png")).all()
    assert [(each["id"], each["category_id"]) for each in coco["annotations"]] == [(1, 1), (2, 2), (3, 3)]
    for each in coco["annotations"]:
        rows, columns = (region := classes == each["category_id"]).nonzero()
        assert (decoded(each["segmentation"]["counts"], each["segmentation"]["size"]) == region).all()
        assert each["bbox"] == [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]
    (row,) = table(tmp_path / "strips/strips.csv")
    frontal = limbal.frontalize(marked / "eye.png")
    assert (limbal.read_image(tmp_path / "strips" / row["path"]) == frontal.strip).all()
    assert (limbal.read_image(tmp_path / "strips" / row["mask"]) == ~frontal.strip_unseen).mean() > 0.999

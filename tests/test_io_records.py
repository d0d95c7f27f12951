import struct
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from limbal.errors import FileError, LimbalError
from limbal.io import records
from limbal.io.images import read_image
from limbal.io.pixels import encode
from limbal.io.records import ImageFormat, Quality, Record, read_record, represent, write_record

IMAGE = np.random.default_rng(0).integers(1, 256, (30, 40), np.uint8)


def record_bytes(data, image_format=2, depth=8, properties=0):
    """A record of one left eye, laid out field by field without the code under test."""
    general = b"IIR\x00020\x00" + struct.pack(">IHBB", 68 + len(data), 1, 0, 1)
    capture = struct.pack(">I", 52 + len(data)) + b"\xff" * 9 + bytes(6)
    image = bytes([0, 1, 2, 1, image_format, properties, 0, 40, 0, 30, depth, 0, 0]) + b"\xff" * 4 + bytes(12)
    return general + capture + image + struct.pack(">I", len(data)) + data


def test_bytes_are_as_the_standard_lays_them_out(tmp_path):
    write_record(tmp_path / "a", Record((represent(IMAGE, eye="L", image_format=ImageFormat.RAW),)))
    assert (tmp_path / "a").read_bytes() == record_bytes(IMAGE.tobytes())


@pytest.mark.parametrize(
    "data",
    [
        record_bytes((IMAGE.astype(int) << 4).astype(">u2").tobytes(), depth=12),
        record_bytes(IMAGE[:, ::-1].tobytes(), properties=0b0110),
        record_bytes(IMAGE[::-1].tobytes(), properties=0b1001),
    ],
    ids=["12 bits", "mirrored", "upside down"],
)
def test_a_record_is_read_upright_whatever_its_name(tmp_path, data):
    (tmp_path / "eye.png").write_bytes(data)
    assert np.array_equal(read_image(tmp_path / "eye.png"), IMAGE)


@pytest.mark.parametrize("image_format", ImageFormat)
def test_every_type_round_trips(tmp_path, image_format):
    iris = {"centre": (20, 15), "radius": 10, "sclera": IMAGE > 200, "lids": IMAGE < 50, "image_format": image_format}
    written = (
        replace(represent(IMAGE, eye="R", **iris), qualities=(Quality(80, 1, 2), Quality(7))),
        represent(np.tile(IMAGE // 255, (16, 16)), eye="L", image_type=2, **iris),
        represent(IMAGE, image_type=3, **iris),
        represent(IMAGE, image_type=7, **iris),
    )
    write_record(tmp_path / "a", Record(written))
    for before, after in zip(written, read_record(tmp_path / "a").representations, strict=True):
        np.testing.assert_equal(vars(after), vars(before))


def test_several_images_give_the_first_and_a_warning(tmp_path, caplog):
    write_record(tmp_path / "a", Record((represent(IMAGE), represent(~IMAGE))))
    assert np.array_equal(read_image(tmp_path / "a"), IMAGE)
    assert "first of the record's 2 images" in caplog.text


def test_crop_is_centred_and_black_past_the_frame():
    crop = represent(IMAGE, image_type=3, centre=(9.5, 14.5), radius=10).image
    assert np.array_equal(crop, np.pad(IMAGE[3:27, :26], ((0, 0), (6, 0))))


def test_lids_cover_the_sclera():
    y, x = np.indices(IMAGE.shape)
    expected = IMAGE[3:27, 4:36].copy()
    expected[:, :6], expected[:4] = 200, 128
    masked = represent(IMAGE, image_type=7, centre=(19.5, 14.5), radius=10, sclera=x < 10, lids=y < 7)
    assert np.array_equal(masked.image, expected)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"image_type": 2}, "640×480"),
        ({"image_type": 3}, "centre and radius"),
        ({"image_type": 3, "centre": (5, 5), "radius": np.nan}, "within the image"),
        ({"image_type": 4}, "1, 2, 3 and 7"),
        ({"image_type": 7}, "masks"),
        ({"eye": "left"}, "'L', 'R'"),
        ({"image_format": ImageFormat.RAW}, "no place for a note"),
    ],
)
def test_refusals(tmp_path, options, cause):
    with pytest.raises(LimbalError, match=cause):
        write_record(tmp_path / "a", Record((represent(IMAGE, **options),)), note="Edited by Limbal")


@pytest.mark.parametrize("image_format", ImageFormat)
def test_the_pixel_limit_is_for_the_whole_record(tmp_path, monkeypatch, image_format):
    write_record(tmp_path / "a", Record((represent(IMAGE, image_format=image_format),) * 3))
    monkeypatch.setattr(records, "MAX_PIXELS", 2 * IMAGE.size)
    with pytest.raises(FileError, match="above the limit"):
        read_record(tmp_path / "a")


@settings(derandomize=True, database=None, max_examples=200, deadline=2000)
@given(
    data=st.sampled_from(
        [
            record_bytes(IMAGE.tobytes()),
            record_bytes(encode(IMAGE, "PNG"), 14),
            record_bytes(encode(IMAGE, "JPEG2000"), 10),
        ]
    ),
    patches=st.dictionaries(st.integers(4, 180), st.just(b"\xff" * 4) | st.binary(min_size=1, max_size=4), max_size=3),
    end=st.none() | st.integers(0, 200),
)
def test_damage_gives_only_a_file_error(tmp_path_factory, data, patches, end):
    data = bytearray(data)
    for offset, patch in patches.items():
        data[offset : offset + len(patch)] = patch
    path = tmp_path_factory.getbasetemp() / "damaged.iso"
    path.write_bytes(data[:end])
    with suppress(FileError):
        assert read_record(path).representations[0].image.dtype == np.uint8

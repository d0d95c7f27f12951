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


def record_bytes(data, image_format=2, depth=8, properties=0x40):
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
        np.testing.assert_equal(vars(replace(after, encoded=b"")), vars(before))


def test_several_images_give_the_first_and_a_warning(tmp_path, caplog):
    write_record(tmp_path / "a", Record((represent(IMAGE), represent(~IMAGE))))
    assert np.array_equal(read_image(tmp_path / "a"), IMAGE)
    assert "first of the record's 2 images" in caplog.text


def test_crop_is_centred_and_black_past_the_frame():
    crop = represent(IMAGE, image_type=3, centre=(9.5, 14.5), radius=10).image
    assert np.array_equal(crop, np.pad(IMAGE[3:27, :26], ((0, 0), (6, 0))))


def test_lids_cover_the_sclera_and_only_the_edges_of_the_masks_are_blurred():
    y, x = np.indices(IMAGE.shape)
    masked = represent(IMAGE, image_type=7, centre=(19.5, 14.5), radius=10, sclera=x < 14, lids=y < 11).image
    assert masked[3:13, 0].tolist() == [128, 128, 129, 136, 153, 175, 192, 199, 200, 200]  # 72 × the binomial's sums
    assert (masked[:5] == 128).all() and (masked[11:, :7] == 200).all()
    assert np.array_equal(masked[11:, 13:], IMAGE[14:27, 17:36]) and masked[11:, 12].std() < IMAGE.std() / 2


def record_of_2005(images, code, depth=8, properties=0, polar=0):
    """A record with an image of the right eye and then of the left, of which only the first has a quality."""
    body = b"".join(
        struct.pack(">BH HBHHI", eye, 1, 1, quality, 0xFFFF, 0xFFFF, len(data)) + data
        for eye, quality, data in zip((1, 2), (80, 254), images, strict=True)
    )
    header = struct.pack(">IHBHHHHHHBB", 45 + len(body), 7, 2, 45, properties, 22, code, 40, 30, depth, polar)
    return b"IIR\x00010\x00" + header + bytes(16) + body


@pytest.mark.parametrize(
    ("code", "encoded", "properties"),
    [
        (2, lambda image: image.tobytes(), 0),
        (2, lambda image: image[::-1, ::-1].tobytes(), 0b1010),
        (4, lambda image: np.dstack([image] * 3).tobytes(), 0),
        (6, lambda image: encode(image, "JPEG"), 0),
        (14, lambda image: encode(image, "JPEG2000"), 0),
    ],
    ids=["raw", "flipped", "RGB", "JPEG", "JPEG 2000"],
)
def test_the_edition_of_2005_is_read_and_written_as_that_of_2011(tmp_path, code, encoded, properties):
    (tmp_path / "old").write_bytes(record_of_2005([encoded(IMAGE), encoded(~IMAGE)], code, properties=properties))
    write_record(tmp_path / "new", read_record(tmp_path / "old"))
    for name in ("old", "new"):
        right, left = read_record(tmp_path / name).representations
        assert np.abs(np.int16([right.image, left.image]) - [IMAGE, ~IMAGE]).max() <= (8 if code == 6 else 0)
        assert (right.eye, right.qualities, left.eye, left.qualities) == ("R", (Quality(80),), "L", ())
        assert left.diameter == (22, 22) and left.compression == (2 if code == 6 else 1)


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (record_of_2005([bytes(1200)] * 2, 2, polar=1), "polar"),
        (record_of_2005([bytes(9)] * 2, 10), "JPEG-LS"),
        (b"IIR\x00030\x00" + bytes(80), "got version 030"),
        (b"IIR\0\xff\x1b[2" + bytes(80), "got a damaged version"),
        (b"\x66\x83\x02\x44\xb6\xa0\x07\x80\x01\x03" + bytes(80), "ISO/IEC 39794-6"),
        (b'<?xml version="1.0"?><i:irisImageData xmlns:i="http://standards.iso.org/iso-iec/39794/-6">', "39794-6"),
        (b"1.001:120\x1d1.002:0500\x1d1.003:1\x1f1\x1e17\x1f01\x1c", "ANSI/NIST.*Type-17"),
        (b"1.01:120\x1d1.02:0400\x1d", "ANSI/NIST"),
        (b"17.001:9000\x1d17.002:01\x1d", "Type-17"),
        (b"<?xml?>\n<itl:NISTBiometricInformationExchangePackage>", "ANSI/NIST"),
        (b"\x76\x82\x4b\x99\x7f\x61\x82" + bytes(80), "data group 4"),
        (b"FAC\x00030\x00" + bytes(80), "face"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("read", [read_image, read_record])
def test_what_is_not_read_is_refused_by_name(tmp_path, read, data, name):
    (tmp_path / "a").write_bytes(data)
    with pytest.raises(FileError, match=f"a: .*{name}"):
        read(tmp_path / "a")


def test_an_image_that_was_replaced_is_never_written_from_its_old_bytes(tmp_path):
    (tmp_path / "a").write_bytes(record_bytes(encode(IMAGE, "PNG"), 14))
    (original,) = read_record(tmp_path / "a").representations
    write_record(tmp_path / "b", Record((replace(original, image=~IMAGE),)))
    assert np.array_equal(read_image(tmp_path / "b"), ~IMAGE)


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
            record_of_2005([IMAGE.tobytes()] * 2, 2),
            record_of_2005([encode(IMAGE, "JPEG2000")] * 2, 14),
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

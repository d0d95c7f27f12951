import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import limbal
from limbal.eye.sampling import sample
from limbal.io.images import read_first
from limbal.io.pixels import encode
from limbal.io.records import Quality, Record, Representation, read_record, write_record

IMAGE = np.random.default_rng(0).integers(0, 256, (30, 40), np.uint8)
NOTE = "Synthetic: généré by Limbal\nfrom seed 7"


@pytest.fixture
def convert(tmp_path, monkeypatch, limbal_command):
    monkeypatch.chdir(tmp_path)
    return lambda source, output, *options: limbal_command("convert", source, "-o", output, *options)


@pytest.mark.parametrize(("encoding", "code"), [("raw", 2), ("jpeg2000", 10), ("png", 14)])
def test_a_photograph_comes_back_exact_and_unlabelled(convert, encoding, code):
    Image.fromarray(IMAGE).save("eye.jp2")  # whose comment names the encoder
    assert convert("eye.jp2", "eye.iso", "--encoding", encoding, "--eye", "left").status == 0
    assert Path("eye.iso").read_bytes()[37:40] == bytes([2, 1, code])
    assert convert("eye.iso", "back.png").status == convert("eye.iso", "back.bmp").status == 0
    with Image.open("back.png") as back:
        assert np.array_equal(back, IMAGE) and not back.info


def test_a_note_survives_every_format_that_can_carry_it(convert):
    limbal.write_image("0.png", IMAGE, note=NOTE)
    source = "0.png"
    for output, *options in map(str.split, ["1.tif", "2.pgm", "3.jp2", "4.iso", "5.iso --encoding jpeg2000", "6.jpg"]):
        assert convert(source, output, *options).status == 0
        assert read_first(Path(source := output)).note == NOTE


@pytest.mark.parametrize("target", [["out.bmp"], ["out.iso", "--encoding", "raw"]])
def test_a_note_is_dropped_only_on_request(convert, target):
    limbal.write_image("eye.png", IMAGE, note="Edited by Limbal")
    refused = convert("eye.png", *target)
    assert refused.status == 1 and "--drop-note" in refused.err and not Path(target[0]).exists()
    assert convert("eye.png", *target, "--drop-note").status == 0
    assert np.array_equal(limbal.read_image(target[0]), IMAGE)


def test_a_record_keeps_each_image_with_its_own_fields(convert):
    left = Representation(IMAGE, "L", 3, qualities=(Quality(80),), diameter=(24, 25), note=NOTE)
    right = Representation(~IMAGE, "R")
    write_record("both.iso", Record((left, right)))
    assert convert("both.iso", "out.iso", "--encoding", "jpeg2000").status == 0
    for got, original in zip(read_record("out.iso").representations, (left, right), strict=True):
        assert np.array_equal(got.image, original.image)
        assert vars(replace(got, image=None, encoded=b"")) == vars(replace(original, image=None, image_format=10))
    assert "holds 2 images" in convert("both.iso", "one.iso", "--eye", "left").err


def captured_record(data, properties, image_type=7, size=(40, 30)):
    """One with every field filled in, laid out without the code under test."""
    capture = struct.pack(">IH5BH BHH BBHH", 57 + len(data), 2022, 12, 28, 18, 32, 12, 109, 1, 258, 3, 1, 80, 5, 6)
    image = struct.pack(
        ">H4B2HB3H6HI", 1, 2, image_type, 10, properties, *size, 8, 250, 90, 4, *range(9, 15), len(data)
    )
    return b"IIR\x00020\x00" + struct.pack(">IHBB", 73 + len(data), 1, 0, 1) + capture + image + data


@pytest.mark.parametrize(("ratio", "properties"), [(None, 0x40), (None, 0x80), (None, 0), (3, 0x85), (3, 0x8A)])
def test_a_record_comes_through_byte_for_byte(convert, ratio, properties):
    Path("in.iso").write_bytes(data := captured_record(encode(IMAGE, "JPEG2000", ratio=ratio), properties))
    assert convert("in.iso", "out.iso").status == 0 and Path("out.iso").read_bytes() == data


def test_masking_keeps_the_fields_of_the_capture(convert, eye):
    Path("in.iso").write_bytes(data := captured_record(encode(eye(), "JPEG2000"), 0x85, 1, (640, 480)))
    assert convert("in.iso", "out.iso", "--type", "masked").status == 0
    out = Path("out.iso").read_bytes()
    assert out[20:34] == data[20:34] and out[34] == 0 and out[37:41] == bytes([2, 7, 10, 0x85])
    assert out[46:52] == data[51:57] == struct.pack(">3H", 250, 90, 4)


@pytest.mark.parametrize(
    ("options", "image_type", "is_lossy"),
    [("--type cropped --encoding jpeg2000", 3, False), ("--type masked --compression-ratio 12", 7, True)],
    ids=["registration", "authentication"],
)
def test_records_have_what_mosip_asks_for_and_still_match(convert, eye, options, image_type, is_lossy):
    limbal.write_image("eye.png", eye(), note="")
    assert convert("eye.png", "eye.iso", "--eye", "right", *options.split()).status == 0
    data, image = Path("eye.iso").read_bytes(), limbal.read_image("eye.iso")
    assert struct.unpack(">IHBBI", data[8:20]) == (len(data), 1, 0, 1, len(data) - 16) and data[20:29] == b"\xff" * 9
    history, wavelet = 2 if is_lossy else 1, data[data.index(b"\xff\x52\0\x0c") + 13]
    assert struct.unpack(">H4B2HB", data[35:46]) == (1, 1, image_type, 10, history << 6, *image.shape[::-1], 8)
    assert data[64:72] == struct.pack(">II", len(data) - 68, 12) and wavelet == (0 if is_lossy else 1)
    assert not is_lossy or image.size / (len(data) - 68) == pytest.approx(12, rel=0.05)
    assert limbal.compare(image, eye(0, 1)).match


@pytest.mark.parametrize(
    ("name", "options", "history"),
    [
        ("a.bmp", {}, 1),
        ("a.jp2", {}, 1),
        ("a.webp", {"lossless": True}, 1),
        ("a.jpg", {}, 2),
        ("a.jp2", {"irreversible": True}, 2),
        ("a.tif", {"compression": "jpeg"}, 2),
        ("a.webp", {}, 2),
    ],
)
def test_the_compression_history_is_the_source_s(convert, name, options, history):
    Image.fromarray(IMAGE).save(name, **options)
    assert convert(name, "out.iso").status == 0 and Path("out.iso").read_bytes()[40] == history << 6


@pytest.mark.parametrize(("name", "code"), [("vga", 2), ("cropped", 3), ("masked", 7)])
def test_each_type_still_matches_its_source(convert, eye, name, code):
    limbal.write_image("eye.png", eye(), note="")
    assert convert("eye.png", "eye.iso", "--type", name).status == 0
    (stored,), scene = read_record("eye.iso").representations, sample(0)
    radius = scene.camera.scale * scene.anatomy.limbus_radius
    assert stored.image_type == code and not stored.note
    assert stored.image.shape == ((480, 640) if code == 2 else pytest.approx((2.4 * radius, 3.2 * radius), rel=0.04))
    assert limbal.compare(stored.image, eye()).match and not limbal.compare(stored.image, eye(1)).match
    if code == 7:
        height, width = stored.image.shape
        assert stored.image[0, 0] == stored.image[-1, -1] == 128 and stored.image[height // 2, width // 8] == 200
        assert "cannot be undone" in convert("eye.iso", "whole.iso", "--type", "uncropped").err


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("out.iso --type vga", 1, "eye.png: type 2 needs an image of 640×480"),
        ("out.iso --type cropped", 1, "eye.png: no iris found"),
        ("out.gif", 1, "out.gif: the suffix"),
        ("eye.png --force", 1, "one of the inputs"),
        ("out.iso --encoding png --compression-ratio 9", 2, "goes with"),
        ("out.png --eye left", 2, "are for records"),
    ],
)
def test_refusals(convert, arguments, status, cause):
    limbal.write_image("eye.png", IMAGE, note="")
    result = convert("eye.png", *arguments.split())
    assert result.status == status and cause in result.err and list(Path().iterdir()) == [Path("eye.png")]

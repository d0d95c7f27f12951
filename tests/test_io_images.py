import struct
import subprocess
import sys
from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
import tifffile
from PIL import Image

from limbal.errors import FileError, LimbalError
from limbal.io.images import FORMATS, as_image, check_writable, data_uri, read_image, write_image

IMAGE = np.random.default_rng(0).integers(0, 256, (31, 45), np.uint8)


@pytest.mark.parametrize("suffix", [suffix for suffix in FORMATS if suffix != ".bmp"])
def test_round_trip_with_a_note(tmp_path, suffix):
    path = tmp_path / f"eye{suffix.upper()}"
    write_image(path, IMAGE, note="Edited by Limbal")
    assert b"Edited by Limbal" in path.read_bytes()
    assert np.abs(read_image(path) - IMAGE.astype(int)).max() <= (5 if FORMATS[suffix] == "JPEG" else 0)


def test_formats_that_cannot_be_written(tmp_path):
    for name in ("eye.bmp", "eye.gif", "eye"):
        with pytest.raises(FileError, match="use one of .png"):
            check_writable(tmp_path / name, force=False)
        with pytest.raises(FileError, match="use one of .png"):
            write_image(tmp_path / name, IMAGE, note="Edited by Limbal")
    write_image(tmp_path / "eye.bmp", IMAGE, note="")
    assert np.array_equal(read_image(tmp_path / "eye.bmp"), IMAGE)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "PA", "RGB", "RGBA", "CMYK", "I", "F"])
def test_modes(tmp_path, mode):
    Image.fromarray(IMAGE).convert(mode).save(tmp_path / "eye.tif")
    assert np.array_equal(read_image(tmp_path / "eye.tif"), IMAGE)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize(
    ("suffix", "dtype"), [("png", "<u2"), ("tif", "<u2"), ("tif", ">u2"), ("pgm", "<u2"), ("jp2", "<u2"), ("tif", "f4")]
)
def test_deep_files_equal_the_8_bit_one(tmp_path, bits, suffix, dtype):
    for values in (IMAGE * 2.0 ** (bits - 8), np.rint(IMAGE / 255 * (2**bits - 1))):
        Image.fromarray(values.astype(dtype)).save(tmp_path / f"eye.{suffix}")
        assert np.array_equal(read_image(tmp_path / f"eye.{suffix}"), IMAGE)


def test_floats(tmp_path):
    Image.fromarray(IMAGE / np.float32(255)).save(tmp_path / "eye.tif")
    assert np.array_equal(read_image(tmp_path / "eye.tif"), IMAGE)
    Image.new("F", (4, 4), np.nan).save(tmp_path / "eye.tif")
    with pytest.raises(FileError, match="not finite"):
        read_image(tmp_path / "eye.tif")


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_exif_orientation(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6  # To be shown turned clockwise.
    Image.fromarray(np.rot90(IMAGE)).save(tmp_path / f"eye.{suffix}", exif=exif)
    assert np.array_equal(read_image(tmp_path / f"eye.{suffix}"), IMAGE)


def test_transparent_pixels_are_white(tmp_path):
    Image.new("LA", (4, 4), (30, 0)).save(tmp_path / "eye.png")
    assert (read_image(tmp_path / "eye.png") == 255).all()


@pytest.mark.parametrize("suffix", FORMATS)
def test_cut_off(tmp_path, suffix):
    path = tmp_path / f"eye{suffix}"
    write_image(path, IMAGE, note="")
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(FileError, match=f"eye{suffix}: .*cut off"):
        read_image(path)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"some text", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n%%EndComments\n%%EOF\n", "not an image"),
        (b"P5 9000 9000 255 ", "limit of 64 megapixels"),
        (b"BM" + struct.pack("<3I3i2H24x", 0, 0, 54, 40, 60_000, 60_000, 1, 24), "limit of 64 megapixels"),
    ],
)
def test_refusals(tmp_path, data, cause):
    (tmp_path / "eye.png").write_bytes(data)
    with pytest.raises(FileError, match=f"eye.png: .*{cause}"):
        read_image(tmp_path / "eye.png")


def test_as_image():
    view = IMAGE[::-1, ::2]
    view.flags.writeable = False
    image = as_image(view)
    assert image.flags.c_contiguous and image.flags.writeable and np.array_equal(image, view)
    for wrong in (IMAGE / 255, IMAGE[None], IMAGE[:0], "eye.png", None):
        with pytest.raises(LimbalError, match="expected .* got"):
            as_image(wrong)


@pytest.mark.parametrize("image", [IMAGE, np.dstack([IMAGE, ~IMAGE, IMAGE])])
def test_data_uri(image):
    data = b64decode(data_uri(image).removeprefix("data:image/png;base64,"))
    assert np.array_equal(Image.open(BytesIO(data)), image)


def test_reading_images_does_not_import_torch():
    subprocess.run(
        [sys.executable, "-c", "import sys, limbal.io.images; assert 'torch' not in sys.modules"], check=True
    )


def test_a_side_too_long_for_jpeg(tmp_path):
    with pytest.raises(FileError, match="eye.jpg: JPEG cannot hold"):
        write_image(tmp_path / "eye.jpg", np.zeros((1, 70_000), np.uint8), note="")


def test_a_cut_off_compressed_tiff_makes_no_library_print(tmp_path, capfd):
    tifffile.imwrite(tmp_path / "eye.tif", IMAGE, compression="zlib")
    (tmp_path / "eye.tif").write_bytes((tmp_path / "eye.tif").read_bytes()[:-300])
    with pytest.raises(FileError, match="cut off"):
        read_image(tmp_path / "eye.tif")
    assert not capfd.readouterr().err


def test_a_dark_8_bit_colour_image_stays_dark(tmp_path):
    Image.fromarray(IMAGE // 32).convert("RGB").save(tmp_path / "eye.png")
    assert np.array_equal(read_image(tmp_path / "eye.png"), IMAGE // 32)


def test_noise_below_zero_is_black(tmp_path):
    tifffile.imwrite(tmp_path / "eye.tif", np.int16([[-40, 0, 2048, 4095]]))
    assert read_image(tmp_path / "eye.tif").tolist() == [[0, 0, 128, 255]]

"""What users bring, through each command that it applies to. The tables are kinds of input by commands."""

import csv
import os
import shutil
import sqlite3
from contextlib import closing
from io import BytesIO
from pathlib import Path, PureWindowsPath
from unicodedata import normalize

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

import limbal
from limbal.evaluation import report
from limbal.io.manifests import read_dataset
from limbal.io.records import Record, encode_record, represent
from limbal.io.weights import shipped
from limbal.recognition import frontal
from limbal.recognition.gallery_file import existing_database

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and names that are not UTF-8")

# Each reads the one image IN, and writes only under out/.
SINGLE = {
    "template": "template IN -o out/a",
    "convert": "convert IN -o out/a.iso --type cropped",
    "frontalize": "frontalize IN -o out/a.png",
    "edit": "edit IN --pupil-ratio 50 -o out/a.png",
}
# Each goes through the folder or manifest IN, and on past a bad image.
MANY = {
    "measure": "measure IN --json",
    "identify": "identify known.gallery IN --json",
    "enroll": "enroll out/gallery IN --json",
    "evaluate": "evaluate IN -o out --json",
    "augment": "augment IN -o out --per-image 1 --vary roll=2:4 --json",
}
COMPARE = {"compare": "compare eye.png IN --json"}
INVERT = {"invert": "invert IN -o out/a"}


def pillow(image, format, mode=None, **options):
    picture, stream = Image.fromarray(image), BytesIO()
    (picture.convert(mode) if mode else picture).save(stream, format, **options)
    return stream.getvalue()


def tiff(values, **options):
    tifffile.imwrite(stream := BytesIO(), values, **options)
    return stream.getvalue()


def opencv(values, suffix):
    return cv2.imencode(suffix, values)[1].tobytes()


def deep(image, bits):
    return image.astype(np.uint16) << bits - 8


def stuck(values):
    values[0, :4] = 65535
    return values


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return exif


EXACT = {
    "palette.BMP": lambda x: pillow(x, "BMP", "P"),
    "palette.gif": lambda x: pillow(x, "GIF"),
    "alpha.png": lambda x: pillow(x, "PNG", "LA"),
    "rgba.webp": lambda x: pillow(x, "WEBP", "RGBA", lossless=True, method=0),
    "grey.pgm": lambda x: pillow(x, "PPM"),
    "rgb.jp2": lambda x: pillow(x, "JPEG2000", "RGB"),
    "cmyk.tif": lambda x: pillow(x, "TIFF", "CMYK", compression="tiff_lzw"),
    "a png named.jpg": lambda x: pillow(x, "PNG"),
    "record.iso": lambda x: encode_record(Path(), Record((represent(x),))),
    "turned.png": lambda x: pillow(np.rot90(x), "PNG", exif=turned()),
    "turned 12.tif": lambda x: tiff(np.rot90(deep(x, 12)), byteorder=">", extratags=[(0x0112, "H", 1, 6)]),
    "10.png": lambda x: opencv(deep(x, 10), ".png"),
    "12 with stuck pixels.png": lambda x: opencv(stuck(deep(x, 12)), ".png"),
    "12 rgb.png": lambda x: opencv(np.dstack([deep(x, 12)] * 3), ".png"),
    "10 rgba.png": lambda x: opencv(np.dstack([*[deep(x, 10)] * 3, np.full(x.shape, 65535, np.uint16)]), ".png"),
    "12 rgb.tif": lambda x: tiff(np.dstack([deep(x, 12)] * 3), byteorder=">"),
    "12 rgb.ppm": lambda x: opencv(np.dstack([deep(x, 12)] * 3), ".ppm"),
    "16 rgb.png": lambda x: opencv(np.dstack([deep(x, 16)] * 3), ".png"),
    "white is zero.tif": lambda x: tiff(~x, photometric="miniswhite"),
    "white is zero 16.tif": lambda x: tiff(~deep(x, 16), photometric="miniswhite"),
    "signed.tif": lambda x: tiff((deep(x, 16) ^ 0x8000).view(np.int16)),
    "unsigned 32.tif": lambda x: tiff(x.astype(np.uint32) << 24),
    "float.tif": lambda x: tiff(x / np.float32(255), byteorder=">"),
    "float deflated.tif": lambda x: tiff(x / np.float32(255), byteorder=">", compression="zlib"),
    "float from -1.tif": lambda x: tiff(x / np.float32(127.5) - 1),
    "signed deflated.tif": lambda x: tiff(deep(x, 12).astype(np.int16), byteorder=">", compression="zlib"),
    "tiled big.tif": lambda x: tiff(deep(x, 14), tile=(64, 64), bigtiff=True, compression="zlib"),
    "pages.tif": lambda x: tiff(np.stack([x, ~x])),
}
LOSSY = {
    "grey.jpg": lambda x: pillow(x, "JPEG", quality=95, progressive=True),
    "cmyk.jpeg": lambda x: pillow(x, "JPEG", "CMYK", quality=95),
    "turned.JPG": lambda x: pillow(np.rot90(x), "JPEG", "RGB", quality=95, exif=turned()),
    "lab.tif": lambda x: pillow(np.dstack([x] * 3), "TIFF", "LAB"),
}


def holding(data):
    return lambda path, image: path.write_bytes(data(image) if callable(data) else data)


# How each is made, and the cause that its line must name.
UNREADABLE = {
    "empty": (holding(b""), "is empty"),
    "text": (holding(b"<html>Not found</html>"), "not an image"),
    "cut-off": (holding(lambda x: pillow(x, "PNG")[:9000]), "cut off"),
    "damaged tiff": (holding(lambda x: tiff(x, compression="zlib")[:9000]), "cut off"),
    "cut-off record": (holding(lambda x: EXACT["record.iso"](x)[:9000]), "cut off"),
    "huge": (holding(b"P5 20000 20000 255 "), "above the limit"),
}
UNUSABLE = {
    "blank": (holding(lambda x: pillow(0 * x, "PNG")), "no iris found: the image is blank"),
    "noise": (holding(lambda x: pillow(np.random.default_rng(0).permuted(x), "BMP")), "no iris found"),
    "one pixel": (holding(lambda x: pillow(x[:1, :1], "PNG")), "no iris found"),
    "1-bit": (holding(lambda x: pillow(np.hypot(*np.ogrid[-120:120, -160:160]) // 30 == 1, "PNG")), "no iris found"),
}
NO_FILE = {
    "missing": (lambda path, image: None, "no such file"),
    "link loop": (lambda path, image: path.symlink_to(path.name), "symbolic links"),
    "pipe": (lambda path, image: os.mkfifo(path), "device or pipe"),
}
FOLDER = {"folder": (lambda path, image: path.mkdir(), "it is a folder")}


@pytest.fixture(scope="module")
def small(eye):
    """A 320×240 eye whose greys reach both ends, so that every depth can be told."""

    def make(seed=0, capture=0, **pose):
        image = cv2.resize(eye(seed, capture, **pose), (320, 240), interpolation=cv2.INTER_AREA)
        image[0, :16], image[-1, :16] = 255, 0
        return image

    return make


@pytest.fixture(scope="module")
def template(small):
    return limbal.template(small())


@pytest.fixture
def run(limbal_command, small, template, tmp_path, monkeypatch):
    """Runs a line of the tables in a folder that holds eye.png and a gallery of it."""
    monkeypatch.chdir(tmp_path)
    Path("eye.png").write_bytes(pillow(small(), "PNG", compress_level=0))
    limbal.Gallery("known.gallery", create=True).enroll(template, "ann")
    monkeypatch.setattr(report.plots, "pixels", lambda figure: small()[:9, :9])  # Plots are most of a small report.
    for name in ("plot_histograms", "plot_roc", "plot_det"):
        monkeypatch.setattr(report.plots, name, lambda *arguments, **options: None)
    return lambda line, source="eye.png": limbal_command(*(source if word == "IN" else word for word in line.split()))


def put(name, source="eye.png"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, name)


def files(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def assert_one_line(result, *words):
    assert result.status == 1 and result.err.count("\n") == 1, result.err
    assert result.err.startswith("limbal: ") and all(word in result.err for word in words), result.err


@pytest.mark.parametrize("kind", EXACT | LOSSY)
def test_every_kind_is_read_as_a_viewer_shows_it(kind, small, tmp_path):
    (tmp_path / kind).write_bytes((EXACT | LOSSY)[kind](small()))
    error = np.abs(limbal.read_image(tmp_path / kind) - small().astype(int))
    assert error[1:].max() == 0 if kind in EXACT else error.mean() < 2


def test_every_kind_in_a_folder_is_found_measured_alike_and_matched(run, small):
    Path("data").mkdir()
    for kind, make in (EXACT | LOSSY).items():
        Path("data", kind).write_bytes(make(small()))
    plain, *measured = (record for record in run("measure eye.png data --json").records if not record["frame"])
    identified = run(MANY["identify"], "data")
    assert not identified.err
    assert [record["match"] for record in identified.records] == [True] * len(EXACT | LOSSY)
    for name in ("pupil_radius", "iris_radius", "eyelid_opening"):
        assert [record[name] for record in measured] == pytest.approx([plain[name]] * len(EXACT | LOSSY), abs=1)


@pytest.mark.parametrize("command", SINGLE)
def test_an_awkward_file_with_an_awkward_name_gives_the_same_bytes(command, run, small):
    name = os.fsdecode(b"-\xe9 \x1b[2J.png")
    Path(name).write_bytes(EXACT["turned 12.tif"](small()))
    assert run(SINGLE[command]).status == 0
    expected = files("out")
    shutil.rmtree("out")
    assert run(SINGLE[command], f"./{name}").status == 0 and files("out") == expected


@pytest.mark.parametrize(
    ("width", "height", "scale"), [(320, 280, 0.6), (400, 640, 1), (1440, 1080, 2.25), (333, 251, 0.55)]
)
def test_every_size_matches_and_keeps_its_size(run, eye, width, height, scale):
    whole = limbal.measure(eye())
    shift = np.array([width, height]) / 2 - scale * np.array([whole.iris_x, whole.iris_y])
    image = cv2.warpAffine(eye(), np.c_[scale * np.eye(2), shift], (width, height), borderMode=cv2.BORDER_REPLICATE)
    Path("sized.bmp").write_bytes(pillow(image, "BMP"))
    assert run(MANY["measure"], "sized.bmp").records[0]["iris_radius"] == pytest.approx(scale * whole.iris_radius, 0.02)
    assert run(COMPARE["compare"], "sized.bmp").records[0]["match"]
    assert run("frontalize IN -o out.tif", "sized.bmp").status == 0
    assert limbal.read_image("out.tif").shape == (height, width)


@pytest.mark.parametrize("angle", [-20, 20])
def test_a_rolled_eye_matches_with_its_signed_angle(run, small, angle):
    Image.fromarray(small()).rotate(angle, Image.Resampling.BICUBIC, fillcolor=128).save("rolled.bmp")
    compared, identified = (run(line, "rolled.bmp").records[0] for line in (COMPARE["compare"], MANY["identify"]))
    for record in (compared, identified["candidates"][0]):
        assert record["match"] and record["rotation"] == pytest.approx(angle, abs=1.5)


@pytest.mark.parametrize("command", SINGLE | COMPARE | INVERT)
def test_a_bad_image_gives_one_line_and_no_output(command, run, small):
    kinds = UNREADABLE | NO_FILE | FOLDER | ({} if command in INVERT else UNUSABLE)
    for kind, (make, cause) in kinds.items():
        make(Path(f"{kind}.png"), small())
        result = run((SINGLE | COMPARE | INVERT)[command], f"{kind}.png")
        assert_one_line(result, f"{kind}.png: ", cause)
        assert not result.out and not Path("out").exists()


@pytest.mark.parametrize("command", MANY)
def test_bad_images_are_named_and_the_rest_go_on(command, run, small):
    kinds = {
        kind: row for kind, row in (UNREADABLE | UNUSABLE | NO_FILE).items() if kind not in ("missing", "link loop")
    }
    for name in ("1/L/a.png", "1/L/z.png", "2/L/z.png"):
        put(f"data/{name}")
    for kind, (make, _) in kinds.items():
        make(Path(f"data/1/L/{kind}.png"), small())
    result = run(MANY[command], "data")
    assert result.status == 1
    for kind, (_, cause) in kinds.items():
        (line,) = (line for line in result.err.splitlines() if f"1/L/{kind}.png: " in line)
        assert cause in line
    if command == "evaluate":
        scores = [
            row
            for row in rows("out/scores.csv")
            if {Path(row[side]).stem for side in ("probe", "reference")} & set(kinds)
        ]
        assert scores and {float(row["distance"]) for row in scores} == {1}
    elif command == "augment":
        assert len(rows("out/manifest.csv")) == 3
    else:
        assert sum(record["error"] is None for record in result.records) == 3


@pytest.mark.parametrize("line", [MANY["measure"], MANY["identify"], "enroll gallery IN --subject ann --json"])
def test_one_file_that_may_not_be_read_is_no_wrong_usage(line, run, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != "eye.png")
    assert run(line).records


def done_by(command, result):
    """The images that a command went through."""
    assert result.status == 0, result.err
    if command == "evaluate":
        return {row[side] for row in rows("out/scores.csv") for side in ("probe", "reference")}
    if command == "augment":
        return {entry.path for entry in read_dataset(Path("out"))}
    return {record["path"] for record in result.records}


@pytest.mark.parametrize("command", MANY)
def test_a_folder_gives_every_image_and_nothing_else_and_names_stay_text(command, run):
    subjects = ["=1+1", "<b>x", normalize("NFD", "Zoë K"), os.fsdecode(b"Jos\xe9"), "a\x1b[2J"]
    for subject in subjects:
        put(f"my eyes/{subject}/left/1.BMP")
    for junk in ("Thumbs.db", "._1.png", ".thumbnails/1.png", "notes.txt"):
        put(f"my eyes/=1+1/left/{junk}")
    Path("my eyes/=1+1/left/again").symlink_to("../..")
    Path("my eyes/=1+1/left/2.png").symlink_to("2.png")
    result = run(MANY[command] + " --csv out/a.csv" * (command == "measure"), "my eyes")
    assert len(done_by(command, result)) == len(subjects) and "\x1b" not in result.out + result.err
    for table in Path("out").glob("*.csv"):
        assert not any(cell.startswith("=") for row in rows(table) for cell in row.values())
    assert not any("<b>x" in page.read_text() for page in Path("out").glob("*.html"))
    if command == "augment":
        assert {entry.subject for entry in read_dataset(Path("out"))} == {normalize("NFC", name) for name in subjects}


@pytest.mark.parametrize("command", MANY)
def test_a_folder_is_read_through_its_manifest_as_a_spreadsheet_saved_it(command, run):
    for name in (normalize("NFD", "set/images/é.png"), "set/images/2.png", "set/masks/2.png", "elsewhere/3.png"):
        put(name)
    lines = ["\ufeffMy eyes;;", ";;", "Path;SUBJECT;Eye", "images\\é.png;007;Left", "images\\2.png;7;Left"]
    Path("set/manifest.csv").write_text("\r\n".join([*lines, f"{Path('elsewhere/3.png').absolute()};007;L", ";;"]))
    done = done_by(command, run(MANY[command] + " --masks out" * (command == "measure"), "set"))
    assert len(done) == 3 and not any("masks" in str(path) for path in done)
    if command == "evaluate":
        assert sorted(row["mated"] for row in rows("out/scores.csv")) == ["0", "0"]  # Its two mates are copies.


@pytest.mark.parametrize("command", MANY)
def test_data_that_is_not_there_gives_one_line_and_no_output(command, run):
    put("junk/Thumbs.db")
    Path("loop").symlink_to("loop")
    os.mkfifo("pipe")
    causes = {"junk": "no images", "missing": "no such file", "loop": "symbolic links", "pipe": "device or pipe"}
    if command in ("enroll", "evaluate"):
        put("flat/1.png")
        causes |= {"flat": "--pattern", "known.gallery": "not a CSV file"}
    for source, cause in causes.items():
        assert_one_line(run(MANY[command], source), f"{source}: ", cause)
        assert not Path("out").exists()


WRITERS = SINGLE | INVERT | {name: MANY[name] for name in ("enroll", "evaluate", "augment")}
WRITERS |= {"measure": "measure IN --csv out/a.csv", "generate": "generate -o out", "demo": "demo -o out"}
WRITERS |= {f"train {name}": f"train {name} -o out/a" for name in ("segmenter", "matcher", "frontalizer", "filters")}
WRITERS |= {"train generator": "train generator -o out/a"}
WRITERS |= {"off-angle": "study off-angle -o out", "traversal": "study traversal --decoder eye -o out"}


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("obstacle", ["file", "link loop", "read-only folder"])
def test_a_place_that_cannot_be_written_is_refused_before_any_work(command, obstacle, run, monkeypatch):
    put("data/1/L/a.png")
    if obstacle == "file":
        put("out")
    elif obstacle == "link loop":
        Path("out").symlink_to("out")
    else:  # Modes do not bind the root user, as whom containers run tests.
        Path("out").mkdir()
        monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != "out" or not mode & os.W_OK)
    monkeypatch.setattr("torch.nn.Module.__call__", lambda *arguments: pytest.fail("work was started"))
    before = files()
    assert_one_line(run(WRITERS[command], "data" if command in MANY else "eye.png"), "out")
    assert files() == before


@pytest.mark.parametrize(
    "line",
    [
        "template IN -o link.png --force",
        "frontalize IN -o link.png --force",
        "frontalize IN -o a.png --force",
        "measure IN --csv link.png --force",
        "edit IN --roll 5 -o a.png --mask link.png --force",
        "enroll link.png IN --subject ann",
        "edit IN --roll 5 -o a-strip.png --force",
        "edit IN --roll 5 -o hard.png --force",
        "edit IN --roll 5 -o here/missing/../a-strip.png --force",
        "convert IN -o link.png --force",
        "measure set --csv set/manifest.csv --force",
        "measure . --csv here/set/manifest.csv --force",
        "measure IN --segmenter weights --csv weights --force",
        "template IN --matcher weights -o weights --force",
        "invert IN --weights weights -o weights --force",
    ],
)
def test_not_even_force_puts_something_else_in_an_input_s_place(line, run):
    put("a-strip.png")
    put("set/1.png")
    put("weights")
    Path("set/manifest.csv").write_text("path,subject,eye\n1.png,ann,L\n")
    Path("link.png").symlink_to("a-strip.png")
    Path("hard.png").hardlink_to("a-strip.png")
    Path("here").symlink_to(".")
    before = files()
    assert_one_line(run(line, "a-strip.png"), "not a Limbal gallery" if "enroll" in line else "one of the inputs")
    assert files() == before


@pytest.mark.parametrize(
    "line",
    [
        SINGLE["edit"] + " --mask out/mask.png",
        SINGLE["convert"],
        SINGLE["frontalize"],
        "convert IN -o out/a.tif",
        "invert IN -o out/a --picture out/a.png --method encoder",
        "measure IN --csv out/a.csv --overlays out/overlays --masks out/masks",
        MANY["augment"] + " --masks",
    ],
)
def test_what_comes_from_a_private_image_is_private(line, run):
    Path("eye.png").chmod(0o600)
    assert run(line).status == 0
    assert {path.stat().st_mode & 0o777 for path in files("out")} == {0o600}


def test_overlays_masks_and_strips_among_the_eyes_are_not_enrolled(run):
    put("eyes/ann/L/1.png")
    for _ in range(2):
        assert len(run("measure eyes --overlays eyes/overlays --masks eyes/masks --force --json").records) == 1
    assert run("frontalize IN -o eyes/ann/L/2.png").status == 0
    assert [Path(record["path"]).name for record in run(MANY["enroll"], "eyes").records] == ["1.png", "2.png"]
    assert run("enroll out/gallery eyes/overlays/ann/L/1.png --subject ann").err.count("is an overlay") == 1


def test_one_subject_s_folder_of_both_eyes_is_not_enrolled_as_one_eye(run):
    for name in ("ann/OS_1.png", "ann/OD_1.png"):
        put(name)
    result = run("enroll gallery ann --subject ann --eye L")
    assert result.status == 2 and "OD_1.png and OS_1.png" in result.err and not Path("gallery").exists()


def test_a_large_frame_is_frontalised_as_its_eye_alone_is_and_with_no_seam(small, monkeypatch):
    image = np.pad(small(gaze=30), ((60, 200), (300, 60)), "edge")
    image[:, :60] += np.arange(60, dtype=np.uint8) % 20  # something to line up
    whole = limbal.frontalize(image)
    lifted, lift = [], frontal.lift
    monkeypatch.setattr(frontal, "lift", lambda pixels, found: lifted.append(pixels.numel()) or lift(pixels, found))
    monkeypatch.setattr(frontal, "LEAST_REACH", 0)
    part = limbal.frontalize(image)
    assert lifted[0] < 0.6 * image.size and part.gaze == pytest.approx(whole.gaze, abs=2)
    assert cv2.absdiff(part.image, whole.image).mean() < cv2.absdiff(image, whole.image).mean() / 3
    monkeypatch.setattr(frontal, "LARGEST_WINDOW", lifted[0] - 1)
    with pytest.raises(limbal.LimbalError, match="shrink the image"):
        limbal.frontalize(image)


def test_a_gallery_on_a_share_is_opened_by_its_whole_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    share = PureWindowsPath(r"\\server\share\50% a#b?.gallery")
    Path(str(share)).touch()  # Here that is the name of an ordinary file.
    with closing(sqlite3.connect(existing_database(share), uri=True)) as database:
        assert database.execute("PRAGMA database_list").fetchone()[2] == str(tmp_path / str(share))


def test_a_name_that_was_stored_with_a_no_break_space_is_the_same_subject(run, template):
    with closing(sqlite3.connect("known.gallery")) as database, database:
        database.execute("UPDATE templates SET subject = 'Ann\xa0Lee'")
    shutil.copy("known.gallery", "copy.gallery")
    assert limbal.Gallery("copy.gallery").remove("Ann\xa0Lee") == 1
    for subject in ("Ann Lee", "Ann\u202fLee"):
        limbal.Gallery("known.gallery").enroll(template, subject)
    assert run("gallery list known.gallery").out == "Ann Lee: 1 template\n"


@pytest.mark.parametrize(
    "line",
    ["compare eye.png IN", "identify known.gallery IN", "enroll known.gallery IN --subject bob", "template IN -o a"],
)
def test_a_template_of_other_settings_is_refused_naming_both(line, run, template):
    limbal.Template("gabor-0", template.features).save("old")
    result = run(line, "old")
    assert_one_line(result, "old: ", "gabor-0", template.settings)
    assert "distance" not in result.out


WEIGHTED = [f"{line} --segmenter W" for line in (SINGLE | MANY | COMPARE | INVERT).values()]
WEIGHTED += ["compare IN IN --matcher W", "compare IN IN --unwrap W", "edit IN --pupil-ratio 50 -o a.png --filters W"]
WEIGHTED += ["edit --seed 1 --decoder stylegan -o a.png --weights W", "generate -o out --decoder stylegan --weights W"]


@pytest.mark.parametrize("line", WEIGHTED)
def test_cut_off_weights_are_named_as_damaged(line, run):
    put("data/1/L/a.png")
    Path("W").write_bytes(shipped("segmenter").read_bytes()[:50_000])
    assert_one_line(run(line, "data" if line.split()[0] in MANY else "eye.png"), "W: ", "damaged")
    assert not Path("out").exists()

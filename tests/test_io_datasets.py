from io import StringIO
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest

from limbal.errors import FileError, LimbalError
from limbal.io.folders import find_images, key_in
from limbal.io.manifests import Entry, read_dataset, read_masks_manifest
from limbal.io.outputs import relative_names
from limbal.io.tables import print_table, write_table


def touch(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_finds_every_image_and_nothing_else(tmp_path):
    images = ["a/b/é ye.BMP", "a/x.png", "b/x.png"]
    touch(tmp_path, [*images, "a/Thumbs.db", "a/._x.png", "__MACOSX/x.png", ".git/x.png", "junk/notes.pdf"])
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert find_images([Path("given.dat"), tmp_path]) == [Path("given.dat"), *(tmp_path / name for name in images)]
    with pytest.raises(FileError, match="junk: no images"):
        find_images([tmp_path / "junk"])


@pytest.mark.parametrize(
    ("pattern", "truth"),
    [
        (None, {"001/L/S1001L01.jpg": ("001", "L"), "001/R/S1001R01.jpg": ("001", "R")}),
        (None, {"MMU/1/left/name1.bmp": ("1", "L"), "MMU/2/Right/name1.bmp": ("2", "R")}),
        (None, {"001/01_L.bmp": ("001", "L"), "001/06_R.bmp": ("001", "R")}),
        (None, {"001/1/001_1_1.bmp": ("001", ""), "001/2/001_2_1.bmp": ("001", "")}),
        (None, {"ann/1.png": ("ann", ""), "bob/1.png": ("bob", "")}),
        (None, {"Zoe\u0308/L/1.png": ("Zoë", "L")}),
        ("{eye}/{subject}_*", {"left/7_1_2.png": ("7", "L"), "r/007_1.png": ("007", "R")}),
        ("**/S1{subject}{eye}??.jpg", {"S1001L01.jpg": ("001", "L"), "a/S1002R01.JPG": ("002", "R")}),
    ],
)
def test_layouts(tmp_path, pattern, truth):
    touch(tmp_path, truth)
    assert {entry.key: entry.identity for entry in read_dataset(tmp_path, pattern)} == truth


def test_pattern_with_session_and_gaze(tmp_path):
    touch(tmp_path, ["7/may/L_-12.5.png"])
    (entry,) = read_dataset(tmp_path, "{subject}/{session}/{eye}_{gaze}")
    assert (entry.session, entry.gaze) == ("may", -12.5)


@pytest.mark.parametrize(
    "names",
    [
        "a.png b.png",
        "04233d1706.tiff",
        "04233/04233d1706.tiff 04261/04261d12.tiff",
        "001/S1001L01.jpg 001/S1001R01.jpg 002/S1002L01.jpg",
        "train/a.png test/a.png",
        "session1/L/a.png session2/L/a.png",
        "everyone/a.png everyone/b.png",
        "001/L/a.png 002/a.png",
        "Interval/001/L/a.png Lamp/001/L/a.png",
    ],
)
def test_identities_are_never_guessed(tmp_path, names):
    touch(tmp_path, names.split())
    with pytest.raises(FileError, match="manifest with the columns path,subject,eye"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("pattern", "names"), [("{subject}/*/*", "1/L/a.png 1/R/a.png"), ("*/{subject}_*", "left/1_a.png right/1_a.png")]
)
def test_a_pattern_with_no_eye_never_makes_mates_of_left_and_right(tmp_path, pattern, names):
    touch(tmp_path, names.split())
    with pytest.raises(FileError, match="subject '1' seems to have both eyes"):
        read_dataset(tmp_path, pattern)


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        ("OS_1 OD_1", "{subject}/{eye}_*"),
        ("eyeLeft1 eyeRight2", "{subject}/eye{eye}*"),
        ("LE1 RE1", "{subject}/{eye}*"),
        ("annl1 annr2", "{subject}/*{eye}?"),
        ("001l 001r", "{subject}/*{eye}"),
        ("LEFTEYE RIGHTEYE", "{subject}/{eye}*"),
        ("imgL_3 imgR_1", "{subject}/img{eye}_*"),
        ("r2_Leye r2_Reye", "{subject}/*_{eye}eye"),
        ("links rechts", None),
    ],
)
def test_both_eyes_in_one_folder_need_a_pattern_which_keeps_them_apart(tmp_path, names, pattern):
    touch(tmp_path, [f"{subject}/{name}.png" for subject in ("7", "8") for name in names.split()])
    with pytest.raises(FileError, match="subject '7' seems to have both eyes.*--pattern"):
        read_dataset(tmp_path)
    if pattern:
        eyes = {entry.path.stem: entry.eye for entry in read_dataset(tmp_path, pattern)}
        assert eyes == dict(zip(names.split(), "LR", strict=True))


def test_names_that_only_hold_an_l_or_an_r_are_one_eye(tmp_path):
    touch(tmp_path, [f"{who}/{name}.png" for who in ("carl", "carr") for name in ("near", "frontal", "bright", "low")])
    assert {entry.identity for entry in read_dataset(tmp_path)} == {("carl", ""), ("carr", "")}


def test_a_subject_is_the_same_with_any_kind_of_space(tmp_path):
    names = ["Ann Lee", "Ann\xa0Lee", "Ann\u202fLee\xa0", "Ann \xa0Le\xade", "\u2060Ann\u3000Lee"]
    touch(tmp_path, [f"{name}/L/1.png" for name in names])
    write_table(tmp_path / "m.csv", ["path", "subject", "eye"], [(f"{name}/L/1.png", name, "L") for name in names])
    for source in (tmp_path, tmp_path / "m.csv"):
        assert [entry.subject for entry in read_dataset(source)] == ["Ann Lee"] * len(names)


def test_files_on_several_drives_get_names_of_their_own():
    files = [PureWindowsPath(name) for name in (r"C:\eyes\1.png", r"D:\eyes\1.png", r"\\server\share\eyes\1.png")]
    names = [name.as_posix() for name in relative_names(files, [file.parent for file in files])]
    assert names == ["C/eyes/1.png", "D/eyes/1.png", "server/share/eyes/1.png"]
    assert key_in(files[0].parent, files[1]) == "D:/eyes/1.png"


def test_a_manifest_at_any_depth_says_which_files_are_images(tmp_path):
    touch(tmp_path, ["set/7_a.png", "set/masks/7_a.png", "theirs/8_a.png"])
    (tmp_path / "set/manifest.csv").write_text("path,subject,eye\n7_a.png,,\n7_gone.png,,\n")
    (tmp_path / "theirs/manifest.csv").write_text("url,md5\n")
    assert find_images([tmp_path]) == [tmp_path / name for name in ("set/7_a.png", "set/7_gone.png", "theirs/8_a.png")]
    assert [entry.subject for entry in read_dataset(tmp_path / "set", "{subject}_*")] == ["7", "7"]


@pytest.mark.parametrize("pattern", ["*/*", "{subject}/{side}", "{subject}*/*", "{subject}/{eye}/*", "{subject}/{"])
def test_wrong_patterns(tmp_path, pattern):
    touch(tmp_path, ["001/a.png"])
    with pytest.raises(LimbalError, match="pattern"):
        read_dataset(tmp_path, pattern)


@pytest.mark.parametrize(
    "text",
    [
        "path,subject,eye,gaze\né/1.png,007,L,-2.5\n2.png,8,,\n",
        "\ufeffMy eyes;;;\r\n;;;\r\nGaze;Path;SUBJECT;Eye\r\n-2,5;é\\1.png;007;Left\r\n;;;\r\n;2.png;8;\r\n\r\n",
        '"path", "subject", "eye", "gaze", "notes"\r./é/1.png, 007 , l, "-2.5", "a, b"\r2.png, 8',
        "path\tsubject\teye\tgaze\t\né/1.png\t007\tOS\t-2.5\t\n2.png\t8\t\t\t\n",
        "sep=;\npath;subject;eye;gaze;a, b, c, d, e, f;note;note\ne\u0301/1.png;007\0;L;\u22122.5°\n2.png;\u200b8\n",
    ],
)
def test_manifests_as_people_save_them(tmp_path, text):
    touch(tmp_path, ["é/1.png", "2.png"])
    (tmp_path / "m.csv").write_bytes(text.encode())
    assert read_dataset(tmp_path / "m.csv") == [
        Entry(tmp_path / "é/1.png", "é/1.png", "007", "L", None, -2.5),
        Entry(tmp_path / "2.png", "2.png", "8", "", None, None),
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "expected a header"),
        (b"path,subject\na.png,1", "found no eye"),
        (b"path,subject,eye", "no rows"),
        (b"path,subject,eye,Eye\na.png,1,L,R", "two columns named 'eye'"),
        (b"path,subject,eye\na.png,Jos\xe9,L", "UTF-8"),
        (b"path,subject,eye\n\nc.png,1,L", "line 3: there is no file"),
        (b"path,subject,eye\na.png,,L", "line 2: the subject is empty"),
        (b"path,subject,eye\na.png,1,2", "line 2: expected the eye"),
        (b'path,subject,eye\na.png,"1,L\nb.png,1,L', "line 2: not valid CSV"),
        (b"path,subject,eye,gaze\na.png,1,L,nan", "line 2: expected the gaze"),
        (b"path,subject,eye,gaze\na.png,1,L,2,5", "line 2: 5 cells"),
        (b"path,subject,eye\na.png,1,L\n./a.png,1,L", "line 3: a.png is already on line 2"),
        (b"path,subject,eye\na.png,1,L\nc/../a.png,2,L", "line 3: .* is already on line 2"),
        (b"path,subject,eye\na.png,1,L\nb.png,1,", "an eye on some rows"),
    ],
)
def test_wrong_manifests(tmp_path, data, cause):
    touch(tmp_path, ["a.png", "b.png", "c/d.png"])
    (tmp_path / "m.csv").write_bytes(data)
    with pytest.raises(FileError, match=f"m.csv: .*{cause}"):
        read_dataset(tmp_path / "m.csv")


def test_masks_manifest(tmp_path):
    touch(tmp_path, ["a.png", "masks/a.png"])
    (tmp_path / "m.csv").write_text("Mask;Path\nmasks\\a.png;a.png\n")
    assert read_masks_manifest(tmp_path / "m.csv") == [(tmp_path / "a.png", tmp_path / "masks/a.png")]


def test_text_stays_text_and_numbers_stay_numbers():
    stream = StringIO()
    print_table(stream, ["a"], [["=1+1", "-1+1", Path("@a"), "007", None, -3, np.float64(-0.5), "-1.5e-3", "a,b"]])
    assert stream.getvalue() == "a\n'=1+1,'-1+1,'@a,007,,-3,-0.5,-1.5e-3,\"a,b\"\n"


def test_a_written_manifest_gives_its_folder_the_same_subjects(tmp_path):
    subjects = ["=1+1", "'=1+1", "'t Hart", "-5", "'-5", "<b>x</b>", 'a,"b"', "Zoë"]
    names = [f"-{index}.png" for index in range(len(subjects))]
    touch(tmp_path, names)
    write_table(tmp_path / "manifest.csv", ["path", "subject", "eye"], zip(names, subjects, "LR" * 4, strict=True))
    assert [entry.subject for entry in read_dataset(tmp_path)] == subjects

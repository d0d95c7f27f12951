import json
import os
import sqlite3
import stat
import subprocess
import sys
import tracemalloc
from contextlib import closing

import numpy as np
import pytest

import limbal
from limbal import LimbalError, Recogniser, Template
from limbal.io.manifests import Entry
from limbal.recognition import gallery_file, hamming, recogniser, searching
from limbal.recognition.gallery import Gallery
from limbal.recognition.gallery_file import GalleryFile, Identity, Label
from limbal.recognition.matchers import GaborMatcher
from limbal.recognition.pipeline import Pipeline

SETTINGS = GaborMatcher.settings


def code(seed, noise=0.0):
    """A random code that is all visible, with a share of its bits flipped."""
    bits = np.random.default_rng(seed).random((2, 64 * GaborMatcher.shape[1]))
    words = np.packbits([(bits[0] < 0.5) ^ (bits[1] < noise), bits[0] < 2], axis=1).view("<u8")
    return Template(SETTINGS, words)


def fill(gallery, seeds):
    gallery.file.add((Label(f"person-{seed}-name", "L"), b"", code(seed).features.tobytes()) for seed in seeds)


def execute(path, statement, *values):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement, values)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


class Points:
    """A matcher of another kind: a feature is a point on a line."""

    settings, shape, dtype = "points-1", (1,), np.dtype(np.float32)

    def distances(self, probe, references):
        return np.abs(references - probe)[:, 0], np.zeros(len(references))

    def threshold(self, gallery_size=1):
        return 0.5 / gallery_size


def point(x):
    return Template(Points.settings, np.float32([x]))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "g"


@pytest.fixture
def gallery(path):
    return Gallery(path, Recogniser(GaborMatcher()), create=True)


@pytest.fixture
def data(tmp_path, eye):
    """Both eyes of one subject and one of another, under the same file name."""
    for seed, folder in enumerate(["007/L", "007/R", "008/L"]):
        limbal.write_image(tmp_path / "data" / folder / "1.png", eye(seed), note="")
    return tmp_path / "data"


def test_enrol_identify_list_and_remove(tmp_path, data, eye, limbal_command):
    path = tmp_path / "new folder" / "what?#%41.gallery"
    assert limbal_command("enroll", path, data).out.startswith("3 enrolled, 0 already there, 0 failed")
    assert mode(path) == 0o600 and list(path.parent.iterdir()) == [path]
    mate, stranger = tmp_path / "mate.png", tmp_path / "stranger.template"
    limbal.write_image(mate, eye(0, 1), note="")
    limbal.template(eye(3)).save(stranger)

    result = limbal_command("identify", path, mate, stranger, "--top", 2, "--json")
    assert result.status == 0
    assert [[each["match"] for each in record["candidates"]] for record in result.records] == [[1, 0], [0, 0]]
    assert [record["match"] for record in result.records] == [True, False]
    (pair,) = limbal_command("compare", data / "007/L/1.png", mate, "--json").records
    figures = {name: pytest.approx(pair[name], abs=1e-3) for name in ("distance", "rotation", "match")}
    label = {"subject": "007", "eye": "L", "image": "007/L/1.png"}
    assert result.records[0]["candidates"][0] == {**label, **figures, "captures": 1}
    assert limbal_command("identify", path, mate).out.startswith(f"{mate}: match: 007 L, distance")

    assert limbal_command("gallery", "remove", path, "007", "--eye", "left").out == "removed 1 template of 007 L\n"
    assert limbal_command("gallery", "list", path).out == "007 R: 1 template\n008 L: 1 template\n"
    assert f"{mate}: no match" in limbal_command("identify", path, mate).out
    result = limbal_command("gallery", "remove", path, "7")
    assert result.status == 1 and "'7' is not enrolled" in result.err


def test_a_bad_image_is_reported_and_a_second_run_does_only_that(path, data, eye, limbal_command, monkeypatch):
    bad = data / "007/L/2.png"
    bad.write_text("not an image")
    result = limbal_command("enroll", path, data, "--json")
    assert result.status == 1 and f"{bad}: not an image" in result.err
    assert [record["added"] for record in result.records] == [True, False, True, True]
    result = limbal_command("identify", path, bad, data / "008", "--json")
    assert result.status == 1 and [record["match"] for record in result.records] == [False, True]

    limbal.write_image(bad, eye(0, 1), note="", force=True)
    encoded, read = [], recogniser.read_source
    monkeypatch.setattr(recogniser, "read_source", lambda file: encoded.append(file) or read(file))
    result = limbal_command("enroll", path, data.rename(data.with_name("moved")))
    assert result.status == 0 and result.out.startswith("1 enrolled, 3 already there")
    assert [file.name for file in encoded] == ["2.png"]


def test_other_content_under_an_enrolled_name_is_added_with_a_warning(path, data, eye, limbal_command):
    limbal_command("enroll", path, data)
    limbal.write_image(data / "008/L/1.png", eye(3), note="", force=True)
    assert "different file of this name" in limbal_command("enroll", path, data).err
    assert [Gallery(path).identify(eye(seed)).match.subject for seed in (2, 3)] == ["008", "008"]


def test_one_file_under_two_identities_is_added_with_a_warning(path, data, limbal_command):
    limbal_command("enroll", path, data, "--pattern", "{subject}/{eye}/*")
    image = data / "008/L/1.png"
    result = limbal_command("enroll", path, image, image, "--subject", "ann", "--eye", "r")
    assert result.status == 0 and result.err.count("also enrolled as '008' L") == 1
    assert GalleryFile(path).identities()[-1] == Identity("ann", "R", 1)


@pytest.mark.parametrize(
    "arguments",
    [["007/L/1.png"], [".", "--eye", "L"], [".", "--subject", " "], [".", "--subject", "a", "--pattern", "{subject}"]],
)
def test_wrong_usage_makes_no_gallery(path, data, limbal_command, arguments):
    assert limbal_command("enroll", path, data / arguments[0], *arguments[1:]).status == 2
    assert not path.exists()


@pytest.mark.parametrize(
    ("labels", "status"), [("007,L 007,R", 2), ("007,L 008,L", 2), ("007,L 007,left", 0), (", ,", 0)]
)
def test_a_subject_never_merges_the_identities_of_a_manifest(path, data, limbal_command, labels, status):
    first, second = labels.split()
    (data / "007/manifest.csv").write_text(f"path,subject,eye\nL/1.png,{first}\nR/1.png,{second}")
    assert limbal_command("enroll", path, data, "--subject", "ann").status == status
    assert not path.exists() if status else GalleryFile(path).identities() == [Identity("ann", "", 3)]


@pytest.mark.parametrize("subject", ["'; DROP TABLE templates; --", "%", "1e3", "a\n\x1b[2J", os.fsdecode(b"\xe9")])
def test_a_subject_stays_text(path, gallery, limbal_command, subject):
    gallery.enroll(code(0), subject)
    gallery.enroll(code(1), "1000")
    lines = limbal_command("gallery", "list", path).out.splitlines()
    assert len(lines) == 2 and all(line.isprintable() for line in lines)
    assert limbal_command("gallery", "remove", path, subject).status == 0
    assert gallery.identities() == [Identity("1000", "", 1)]


def test_an_identity_takes_a_template_once_however_its_accents_are_spelt(gallery):
    assert [gallery.enroll(code(0), name) for name in ("Zo\u00eb", "Zoe\u0308")] == [True, False]


def test_bad_arguments_add_nothing(tmp_path, gallery):
    short = Template(SETTINGS, code(0).features[:, :8])
    for arguments in [(short, "a"), (point(0), "a"), (code(0), ""), (code(0), 7), (code(0), "a", "both")]:
        with pytest.raises(LimbalError):
            gallery.enroll(*arguments)
    ((_, error),) = gallery.enroll_files([Entry(tmp_path / "gone.png", "gone.png", "a", "")])
    assert "gone.png: cannot read" in str(error)
    assert len(gallery) == 0 and gallery.identify(code(0)).candidates == ()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("keep", [True, False])
def test_candidates_are_the_nearest_identities_across_blocks(gallery, monkeypatch, threads, keep):
    monkeypatch.setattr(gallery_file, "PART", 10)
    monkeypatch.setattr(searching, "BLOCK", 7)
    gallery.enroll(code(0, 0.2), "second")
    fill(gallery, range(1, 30))
    for noise in (0.15, 0.1):
        gallery.enroll(code(0, noise), "first", image=str(noise))
    probe = Template(SETTINGS, np.roll(code(0).features, 3, axis=1))
    first, second, third = gallery.identify(probe, 3, threads=threads, keep=keep).candidates
    assert (first.subject, first.image, second.subject) == ("first", "0.1", "second")
    assert [first.distance, second.distance, third.distance] == pytest.approx([0.1, 0.2, 0.49], abs=0.015)
    assert first.rotation == limbal.compare(code(0), probe).rotation != 0
    assert len(gallery.identify(probe, 100, threads=threads, keep=keep).candidates) == 31


def test_any_matcher_works_and_sets_the_threshold_by_the_number_of_templates(path):
    gallery = Gallery(path, Recogniser(Points()), create=True)
    gallery.enroll(point(0), "a")
    assert gallery.identify(point(0.3)).match.subject == "a"
    gallery.enroll(point(1), "a")
    found = gallery.identify(point(0.3))
    assert (found.match, found.threshold) == (None, 0.25)
    gallery.enroll(point(np.nan), "b")
    with pytest.raises(LimbalError, match="not finite"):
        gallery.identify(point(0))


def test_a_search_loads_one_copy_and_only_after_a_change(gallery, monkeypatch):
    def peak_of_search(keep=True):
        tracemalloc.reset_peak()
        before = tracemalloc.get_traced_memory()[0]
        gallery.identify(code(0), threads=1, keep=keep)
        return (tracemalloc.get_traced_memory()[1] - before) / (1000 * code(0).features.nbytes)

    monkeypatch.setattr(hamming, "FEW_PAIRS", 0)
    monkeypatch.setattr(hamming, "BLOCK", 50)  # as small beside this gallery as it is beside a large one
    limbal.compare(code(0), code(0))  # loads the kernel
    fill(gallery, range(1000))
    monkeypatch.setattr(gallery_file, "PART", 50)
    tracemalloc.start()
    try:
        assert peak_of_search(keep=False) < 0.2
        first, second = peak_of_search(), peak_of_search()
        fill(gallery, [1000])
        reloading = peak_of_search()
    finally:
        tracemalloc.stop()
    assert 1 < first < 1.2 and second < 0.2 and reloading < 0.2


def test_a_loaded_gallery_notices_changes(tmp_path, path, gallery):
    other = Gallery(path)
    other.enroll(code(0), "a")
    assert gallery.identify(code(1)).match is None
    other.remove("a")
    other.enroll(code(1), "b")  # The count and the row's id are as they were.
    assert gallery.identify(code(1)).match.subject == "b"
    Gallery(tmp_path / "backup", create=True).enroll(code(2), "c")
    (tmp_path / "backup").replace(path)
    assert gallery.identify(code(2)).match.subject == "c"


def test_removal_leaves_none_of_the_bytes(path, gallery):
    fill(gallery, range(100))
    traces = [b"person-3-name", *(word.tobytes() for word in code(3).features[0, ::32])]
    assert all(trace in path.read_bytes() for trace in traces)
    assert gallery.remove("person-3-name") == 1
    assert not any(trace in path.read_bytes() for trace in traces)
    assert list(path.parent.iterdir()) == [path] and mode(path) == 0o600
    assert gallery.identify(code(4)).match.subject == "person-4-name"


def test_removal_leaves_no_stale_copy_in_a_rearranged_index(path):
    file, random = GalleryFile(path, create=Pipeline("any-1")), np.random.default_rng(0)
    names = [f"<{n}>" * 20 for n in range(4)]
    file.add((Label(names[n]), random.bytes(32), b"") for n in random.choice(4, 5000))
    file.remove(names[0])
    assert [name.encode() in path.read_bytes() for name in names] == [False, True, True, True]


def test_only_enroll_makes_a_gallery(tmp_path, path, limbal_command):
    for command in (["identify", path, "a.png"], ["gallery", "list", path], ["gallery", "remove", path, "a"]):
        result = limbal_command(*command)
        assert (result.status, result.err) == (1, f"limbal: {path}: cannot read: no such file or directory\n")
    assert limbal_command("enroll", path, tmp_path / "missing").status == 1
    assert not path.exists()


def test_an_empty_file_becomes_a_private_gallery(path):
    path.touch(0o644)
    assert len(Gallery(path, create=True)) == 0 and mode(path) == 0o600


def overwrite(path, offset, data):
    with path.open("r+b") as stream:
        stream.seek(offset)
        stream.write(data)


SPOILT = {
    "text": (lambda path: path.write_text("path,subject,eye\n" * 50), "not a Limbal gallery"),
    "one byte": (lambda path: path.write_text("x"), "not a Limbal gallery"),
    "foreign": (lambda path: (path.unlink(), execute(path, "CREATE TABLE notes (text)")), "not a Limbal gallery"),
    "cut off": (lambda path: os.truncate(path, path.stat().st_size // 2), "damaged"),
    "just cut off": (lambda path: os.truncate(path, path.stat().st_size - 100), "damaged"),
    "lost page": (lambda path: overwrite(path, path.stat().st_size - 65536, bytes(65536)), "damaged"),
    "lost settings": (lambda path: execute(path, "DELETE FROM about"), "damaged"),
    "odd stage": (lambda path: execute(path, "UPDATE about SET unwrapper = char(10)"), "damaged"),
    "other version": (lambda path: execute(path, "PRAGMA user_version = 1"), "damaged"),
    "newer": (lambda path: execute(path, "PRAGMA user_version = 3"), "format 3 is newer than 2"),
}


@pytest.mark.parametrize("kind", SPOILT)
def test_a_foreign_or_damaged_file_gets_one_line_and_is_left_alone(path, gallery, data, limbal_command, kind):
    spoil, cause = SPOILT[kind]
    fill(gallery, range(40))
    spoil(path)
    before = path.read_bytes(), path.stat().st_mtime_ns, mode(path)
    commands = ["enroll", path, data], ["identify", path, data], ["gallery", "list", path]
    for command in (*commands, ["gallery", "remove", path, "person-0-name"]):
        result = limbal_command(*command)
        (line,) = result.err.splitlines()
        assert (result.status, result.out) == (1, "") and line.startswith(f"limbal: {path}: ") and cause in line
    assert (path.read_bytes(), path.stat().st_mtime_ns, mode(path)) == before


@pytest.mark.parametrize("count", [3, 4, 70])
@pytest.mark.parametrize(
    "change", ["features = zeroblob(length(features))", "features = x'', crc32 = 0", "crc32 = crc32 + 1", "crc32 = 'a'"]
)
def test_a_damaged_template_is_named_and_can_be_removed(path, gallery, change, count):
    fill(gallery, reversed(range(count)))
    execute(path, f"UPDATE templates SET {change} WHERE subject = 'person-1-name'")
    with pytest.raises(LimbalError, match="damaged in a template of 'person-1-name'"):
        gallery.identify(code(0))
    gallery.remove("person-1-name")
    assert gallery.identify(code(0)).match.subject == "person-0-name"


@pytest.mark.parametrize("keep", [True, False])
@pytest.mark.parametrize("rows", [2, 4])
def test_a_search_notices_an_index_that_has_another_number_of_rows(path, gallery, keep, rows):
    fill(gallery, range(rows))
    with closing(sqlite3.connect(path)) as database:
        pages = [page for (page,) in database.execute("SELECT rootpage FROM sqlite_master WHERE type = 'index'")]
    earlier = path.read_bytes()
    fill(gallery, [2]) if rows == 2 else gallery.remove("person-3-name")
    for start in (65536 * (page - 1) for page in pages):
        overwrite(path, start, earlier[start : start + 65536])
    with pytest.raises(LimbalError, match="damaged"):
        Gallery(path).identify(code(0), keep=keep)


def test_other_settings_are_refused_but_can_be_listed(path, data, limbal_command):
    Gallery(path, Recogniser(Points()), create=True).enroll(point(0), "a")
    for command in ("enroll", "identify"):
        assert "matcher points-1 cannot be used with " in limbal_command(command, path, data).err
    assert limbal_command("gallery", "list", path, "--json").records == [{"subject": "a", "eye": "", "templates": 1}]


def test_a_lock_that_is_never_released_gives_one_line(path, gallery, monkeypatch):
    monkeypatch.setattr(gallery_file, "PATIENCE", 0)
    with closing(sqlite3.connect(path)) as database:
        database.execute("BEGIN IMMEDIATE")
        with pytest.raises(LimbalError, match="g: cannot use the gallery: database is locked"):
            gallery.enroll(code(0), "a")


@pytest.fixture
def python():
    """Starts Python on a script, and ends it with the test."""
    started = []

    def start(script, *arguments):
        command = [sys.executable, "-c", script, *map(str, arguments)]
        started.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, umask=0))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


STALLING_ENROLMENT = """
import sys
from limbal.cli.main import main
from limbal.recognition.gallery_file import GalleryFile, Label

def stalling(rows):
    yield from rows
    yield Label("padding"), b"", bytes(5_000_000)  # more than SQLite's cache, so that the file itself is half written
    print("stalled", flush=True)
    sys.stdin.read()

add = GalleryFile.add
GalleryFile.add = lambda self, rows: add(self, stalling(rows) if len(self) else rows)
main(sys.argv[1:])
"""


def test_a_kill_in_the_middle_of_a_write_loses_nothing_and_enrolment_carries_on(tmp_path, path, python, limbal_command):
    for seed in range(40):
        code(seed).save(tmp_path / f"{seed}.template")
    manifest = tmp_path / "manifest.csv"
    manifest.write_text("path,subject,eye\n" + "".join(f"{seed}.template,{seed},L\n" for seed in range(40)))
    process = python(STALLING_ENROLMENT, "enroll", path, manifest, "--json")
    reported = [json.loads(line)["subject"] for line in iter(process.stdout.readline, "stalled\n")]
    process.kill()
    process.wait()
    assert mode(tmp_path / "g-journal") == 0o600 and path.stat().st_size > 2_000_000

    assert 0 < len(reported) < 40
    assert [identity.subject for identity in Gallery(path).identities()] == sorted(reported)
    assert limbal_command("enroll", path, manifest).out.startswith(f"{40 - len(reported)} enrolled")
    gallery = Gallery(path)
    assert len(gallery) == 40 and all(gallery.identify(code(seed)).match.subject == str(seed) for seed in range(40))


WRITER = """
import sys
from limbal.recognition.gallery_file import GalleryFile, Label
from limbal.recognition.pipeline import Pipeline

print("ready", flush=True)
sys.stdin.readline()
file = GalleryFile(sys.argv[1], create=Pipeline("any-1"))
print(sum(file.add([(Label(subject), bytes([n]), b"features")])[0] for n in range(20) for subject in sys.argv[2:]))
"""


def test_two_writers_make_and_fill_one_gallery_at_once(path, python):
    writers = [python(WRITER, path, name, "shared") for name in "ab"]
    assert [writer.stdout.readline() for writer in writers] == ["ready\n"] * 2
    for writer in writers:
        writer.stdin.close()
    assert sum(int(writer.stdout.read()) for writer in writers) == 60
    assert GalleryFile(path).identities() == [Identity(name, "", 20) for name in ("a", "b", "shared")]

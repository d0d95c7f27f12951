import os
import stat

import pytest

from limbal.errors import FileError
from limbal.io.files import read_file, refuse_overwrite, write_file, writing
from limbal.io.outputs import check_outputs
from limbal.io.permissions import derived_from


def test_makes_folders_and_overwrites_only_by_force(tmp_path):
    path = tmp_path / "a" / "b" / "c"
    write_file(path, b"one")
    for spelling in (path, tmp_path / "a/missing/../b/c"):
        with pytest.raises(FileError, match="already exists"):
            write_file(spelling, b"two")
    assert read_file(path) == b"one"
    write_file(path, b"two", force=True)
    assert read_file(path) == b"two"


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "a"
    write_file(path, b"old")
    with pytest.raises(KeyboardInterrupt), writing(path, force=True) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(FileError, match="already exists"), writing(tmp_path / "a"):
        (tmp_path / "a").write_bytes(b"theirs")
    assert (tmp_path / "a").read_bytes() == b"theirs"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
def test_modes(tmp_path):
    (tmp_path / "plain").touch()
    write_file(tmp_path / "usual", b"")
    write_file(tmp_path / "private", b"", private=True)
    assert (tmp_path / "usual").stat().st_mode == (tmp_path / "plain").stat().st_mode
    assert stat.S_IMODE((tmp_path / "private").stat().st_mode) == 0o600


def test_errors_name_the_path_and_the_cause(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(FileError, match="missing: cannot read: no such file"):
        read_file(tmp_path / "missing")
    with pytest.raises(FileError, match="it is a folder"):
        refuse_overwrite(tmp_path, force=True)
    with pytest.raises(FileError, match="file is not a folder"):
        refuse_overwrite(tmp_path / "file" / "a" / "b", force=True)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
def test_a_file_that_is_replaced_stays_private(tmp_path):
    (tmp_path / "a").touch(0o600)
    write_file(tmp_path / "a", b"new", force=True)
    assert stat.S_IMODE((tmp_path / "a").stat().st_mode) == 0o600


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
@pytest.mark.parametrize(
    ("file", "folder", "output", "expected"),
    [
        (0o644, 0o755, "out", 0o644),
        (0o640, 0o755, "out", 0o640),
        (0o400, 0o755, "out", 0o600),
        (0o644, 0o700, "out", 0o600),
        (0o644, 0o750, "out", 0o640),
        (0o644, 0o700, "eyes/out", 0o644),
    ],
)
def test_a_file_is_no_more_readable_than_its_source_or_the_way_to_it(tmp_path, file, folder, output, expected):
    for name in ("eyes/a", "public", output):
        write_file(tmp_path / name, b"")
        (tmp_path / name).chmod(file if name == "eyes/a" else 0o644)
    (tmp_path / "eyes").chmod(folder)
    (tmp_path / "link").symlink_to("eyes/a")
    with derived_from([tmp_path / "public", tmp_path / "link"]):
        write_file(tmp_path / output, b"", force=True)
    write_file(tmp_path / "later", b"")
    assert stat.S_IMODE((tmp_path / output).stat().st_mode) == expected & (tmp_path / "later").stat().st_mode


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="needs to give a file to another group")
def test_what_one_group_may_read_is_not_opened_to_another(tmp_path):
    (tmp_path / "a").touch(0o640)
    os.chown(tmp_path / "a", -1, os.getegid() + 1)
    with derived_from([tmp_path / "a"]):
        write_file(tmp_path / "b", b"")
    assert stat.S_IMODE((tmp_path / "b").stat().st_mode) == 0o600


def test_an_output_cannot_be_the_folder_of_another(tmp_path):
    with pytest.raises(FileError, match="a: cannot write: it is the folder of another output"):
        check_outputs([tmp_path / "a", tmp_path / "a/b/c"], [], force=True)

import os
import stat

import pytest

from limbal.errors import FileError
from limbal.io.files import read_file, refuse_overwrite, write_file, writing
from limbal.io.outputs import check_outputs


def test_makes_folders_and_overwrites_only_by_force(tmp_path):
    path = tmp_path / "a" / "b" / "c"
    write_file(path, b"one")
    with pytest.raises(FileError, match="already exists"):
        write_file(path, b"two")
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


def test_an_output_cannot_be_the_folder_of_another(tmp_path):
    with pytest.raises(FileError, match="a: cannot write: it is the folder of another output"):
        check_outputs([tmp_path / "a", tmp_path / "a/b/c"], [], force=True)

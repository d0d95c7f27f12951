"""However a command is stopped: one line at most, the right status, and nothing left for the next run to trip on."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import ImageOps

import limbal
from limbal.io import conversion
from limbal.io.files import write_files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals, limits and /dev/full")

CONVERT = "convert", "in.png", "-o", "é.png"  # the command that starts soonest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    limbal.write_image("in.png", np.zeros((4, 4), np.uint8), note="")


@pytest.fixture
def convert_while(limbal_command, monkeypatch):
    """Runs a command whose work is a given function."""

    def run(work):
        monkeypatch.setattr(conversion, "convert_to_image", lambda *arguments, **options: work())
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.
        try:
            return limbal_command(*CONVERT)
        finally:
            assert signal.signal(signal.SIGINT, handler) is signal.default_int_handler

    return run


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def in_an_import():
    Path("careless.py").write_text("import signal\ntry: signal.raise_signal(2)\nexcept BaseException: pass")
    sys.path.append(str(Path.cwd()))
    try:
        __import__("careless")
    finally:
        del sys.path[-1], sys.modules["careless"]


def in_a_finaliser():
    type("Doomed", (), {"__del__": lambda self: ctrl_c()})()


def as_another_error():
    try:
        ctrl_c()
    except KeyboardInterrupt as error:
        raise SystemError("a compiled function returned a result with an exception set") from error


@pytest.mark.parametrize("press", [ctrl_c, in_an_import, in_a_finaliser, as_another_error])
def test_ctrl_c_stops_the_command_in_silence(convert_while, press):
    def work():
        press()
        for _ in range(2000):
            time.sleep(0.01)

    result = convert_while(work)
    assert (result.status, result.out, result.err) == (130, "", "")


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: np.empty(1 << 60, np.uint8),
        lambda: torch.empty(1 << 58),
        lambda: cv2.resize(np.zeros((2, 2)), (1 << 28, 1 << 28)),
    ],
    ids=["numpy", "torch", "opencv"],
)
def test_lack_of_memory_gives_one_line(convert_while, allocate):
    result = convert_while(allocate)
    assert (result.status, result.err) == (1, "limbal: out of memory\n")


def test_lack_of_memory_is_not_blamed_on_the_image(limbal_command, monkeypatch):
    monkeypatch.setattr(ImageOps, "exif_transpose", lambda *arguments, **options: bytes(1 << 60))
    assert limbal_command(*CONVERT).err == "limbal: out of memory\n"


def test_a_bug_keeps_its_traceback(convert_while):
    with pytest.raises(ZeroDivisionError):
        convert_while(lambda: 1 / 0)


def process(stdout, **variables):
    command = [sys.executable, "-m", "limbal", *CONVERT]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, env=os.environ | variables)


def test_a_closed_pipe_ends_the_command_in_silence():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        result = process(pipe)
    assert (result.returncode, result.stderr) == (141, "") and Path("é.png").exists()


def test_output_sent_to_a_full_disk_gives_one_line():
    with Path("/dev/full").open("w") as full:
        result = process(full)
    assert (result.returncode, result.stderr) == (1, "limbal: cannot go on: no space left on device\n")


def test_a_terminal_that_lacks_a_letter_gets_an_escape():
    result = process(subprocess.PIPE, PYTHONIOENCODING="koi8-r")
    assert (result.returncode, result.stdout, result.stderr) == (0, "\\xe9.png\n", "")


@contextmanager
def files_of_at_most(size):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("line", ["convert -o out/a.iso", "template -o out/a", "frontalize -o out/a.jpg"])
def test_a_full_disk_leaves_nothing_and_the_same_command_works_later(limbal_command, eye, line):
    limbal.write_image("eye.png", eye()[::2, ::2], note="")
    with files_of_at_most(2000):
        result = limbal_command(*line.split(), "eye.png")
    assert result.status == 1 and result.err.startswith("limbal: out/a") and result.err.count("\n") == 1
    assert not list(Path("out").iterdir()) and limbal_command(*line.split(), "eye.png").status == 0


def test_images_that_belong_together_are_written_all_or_none():
    with files_of_at_most(2000), pytest.raises(limbal.FileError, match="b.png: cannot write"):
        write_files({Path("a.png"): bytes(16), Path("b.png"): bytes(3600), Path("c.png"): bytes(16)})
    assert list(Path().iterdir()) == [Path("in.png")]

"""`evaluate` and `enroll` after a kill, Ctrl-C or a full disk."""

import errno
import os
import signal
import stat
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

import limbal
from limbal.analysis.network import cascade
from limbal.evaluation import job, report, samples
from limbal.io.weights import save_weights
from limbal.jobs.journal import Journal
from limbal.recognition.matchers import GaborMatcher

EVALUATE = "evaluate", "data", "--pattern", "{subject}_*", "-o", "out"

STALLING = """
import importlib, sys
from limbal.cli.main import main

module, owner, name, calls = sys.argv[1].split(":")
owner, seen = getattr(importlib.import_module(module), owner), []
method = getattr(owner, name)

def stalling(*arguments):
    if len(seen) == int(calls):
        print("stalled", flush=True)
        sys.stdin.read()
    seen.append(1)
    return method(*arguments)

setattr(owner, name, stalling)
main(sys.argv[2:])
"""


@contextmanager
def stalled(place, *arguments):
    """A command with two workers, in a process group of its own, that has stopped before a given call of a method."""
    command = [sys.executable, "-c", STALLING, place, *arguments, "--workers", "2"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes, text=True, start_new_session=True) as process:
        try:
            assert process.stdout.readline() == "stalled\n"
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(autouse=True)
def data(tmp_path, eye, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(2):
        for capture in range(2):
            limbal.write_image(f"data/{seed}_{capture}.png", eye(seed, capture), note="")


@pytest.fixture
def examined(monkeypatch):
    names, read = [], samples.read_image
    monkeypatch.setattr(samples, "read_image", lambda path: names.append(path.name) or read(path))
    return names


@pytest.fixture
def no_plots(monkeypatch):
    """They take most of a small evaluation's time."""
    monkeypatch.setattr(report.plots, "pixels", lambda figure: limbal.read_image("data/0_0.png")[:9, :9])
    for name in ("plot_histograms", "plot_roc", "plot_det"):
        monkeypatch.setattr(report.plots, name, lambda *arguments, **options: None)


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_a_killed_evaluation_leaves_no_process_and_carries_on(limbal_command, examined, eye, no_plots):
    with stalled("limbal.jobs.journal:Journal:add:4", *EVALUATE) as process:
        assert limbal_command(*EVALUATE, "--force").err == "limbal: out: another run is using this folder\n"
        process.kill()
        _, err = process.communicate(timeout=60)  # The pipes close only when every process that shares them has ended.
    assert "Traceback" not in err
    journal = Path("out", job.JOURNAL)
    assert stat.S_IMODE(journal.stat().st_mode) == 0o600

    before = contents("out")
    save_weights("other.safetensors", cascade(["small"]).state_dict(), "segmenter")
    for option, value in [("unwrap", "circular"), ("matcher", "gabor"), ("segmenter", "other.safetensors")]:
        result = limbal_command(*EVALUATE, f"--{option}", value)
        assert result.status == 1 and result.err.startswith(f"limbal: out: holds a job with {option} ")
    assert contents("out") == before

    changed = Path("data/0_1.png")
    times = changed.stat().st_atime_ns, changed.stat().st_mtime_ns
    limbal.write_image(changed, eye(2), note="", force=True)
    os.utime(changed, ns=times)
    assert limbal_command(*EVALUATE).status == 0 and examined == ["0_1.png", "1_1.png"]
    assert limbal_command(*EVALUATE[:-1], "unbroken").status == 0
    assert contents("out") == contents("unbroken") and not journal.exists()


def test_ctrl_c_gives_one_line_and_enrolment_carries_on(limbal_command):
    for number, code in enumerate(np.random.default_rng(0).integers(0, 2**63, (40, *GaborMatcher.shape), np.uint64)):
        limbal.Template(GaborMatcher.settings, code).save(f"{number}.template")
    Path("all.csv").write_text("path,subject,eye\n" + "".join(f"{n}.template,{n},L\n" for n in range(40)))
    with stalled("limbal.recognition.gallery_file:GalleryFile:add:1", "enroll", "gallery", "all.csv") as process:
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        _, err = process.communicate(timeout=60)
    assert (process.returncode, err) == (130, "limbal: stopped; the same command carries on from here\n")
    assert limbal_command("enroll", "gallery", "all.csv").out.startswith("24 enrolled, 16 already there")


@pytest.mark.parametrize("options", [[], ["--force"]])
def test_a_report_that_filled_the_disk_is_finished_by_the_same_command(
    options, limbal_command, examined, no_plots, monkeypatch
):
    def replace(draft, target, replace=Path.replace):
        if target.name == "scores.csv":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return replace(draft, target)

    with monkeypatch.context() as full:
        full.setattr(Path, "replace", replace)
        assert limbal_command(*EVALUATE, *options).err.endswith("scores.csv: cannot write: no space left on device\n")
    assert set(contents("out")) == {job.JOURNAL, "metrics.json"}
    assert limbal_command(*EVALUATE, *options).status == 0 and len(examined) == 4
    assert {name for name in contents("out") if not name.endswith((".pdf", ".svg"))} == {
        "metrics.json",
        "scores.csv",
        "report.html",
    }
    assert "already exists" in limbal_command(*EVALUATE).err


def test_carrying_on_overwrites_nothing_of_the_user_s_and_force_starts_again(limbal_command, no_plots, monkeypatch):
    def add(journal, record, add=Journal.add):
        if len(journal.path.read_text().splitlines()) == 2:
            raise KeyboardInterrupt
        add(journal, record)

    with monkeypatch.context() as interrupted:
        interrupted.setattr(Journal, "add", add)
        assert limbal_command(*EVALUATE).status == 130
    Path("out/scores.csv").write_text("mine")
    assert "scores.csv: already exists" in limbal_command(*EVALUATE).err
    assert "holds a job with probes null" in limbal_command(*EVALUATE, "--probes", "data").err
    assert limbal_command(*EVALUATE, "--probes", "data", "--force").status == 0

"""The runner, its progress and the journal."""

import errno
import itertools
import os
import signal
import stat
from pathlib import Path

import pytest

from limbal import FileError, LimbalError, NoIrisError
from limbal.io.files import file_errors
from limbal.jobs import local, parallel, progress
from limbal.jobs.journal import NAME, Journal
from limbal.jobs.parallel import Runner

RUNNERS = [Runner(1), Runner(2), Runner(1, batch=3), Runner(2, batch=3)]


@pytest.mark.parametrize("runner", RUNNERS)
def test_results_and_errors_come_in_order_with_paths_from_the_caller_s_folder(runner, tmp_path, monkeypatch):
    def read(number):
        if number == 4:
            raise NoIrisError("four")
        return Path("name").read_text() * number, os.getpid()

    monkeypatch.chdir(tmp_path)  # The second test with two workers finds one that started in another folder.
    Path("name").write_text(tmp_path.name)
    results = list(runner.each(read, range(20), cost=1))
    error = results.pop(4)
    assert type(error) is NoIrisError and str(error) == "four" and error.__traceback__ is None
    texts, processes = zip(*results, strict=True)
    assert list(texts) == [tmp_path.name * number for number in range(20) if number != 4]
    assert len(set(processes)) == runner.workers


@pytest.mark.parametrize(("cost", "processes"), [(0.01, 1), (1, 2)])
def test_extra_processes_are_used_only_if_they_pay(cost, processes, monkeypatch):
    monkeypatch.setattr(parallel, "cpu_count", lambda: 2)
    assert len(set(Runner().each(lambda _: os.getpid(), range(100), cost))) == processes


@pytest.mark.parametrize("workers", [1, 2])
def test_an_endless_job_runs_only_a_little_ahead_of_its_reader(workers):
    numbers = itertools.count()
    results = Runner(workers).each(abs, numbers, cost=1)
    assert list(itertools.islice(results, 50)) == list(range(50))
    results.close()
    assert next(numbers) <= 50 + local.QUEUED * workers + local.AHEAD


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_full_disk_or_a_bug_stops_the_job(runner):
    def write(number):
        with file_errors(Path("out"), "write"):
            raise OSError(number, os.strerror(number))

    assert [type(each) for each in runner.each(write, [errno.EACCES] * 6, cost=1)] == [FileError] * 6
    with pytest.raises(FileError, match="out: cannot write: no space left"):
        list(runner.each(write, [errno.ENOSPC, *[errno.EACCES] * 5], cost=1))
    with pytest.raises(ZeroDivisionError):
        list(runner.each(lambda number: 1 / number, range(6), cost=1))


def test_a_killed_worker_gives_one_line(capfd):
    parent = os.getpid()
    with pytest.raises(LimbalError, match="^a worker was killed, perhaps for lack of memory; try fewer --workers$"):
        list(Runner(2).each(lambda _: os.getpid() == parent or os.kill(os.getpid(), signal.SIGKILL), range(9), cost=1))
    assert capfd.readouterr().err == "" and 1 not in local._spare


@pytest.mark.parametrize("command", [["enroll", "out", "data"], ["evaluate", "data", "-o", "out"]])
@pytest.mark.parametrize("device", ["cuda:99", "gpu"])
def test_a_missing_device_gives_one_line_and_writes_nothing(command, device, limbal_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").write_text("path,subject,eye\ndata,a,L\n")
    result = limbal_command(*command, "--device", device)
    assert result.status == 1 and result.err.endswith(f"finds no device '{device}' on this machine\n")
    assert result.err.count("\n") == 1 and not Path("out").exists()


def test_a_log_gets_a_line_a_minute_with_the_time_left(monkeypatch, capsys):
    monkeypatch.setattr(progress, "monotonic", itertools.count(0, 20).__next__)
    assert list(progress.tracked(range(7), "Working")) == list(range(7))
    assert capsys.readouterr().err == "Working: 3 of 7, 0:01:20 left\nWorking: 6 of 7, 0:00:20 left\n"


def test_a_journal_cut_at_any_byte_keeps_its_whole_records(tmp_path):
    settings, records = {"range": (1, 2)}, [{"name": "a\nb"}, {"name": os.fsdecode(b"\xe9")}]
    with Journal(tmp_path, settings) as journal:
        for record in records:
            journal.add(record)
    whole = journal.path.read_bytes()
    assert stat.S_IMODE(journal.path.stat().st_mode) == 0o600
    for size in range(len(whole) + 1):
        journal.path.write_bytes(whole[:size])
        lines = whole[:size].count(b"\n")
        with Journal(tmp_path, settings) as journal:
            assert (journal.resumed, list(journal)) == (lines > 0, records[: max(lines - 1, 0)])
            for record in records[len(journal) :]:
                journal.add(record)
        assert journal.path.read_bytes() == whole


def test_a_record_that_does_not_fit_on_the_disk_leaves_no_trace(tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with Journal(tmp_path, {}) as journal:
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
        try:
            with pytest.raises(FileError, match="cannot write"):
                journal.add({"long": 200 * "x"})
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        journal.add({"short": 1})
        assert list(journal) == [{"short": 1}] and len(journal) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 1, "settings": {"seed": 2}}\n', "holds a job with seed 2, not 1; use another folder, or --force"),
        ('{"version": 1, "settings": {"seed": 1, "gaze": "9"}}\n', 'with gaze "9", not null'),
        ('{"version": 2, "settings": {}}\n', "format 2 is newer than 1"),
        ('{"version": 1, "settings": {"seed": 1}}\n{"torn\n{}\n', "damaged"),
        ("[]\n", "damaged"),
    ],
)
def test_another_job_s_journal_is_refused_and_left_alone(tmp_path, text, cause):
    (tmp_path / NAME).write_text(text)
    with pytest.raises(FileError, match=cause):
        Journal(tmp_path, {"seed": 1})
    assert (tmp_path / NAME).read_text() == text
    with Journal(tmp_path, {"seed": 1}, force=True) as journal:
        assert not journal.resumed and list(journal) == []


def test_not_even_force_takes_a_folder_from_a_run(tmp_path):
    with Journal(tmp_path, {}) as journal:
        journal.add({"done": 1})
        with pytest.raises(FileError, match="another run is using this folder"):
            Journal(tmp_path, {}, force=True)
        assert list(journal) == [{"done": 1}]

"""Jobs on a real Dask scheduler and two workers, all on loopback."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import limbal
from limbal import LimbalError, Recogniser
from limbal.jobs import cluster
from limbal.jobs.parallel import Runner


@pytest.fixture
def scheduler(tmp_path_factory):
    """A scheduler with two workers, which start in a folder of their own."""
    distributed, elsewhere = pytest.importorskip("distributed"), tmp_path_factory.mktemp("workers")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=0, silence_logs=100, **options) as started:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", started.scheduler_address, "--no-nanny"]
        command += ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0", "--nthreads=1"]
        command += [f"--local-directory={elsewhere}"]
        workers = [subprocess.Popen(command, cwd=elsewhere, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            started.wait_for_workers(2, timeout=120)
            yield started, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_cluster_that_loses_a_worker_gives_what_one_process_does(
    scheduler, eye, tmp_path, monkeypatch, limbal_command
):
    (started, workers), recogniser = scheduler, Recogniser()
    address = started.scheduler_address
    monkeypatch.chdir(tmp_path)
    for seed in range(3):
        limbal.write_image(f"data/{seed}/L/1.png", eye(seed), note="")
    Path("data/2/L/2.png").touch()
    paths = 3 * sorted(Path("data").rglob("*.png"))

    def encode(job):
        index, path = job
        if index == 5 and not Path("killed").exists():
            Path("killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return recogniser.template(path).features.tobytes()

    remote = list(Runner(scheduler=address).each(encode, list(enumerate(paths)), cost=1))
    assert sorted(worker.poll() or 0 for worker in workers) == [-signal.SIGKILL, 0]
    assert list(map(repr, remote)) == list(map(repr, Runner(1).each(encode, enumerate(paths))))
    assert [isinstance(result, LimbalError) for result in remote] == 3 * [False, False, False, True]

    jobs = {"generate": ("--identities", 1, "--samples", 2), "augment": ("data/0/L/1.png", "--per-image", 2)}
    for job, options in jobs.items():
        assert limbal_command(job, *options, "-o", f"here/{job}").status == 0
    with monkeypatch.context() as idle:
        idle.setattr(cluster.Work, "run", None)  # so that nothing can run in this process
        for job, options in jobs.items():
            assert limbal_command(job, *options, "-o", f"there/{job}", "--scheduler", address).status == 0
        here, there = (
            [path.read_bytes() for path in sorted(Path(side).rglob("*.[pc]*"))] for side in ("here", "there")
        )
        assert here == there and len(here) >= 8
        result = limbal_command("enroll", "gallery", "data", "--scheduler", address)
        assert result.out.startswith("3 enrolled, 0 already there, 1 failed")
        assert result.err == "limbal: data/2/L/2.png: the file is empty\n"
        result = limbal_command("evaluate", "data", "-o", "out", "--scheduler", address, "--device", "cuda:99")
        assert result.status == 1 and "finds no device 'cuda:99'" in result.err and result.err.count("\n") == 1
        assert not list(Path("out").iterdir())

    (worker,) = started.scheduler.workers
    with pytest.raises(LimbalError, match="expected a Dask scheduler, got a worker"):
        list(Runner(scheduler=worker).each(abs, [1]))
    results = Runner(scheduler=address).each(abs, range(100), cost=1)
    next(results)
    started.close()
    with pytest.raises(LimbalError, match="the connection to the scheduler was lost"):
        list(results)


@pytest.mark.parametrize("listens", [False, True])
def test_an_address_with_no_scheduler_gives_one_line(listens, monkeypatch, capfd):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "PATIENCE", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(LimbalError, match=f"^{address}: no Dask scheduler answers there$"):
            list(Runner(scheduler=address).each(abs, [1]))
    assert capfd.readouterr().err == ""


def test_a_missing_extra_gives_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(LimbalError, match="pip install distributed"):
        list(Runner(scheduler="unused").each(abs, [1]))

import json
from functools import cache
from types import SimpleNamespace

import pytest

from limbal.analysis.resampling import to_array
from limbal.cli.main import main
from limbal.eye.render import render
from limbal.eye.sampling import sample


@cache
def _eye(seed, capture, **pose):
    return to_array(render(sample(seed, capture, **pose)))


@pytest.fixture(scope="session")
def eye():
    """eye(seed, capture) is a simulated 640×480 image. Captures of one seed show the same iris."""
    return lambda seed=0, capture=0, **pose: _eye(seed, capture, **pose).copy()


@pytest.fixture
def limbal_command(capsys):
    """Runs the command line in this process, and gives its status, its output and any JSON lines in that."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        records = [json.loads(line) for line in out.splitlines() if line.startswith("{")]
        return SimpleNamespace(status=stop.value.code, out=out, err=err, records=records)

    return run

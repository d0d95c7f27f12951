"""What the papers' studies share: a folder from which a stopped one carries on, and the reports in it."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from limbal.io.digests import short_digest
from limbal.io.files import file_errors, read_file, write_file
from limbal.io.outputs import check_outputs
from limbal.io.weights import shipped
from limbal.jobs.journal import NAME, Journal


@contextmanager
def study_journal(
    folder: Path, settings: Mapping[str, Any], outputs: Sequence[Path], inputs: Iterable[Path], force: bool
) -> Iterator[Journal]:
    """Begin a study or take it up. Either way, any of `outputs` that exists afterwards is this study's own."""
    with file_errors(folder, "read"):
        begins = force or not (folder / NAME).exists()
    if begins:
        check_outputs(outputs, inputs, force)
    with Journal(folder, settings, force=force) as journal:
        with file_errors(folder, "write"):
            for output in outputs if begins else ():
                output.unlink(missing_ok=True)
        yield journal


def private_folder(path: Path) -> Path:
    """For strips and images, which identify people."""
    with file_errors(path, "write"):
        path.mkdir(0o700, exist_ok=True)
    return path


def write_record(path: Path, record: Mapping[str, Any], *, force: bool = False) -> None:
    write_file(path, f"{json.dumps(record, indent=2, allow_nan=False)}\n".encode(), force=force)


def shipped_digests(*kinds: str) -> dict[str, str]:
    """Settings that change when a shipped network does."""
    return {kind: short_digest(read_file(shipped(kind))) for kind in kinds}

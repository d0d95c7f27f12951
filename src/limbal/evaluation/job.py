"""An evaluation that writes its report to a folder, and carries on from there if it is stopped."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from limbal.errors import FileError
from limbal.evaluation.protocol import Data, Evaluation, evaluate, read_sides
from limbal.evaluation.report import check_report, write_report
from limbal.jobs.journal import Journal, described
from limbal.jobs.parallel import Runner
from limbal.recognition.recogniser import Recogniser

JOURNAL = ".limbal-evaluation.jsonl"  # a name of its own, since a report may go in the folder of a generated set
REPORTING = {"reporting": True}  # in the journal: any of the report's files in the folder are this job's own


def evaluate_into(
    folder: str | Path,
    data: Data,
    probes: Data | None = None,
    *,
    pattern: str | None = None,
    recogniser: Recogniser | None = None,
    runner: Runner | None = None,
    force: bool = False,
) -> Evaluation:
    """`evaluate`, then `write_report`. The templates are kept in the folder until the report is whole, and no longer.

    `force` overwrites a finished report, and discards an unfinished job with other settings.
    """
    check_report(folder, force or Path(folder, JOURNAL).exists())
    recogniser, sides = recogniser or Recogniser(), read_sides(data, probes, pattern)
    settings = {
        "command": "evaluate",
        "Limbal": version("limbal"),
        "data": _place(data),
        "probes": _place(probes),
        "pattern": pattern,
        "matcher": recogniser.matcher.settings,
        "segmenter": described(recogniser.segmenter),
        "unwrap": described(recogniser.unwrap),
    }
    with _opened(folder, settings, force) as journal:
        try:
            force = force or REPORTING in journal
            check_report(folder, force)
            evaluation = evaluate(*sides, recogniser=recogniser, runner=runner, journal=journal)
            check_report(folder, force)
            journal.add(REPORTING)
            write_report(evaluation, folder, force=force)
        except BaseException:
            if not len(journal):  # With nothing to carry on from, it would only stand in the way of other settings.
                journal.remove()
            raise
        journal.remove()
    return evaluation


def _opened(folder: str | Path, settings: dict[str, Any], force: bool) -> Journal:
    """A command that was stopped carries on, whether or not it had `force`."""
    try:
        return Journal(folder, settings, name=JOURNAL)
    except FileError:
        if not force:
            raise
    return Journal(folder, settings, force=True, name=JOURNAL)


def _place(data: Data | None) -> str | None:
    return str(Path(data).resolve()) if isinstance(data, str | Path) else None

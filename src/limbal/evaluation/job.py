"""An evaluation that writes its report to a folder, and carries on from there if it is stopped."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from limbal.datasets.resuming import as_begun
from limbal.errors import FileError
from limbal.evaluation.data import Data, PairList
from limbal.evaluation.protocol import Evaluation, Plan
from limbal.evaluation.report import report_files, write_report
from limbal.evaluation.score_files import ScoreFile
from limbal.evaluation.systems import settings_of
from limbal.io.outputs import check_outputs
from limbal.jobs.journal import Journal, settings_in
from limbal.jobs.parallel import Runner
from limbal.recognition.recogniser import Recogniser

JOURNAL = ".limbal-evaluation.jsonl"  # a name of its own, since a report may go in the folder of a generated set
REPORTING = {"reporting": True}  # in the journal: any of the report's files in the folder are this job's own


def evaluate_into(
    folder: str | Path,
    data: Data | None = None,
    probes: Data | None = None,
    *,
    pattern: str | None = None,
    recogniser: Recogniser | None = None,
    matchers: Sequence[object] = (),
    pairs: Sequence[str | Path | PairList] = (),
    scores: Sequence[str | Path | ScoreFile] = (),
    runner: Runner | None = None,
    force: bool = False,
) -> Evaluation:
    """`evaluate`, then `write_report`. The templates are kept in the folder until the report is whole, and no longer.

    `force` overwrites a finished report, and discards an unfinished job with other settings.
    """
    matchers = [recogniser, *matchers] if recogniser else matchers
    outputs = report_files(Path(folder), len(matchers) or int(not scores), len(scores))
    inputs = [Path(source) for source in (data, probes) if isinstance(source, str | Path)]
    inputs += [Path(one.path if isinstance(one, PairList) else one) for one in pairs]
    inputs += [path for one in scores for path in (one.paths if isinstance(one, ScoreFile) else [Path(one)])]
    check_outputs(outputs, inputs, force or Path(folder, JOURNAL).exists())
    plan = Plan.of(data, probes, pattern, matchers, pairs, scores)
    earlier = {} if force else settings_in(folder, JOURNAL)
    if "other matchers" not in earlier:  # Release 0.1 began it, with other defaults.
        begun = [as_begun(one, earlier) if isinstance(one, Recogniser) else one for one in plan.matchers]
        plan = replace(plan, matchers=begun)
    settings = {"command": "evaluate", "data": place(data), "probes": place(probes), "pattern": pattern}
    with reporting_job(Path(folder), settings | settings_of(plan.matchers), outputs, force) as (journal, report):
        evaluation = plan.run(runner or Runner(), journal)
        report()
        write_report(evaluation, folder, force=True)
    return evaluation


@contextmanager
def reporting_job(
    folder: Path, settings: Mapping[str, Any], outputs: Sequence[Path], force: bool
) -> Iterator[tuple[Journal, Callable[[], None]]]:
    """A journal that lasts until the block ends well, and a function to call before overwriting the `outputs`."""
    with _opened(folder, {**settings, "Limbal": version("limbal")}, force) as journal:

        def report() -> None:
            check_outputs(outputs, (), may_overwrite)  # They may have appeared in the meantime.
            journal.add(REPORTING)

        try:
            may_overwrite = force or REPORTING in journal
            check_outputs(outputs, (), may_overwrite)
            yield journal, report
        except BaseException:
            if not len(journal):  # With nothing to carry on from, it would only stand in the way of other settings.
                journal.remove()
            raise
        journal.remove()


def place(data: Data | None) -> str | None:
    """As a journal's setting."""
    return str(Path(data).resolve()) if isinstance(data, str | Path) else None


def _opened(folder: Path, settings: Mapping[str, Any], force: bool) -> Journal:
    """A command that was stopped carries on, whether or not it had `force`."""
    try:
        return Journal(folder, settings, name=JOURNAL)
    except FileError:
        if not force:
            raise
    return Journal(folder, settings, force=True, name=JOURNAL)

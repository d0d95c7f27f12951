"""Making every edit that a folder's journal does not hold yet."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from limbal.errors import LimbalError
from limbal.evaluation.studies import private_folder
from limbal.evaluation.traversal.outcomes import Attempts, Outcome
from limbal.evaluation.traversal.plan import EDITS, Plan, Request
from limbal.evaluation.traversal.starts import Start
from limbal.jobs.journal import Journal
from limbal.jobs.parallel import Runner
from limbal.jobs.progress import tracked

EDIT_COST = 0.5  # CPU-seconds, about


@dataclass(frozen=True, eq=False)
class Results:
    plan: Plan
    folder: Path
    starts: Sequence[Start]
    outcomes: Sequence[Outcome]

    def where(self, **fields: object) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if fields.items() <= vars(outcome).items()]

    def first(self, space: str) -> Start:
        return next(start for start in self.starts if start.space == space)


def run_edits(plan: Plan, requests: Sequence[Request], journal: Journal, workers: int | None) -> list[Outcome]:
    private_folder(journal.folder / EDITS)
    left = requests[len(journal) :]
    results = Runner(workers).each(Attempts(plan, journal.folder), left, EDIT_COST)
    for result in tracked(results, "Editing", len(left)):
        if isinstance(result, LimbalError):  # of a file: an edit that fails is an outcome too
            raise result
        journal.add(asdict(result))
    try:
        return [Outcome(**row) for row in journal]
    except TypeError as error:
        raise journal.damaged() from error

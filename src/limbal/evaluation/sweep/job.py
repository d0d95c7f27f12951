"""`sweep`: edit, match and report, carrying on from the output folder if it is stopped."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from limbal.analysis.segmenter import Segmenter, default_segmenter
from limbal.datasets.variation import Values
from limbal.editing.choices import Turn, check_turn
from limbal.errors import LimbalError
from limbal.evaluation.data import Data, read_data
from limbal.evaluation.job import place, reporting_job
from limbal.evaluation.pairing import Pairing
from limbal.evaluation.results import distinct_names
from limbal.evaluation.samples import Sample
from limbal.evaluation.scores import USUAL_FMR, Scores, check_direction, grouped
from limbal.evaluation.studies import private_folder
from limbal.evaluation.sweep.edits import Edited, edit_probes
from limbal.evaluation.sweep.plan import PROBES, Design, grids
from limbal.evaluation.sweep.rates import Sweep, robustness
from limbal.evaluation.sweep.report import report_files, write_report
from limbal.evaluation.systems import as_matchers, check_matchers, run_matchers, settings_of
from limbal.io.outputs import check_outputs
from limbal.jobs.journal import described
from limbal.jobs.parallel import Runner
from limbal.recognition.recogniser import Recogniser

EDITS = ".limbal-edits"
LOWEST_FMR = 1e-6


def sweep(
    data: Data,
    output: str | Path,
    *,
    vary: Mapping[str, Values] | None = None,
    matchers: Sequence[object] = (),
    fmr: float = USUAL_FMR,
    count: int = PROBES,
    turn: Turn = "camera",
    pattern: str | None = None,
    segmenter: Segmenter | None = None,
    runner: Runner | None = None,
    force: bool = False,
) -> Sweep:
    """Edit up to `count` images of a data set along each attribute, and match the edits against other captures.

    The same call carries on from where it stopped.

    Args:
        data, pattern, matchers: As for `evaluate`.
        output: The folder for `report.html`, `sweep.csv`, `sweep.json` and the plots.
        vary: For each attribute a grid ("0:50:10"), a list or a range. By default pupil ratio, defocus and gaze vary.
        fmr: Each matcher gets the threshold that gives it on unedited images.
        count: The most images to edit.
        turn, segmenter: The editor's.
        runner: Where to run.
        force: Whether to write over an earlier sweep.
    """
    output, spreads, runner = Path(output), grids(vary), runner or Runner()
    check_options(fmr, count, turn)
    segmenter = segmenter or default_segmenter()
    systems = as_matchers(matchers or [Recogniser(segmenter=segmenter)])
    outputs = report_files(output, spreads, len(systems))
    check_outputs(outputs, [Path(data)] if isinstance(data, str | Path) else [], force=True)
    design = Design.of(read_data(data, pattern=pattern).samples, count, fmr)
    check_matchers(systems)
    settings = {"command": "sweep", "data": place(data), "pattern": pattern, "turn": turn}
    settings |= {"vary": "; ".join(f"{one.name}={one}" for one in spreads), "editor's segmenter": described(segmenter)}
    with reporting_job(output, settings | settings_of(systems), outputs, force) as (journal, report):
        folder = private_folder(output / EDITS)
        edits = edit_probes(design.probes, spreads, folder, segmenter, turn, runner, journal)
        if len(edits.failures) == len(design.probes):
            shutil.rmtree(folder)
            raise LimbalError(f"{edits.failures[0].entry.path}: {edits.failures[0].failure}; no probe can be edited")
        pairing, first_edit = _pairing(design, edits.made, edits.failures), len(design.samples)
        everything, parts = list(run_matchers(pairing, systems, runner, journal)), []
        for name, scores in zip(distinct_names(everything), everything, strict=True):
            is_edit = scores.pairs["probe"] >= first_edit
            unedited = Scores.of(scores.system, scores.protocol, scores.samples[:first_edit], scores.pairs[~is_edit])
            if scores.system.is_external:
                check_direction(unedited.curve, name)
            edited = scores.pairs[is_edit]
            edited["probe"] -= first_edit
            parts.append((robustness(name, unedited, edited, edits.made, spreads, fmr), edited))
        result = Sweep(spreads, fmr, [part for part, _ in parts], edits.refused, edits.failures)
        report()
        write_report(result, edits.made, [pairs for _, pairs in parts], output)
        shutil.rmtree(folder)
    return result


def check_options(fmr: float, count: int, turn: Turn) -> None:
    check_turn(turn)
    if not LOWEST_FMR <= fmr < 1:
        raise LimbalError(f"expected an FMR from {LOWEST_FMR:g} to below 1, got {fmr:g}")
    if count < 1:
        raise LimbalError(f"expected a count of 1 or more, got {count}")


def _pairing(design: Design, edits: Sequence[Edited], failures: Sequence[Sample]) -> Pairing:
    """The unedited pairs, then those of each edit, which is a sample after all the unedited ones.

    A probe that could not be edited is left out unedited too, so that both rates are of the same images.
    """
    failed = {sample.entry for sample in failures}
    usable = np.array([probe.entry not in failed for probe in design.probes])
    samples, trials = list(design.samples), design.trials
    pairs = [design.non_mated, trials[trials["mated"] & usable[trials["probe"]]]]
    rows = grouped(trials["probe"])
    for edit in edits:
        pairs.append(trials[rows[edit.probe]])
        pairs[-1]["probe"] = len(samples)
        samples.append(replace(source := samples[edit.probe], entry=replace(source.entry, path=edit.path)))
    return Pairing(samples, listed=np.concatenate(pairs))

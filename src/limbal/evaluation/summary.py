"""An evaluation in words for a person, and as a record for a program."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict

import numpy as np

from limbal.evaluation.bootstrap import CONFIDENCE, FEWEST_SUBJECTS
from limbal.evaluation.metrics import FPIR
from limbal.evaluation.results import Result, TwoEyes
from limbal.evaluation.scores import USUAL_FMR, Scores

VERSION = 1
AMPLE_ERRORS = 30  # Doddington's rule: with 30 errors, a rate is within 30% of the truth nine times in ten
MOST_REASONS = 3
NO_ERRORS = "Where no error was seen, an interval takes the pairs as independent, and may be too narrow."
FEW_SUBJECTS = f"Too few subjects for intervals: they need {FEWEST_SUBJECTS}."

Table = list[tuple[str, ...]]


def percent(rate: float) -> str:
    """Three significant digits, and more where fewer would round up to 100%."""
    digits = 3 if rate < 0.999 else 6
    return np.format_float_positional(100 * rate, digits, fractional=False, trim="-") + "%"


_FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "eer": ("EER", percent),
    "eer_threshold": ("Threshold at the EER", "{:#.4g}".format),
    "auc": ("AUC", "{:.6f}".format),
    "d_prime": ("d′", "{:.2f}".format),
    "fnmr_at_fmr_1e_3": ("FNMR at FMR 1e-3", percent),
    "fnmr_at_fmr_1e_4": ("FNMR at FMR 1e-4", percent),
    "fmr": ("FMR at the threshold {:.4g}", percent),
    "fnmr": ("FNMR at the threshold {:.4g}", percent),
    "rank1": ("Rank-1", percent),
    "fnir_at_fpir_1e_2": (f"FNIR at FPIR {FPIR:g}", percent),
    "failure_to_enrol": ("Failure to enrol", percent),
}
_FUSED = "eer", "auc", "d_prime", "fnmr_at_fmr_1e_3", "fnmr_at_fmr_1e_4"


def record(first: Result, *others: Result, breakdowns: bool = False) -> dict[str, object]:
    """The figures, ready for JSON: those of the first system, and under `others` those of the rest."""
    rest = [_record(result, breakdowns) for result in others]
    return {"version": VERSION, **_record(first, breakdowns), "others": rest}


def _record(result: Result, breakdowns: bool) -> dict[str, object]:
    scores, point = result.scores, result.curve.at(result.scores.threshold)
    figures = {
        "matcher": result.matcher,
        "score": scores.system.scale.name,
        "protocol": scores.protocol,
        "images": len(scores.images or scores.samples) or None,
        "subjects": len(result.by_subject) or None,
        "mated_pairs": scores.curve.mated_pairs,
        "non_mated_pairs": scores.curve.non_mated_pairs,
        "left_out_pairs": scores.left_out,
        "failed_pairs": _failed_pairs(scores),
        "threshold": result.threshold,
        "false_matches": point.false_matches,
        "false_non_matches": point.false_non_matches,
        **asdict(result.metrics),
        "confidence": CONFIDENCE,
        "intervals": result.intervals,
        "differences": {name: asdict(difference) for name, difference in result.differences.items()},
        "cmc": None if result.cmc is None else result.cmc.tolist(),
        "two_eyes": _two_eyes_record(result.two_eyes) if result.two_eyes else None,
        "scores": {"rows": len(scores.pairs), "non_mated_share": scores.share},
        "failures": [{"path": sample.entry.key, "reason": sample.failure} for sample in result.failures],
        "notes": list(notes(result)),
    }
    names = ("by_gaze", "by_dilation", "by_subject") if breakdowns else ()
    return figures | {name: list(map(asdict, getattr(result, name))) for name in names}


def _two_eyes_record(fusion: TwoEyes) -> dict[str, object]:
    left, right, both = fusion.curves.values()
    return {
        "mated_pairs": both.mated_pairs,
        "non_mated_pairs": both.non_mated_pairs,
        **{name: getattr(fusion.metrics, name) for name in _FUSED},
        "intervals": {name: fusion.intervals[name] for name in _FUSED},
        "left_eer": left.eer,
        "right_eer": right.eer,
    }


def headline(result: Result) -> str:
    scores, subjects = result.scores, f"from {len(result.by_subject):,} subjects"
    counts = f"{scores.curve.mated_pairs:,} mated and {scores.curve.non_mated_pairs:,} non-mated pairs."
    if scores.protocol == "score file":
        images = f", of {len(scores.samples):,} images {subjects}" * bool(scores.samples)
        return f"The scores in {result.matcher}{images}: {counts}"
    what = f"{scores.protocol.capitalize()} of {len(scores.samples):,} images"
    if scores.protocol == "probes":
        probes = len(np.unique(scores.pairs["probe"]))
        what = f"{probes:,} probes against {len(scores.samples) - probes:,} references"
    return f"{what}, {subjects}, matched with {result.matcher}: {counts}"


def table(result: Result) -> Table:
    """A header, then the name, value and interval of each figure that the protocol allows."""
    scores = result.scores
    skipped = [*["rank1", "fnir_at_fpir_1e_2"] * (not scores.searches), *["failure_to_enrol"] * (not scores.images)]
    return _table(result, [name for name in _FIGURES if name not in skipped], result.threshold)


def two_eyes_table(fusion: TwoEyes) -> Table:
    return _table(fusion, _FUSED)


def _table(result: Result | TwoEyes, names: Sequence[str], threshold: float | None = None) -> Table:
    rows: Table = [("Figure", "Value", f"{CONFIDENCE:.0%} interval")]
    for name in names:
        (label, shown), value = _FIGURES[name], getattr(result.metrics, name)
        text = "too few pairs" if value is None else shown(value)
        rows.append((label.format(threshold), text, " to ".join(map(shown, result.intervals[name] or ()))))
    return rows


def differences_table(first: Result, other: Result) -> Table:
    """A header, then each figure of both systems, their difference and its interval. A star marks one without 0."""
    rows: Table = [("Figure", first.matcher, other.matcher, "Difference", f"{CONFIDENCE:.0%} interval")]
    for name, difference in other.differences.items():
        label, shown = _FIGURES[name]
        value, *ends = (
            ("+" if change > 0 else "−" if change < 0 else "") + shown(abs(change))
            for change in (difference.value, *(difference.interval or ()))
        )
        both = (shown(getattr(result.metrics, name)) for result in (first, other))
        rows.append((label, *both, value + " *" * difference.is_significant, " to ".join(ends)))
    return rows


def text(first: Result, *others: Result) -> str:
    blocks = [
        block for one in (first, *others) for block in (headline(one), aligned(table(one)), "\n".join(notes(one)))
    ]
    blocks += [aligned(differences_table(first, other)) for other in others]
    if any(difference.is_significant for other in others for difference in other.differences.values()):
        blocks.append("* The interval of the difference does not include 0.")
    return "\n\n".join(filter(None, blocks))


def aligned(rows: Table) -> str:
    """For a terminal."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def notes(result: Result) -> Iterator[str]:
    """Why a figure is missing, and what a reader must know to trust the rest."""
    yield from _on_pairs(result)
    yield from _on_rates(result)
    yield from on_failures(result.scores)
    if not result.scores.samples:
        yield "There are no intervals: they come from resampling subjects, and these scores do not name their images."
    elif len(result.by_subject) < FEWEST_SUBJECTS:
        yield FEW_SUBJECTS
    elif 0 in (result.metrics.eer, result.metrics.fmr, result.metrics.fnmr) or result.metrics.rank1 == 1:
        yield NO_ERRORS
    if result.scores.share < 1:
        yield (
            f"scores.csv, two-eye fusion and the breakdowns by gaze and dilation have every mated pair and a random "
            f"{percent(result.scores.share)} of the non-mated ones. The other figures count every pair."
        )


def _on_pairs(result: Result) -> Iterator[str]:
    scores, curve = result.scores, result.curve
    if scores.left_out:
        yield f"{scores.left_out:,} pairs were left out: they come from one photograph, as its copies or variants."
    if not curve.mated_pairs:
        yield "There are no mated pairs: no two compared photographs have the same subject and eye."
    if not curve.non_mated_pairs:
        yield "There are no non-mated pairs: all compared images have the same subject and eye."
    if mislabelled := _copies_under_two_identities(scores):
        yield f"{mislabelled:,} non-mated pairs come from one photograph that has two identities. Check the labels."


def _on_rates(result: Result) -> Iterator[str]:
    scores, curve = result.scores, result.curve
    if not curve.rates:
        return
    if scores.system.threshold is None:
        yield f"The threshold is not the system's own: it gives an FMR of at most {USUAL_FMR:g} on these pairs."
    for power in (3, 4):
        if not (point := curve.at_fmr(1 / 10**power)):
            yield f"Too few pairs for FNMR at FMR 1e-{power}: it needs {10**power:,} non-mated pairs."
        elif curve.non_mated_pairs < AMPLE_ERRORS * 10**power:
            yield (
                f"FNMR at FMR 1e-{power} is rough: its threshold rests on {point.false_matches} false matches. "
                f"A firm one needs {AMPLE_ERRORS * 10**power:,} non-mated pairs."
            )
    if result.metrics.d_prime is None:
        yield "Too few pairs for d′: it needs measured scores of both kinds, with some spread."
    if not (searches := scores.searches):
        yield "There is no rank-1, CMC or FNIR: those need every probe to have met every reference."
        return
    if not searches.ranks.all():
        yield f"Rank-1 and FNIR are over the {np.count_nonzero(searches.ranks):,} probes that have a mate to find."
    if result.metrics.fnir_at_fpir_1e_2 is None:
        yield f"Too few searches for FNIR at FPIR {FPIR:g}: it needs {1 / FPIR:.0f} probes."


def on_failures(scores: Scores) -> Iterator[str]:
    counted = "as non-matches" if scores.system.is_external else "at distance 1"
    if scores.failed.any():
        yield (
            f"{scores.failed.sum():,} of {len(scores.images):,} images gave no template. "
            f"Their pairs count in every rate {counted}, and are left out of d′ and of means."
        )
    elif failed := _failed_pairs(scores):
        yield f"{failed:,} comparisons failed. They count in every rate {counted}, and are left out of d′ and of means."
    for reason, count in scores.system.errors[:MOST_REASONS]:
        yield f"{count:,} comparisons of usable images failed: {reason}"


def _failed_pairs(scores: Scores) -> int:
    failed = scores.curve.distances == scores.system.scale.failed
    return int(scores.curve.mated[failed].sum() + scores.curve.non_mated[failed].sum())


def _copies_under_two_identities(scores: Scores) -> int:
    """They are the closest of the non-mated pairs."""
    photographs = np.array([sample.photograph for sample in scores.samples] or [None], float)  # None equals nothing.
    return int((photographs[scores.closest["probe"]] == photographs[scores.closest["reference"]]).sum())

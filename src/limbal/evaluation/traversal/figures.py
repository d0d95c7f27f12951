"""The paper's figures 2 to 5, and the check of the pupil's edge."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from limbal.evaluation.traversal.metrics import pupil_moves
from limbal.evaluation.traversal.outcomes import Outcome
from limbal.evaluation.traversal.plan import ATTRIBUTES, DIRECTIONS
from limbal.evaluation.traversal.results import Results
from limbal.evaluation.traversal.sources import ONLY_SPACE
from limbal.io.images import read_image
from limbal.recognition.learned import LearnedMatcher

BLUE, RED, GOOD, BAD = "#1f5fbf", "#d1352b", "#17703a", "#b3261e"
SCENARIOS = {True: ("With the identity loss", BLUE), False: ("Without it", RED)}
BARS = 40


def distances(results: Results) -> Figure:
    """Figure 2: each edit's distance to its start. Misses are the hatched foot of each bar."""
    figure, panels = _panels(results, "Distance to the start, by the learned matcher", "Edits")
    threshold = LearnedMatcher().threshold()
    widest = max(1.1 * threshold, *(outcome.learned_distance for outcome in results.outcomes))
    edges = np.linspace(0, widest, BARS + 1)
    for space, axes in panels.items():
        for identity_loss, (label, colour) in SCENARIOS.items():
            chosen = results.where(space=space, identity_loss=identity_loss)
            every, missed = (
                np.histogram([outcome.learned_distance for outcome in group], edges)[0]
                for group in (chosen, [outcome for outcome in chosen if not outcome.met])
            )
            axes.stairs(every, edges, fill=True, color=colour, alpha=0.45, label=f"{label}: {len(chosen)}")
            if missed.any():
                hatch = "////" if identity_loss else "\\\\\\\\"
                axes.stairs(missed, edges, color=colour, hatch=hatch, label=f"of which missed: {missed.sum()}")
        axes.axvline(threshold, color="0.2", linestyle=":", label="Threshold of a match")
        axes.legend(fontsize="small")
    return figure


def with_and_without(results: Results) -> Figure:
    """Figure 3: the same targets with and without the identity loss, in the first space."""
    space = next(iter(results.plan.sources.spaces))
    rows = {
        label: (colour, _furthest(results, space, identity_loss=identity_loss, direction="up"))
        for identity_loss, (label, colour) in SCENARIOS.items()
    }
    return _sheet(results.first(space).image, rows)


def down_and_up(results: Results, space: str) -> Figure:
    """Figures 4 and 5: each attribute decreased and increased, with the identity loss."""
    rows = {
        label: (colour, _furthest(results, space, identity_loss=True, direction=direction))
        for direction, label, colour in zip(DIRECTIONS, ("Decreased", "Increased"), (BLUE, RED), strict=True)
    }
    return _sheet(results.first(space).image, rows)


def pupil_edges(results: Results) -> Figure:
    """A pupil that really moved lies on the diagonal. One that only fooled the segmenter lies level with 0."""
    figure, panels = _panels(results, "Change of pupil radius by the segmenter (pixels)", "By the edge fit")
    for space, axes in panels.items():
        axes.axline((0, 0), slope=1, color="0.6", linewidth=0.8, linestyle=":")
        for identity_loss, (label, colour) in SCENARIOS.items():
            moves = pupil_moves(results.where(space=space, identity_loss=identity_loss))
            axes.plot(*moves.T, "+" if identity_loss else "x", color=colour, alpha=0.7, label=label)
        axes.legend(fontsize="small")
    return figure


def _panels(results: Results, x: str, y: str) -> tuple[Figure, dict[str, Axes]]:
    spaces = results.plan.sources.spaces
    figure = Figure((5.4 * len(spaces), 3.8), dpi=150, layout="constrained")
    panels = dict(zip(spaces, figure.subplots(1, len(spaces), sharex=True, sharey=True, squeeze=False)[0], strict=True))
    for space, axes in panels.items():
        axes.set(xlabel=x, ylabel=y, axisbelow=True)
        axes.set_title("" if space == ONLY_SPACE else space, parse_math=False)
        axes.grid(color="0.9")
    return figure, panels


def _furthest(results: Results, space: str, **fields: object) -> Sequence[tuple[Outcome, np.ndarray]]:
    """Those of the first seed, whatever became of them."""
    chosen = results.where(seed=results.first(space).seed, space=space, share=1, **fields)
    return [(outcome, read_image(results.folder / outcome.image)) for outcome in chosen]


def _sheet(start: np.ndarray, rows: Mapping[str, tuple[str, Sequence[tuple[Outcome, np.ndarray]]]]) -> Figure:
    """The start at the left of each row, and then a column for each attribute."""
    figure = Figure((12, 0.3 + len(rows) * (2.3 * start.shape[0] / start.shape[1] + 0.5)), 150, layout="constrained")
    grid = figure.subplots(len(rows), 1 + len(ATTRIBUTES), subplot_kw={"xticks": [], "yticks": []})
    for axes, title in zip(grid[0], ("start", *ATTRIBUTES), strict=True):
        axes.set_title(title.replace("_", " ").capitalize())
    for (first, *others), (label, (colour, edits)) in zip(grid, rows.items(), strict=True):
        for axes in others:
            axes.set_box_aspect(start.shape[0] / start.shape[1])
        first.imshow(start, cmap="gray", vmin=0, vmax=255)
        first.set_ylabel(label, color=colour)
        for outcome, image in edits:
            axes = others[ATTRIBUTES.index(outcome.attribute)]
            axes.imshow(image, cmap="gray", vmin=0, vmax=255)
            axes.spines[:].set(color=colour, linewidth=2.5)
            axes.set_xlabel(_caption(outcome), color=GOOD if outcome.met and outcome.learned_match else BAD)
    return figure


def _caption(outcome: Outcome) -> str:
    reached = "no iris" if outcome.reached is None else f"{outcome.reached:.1f}"
    target = "" if outcome.met else f", missed {outcome.asked:.1f}"
    verdict = "match" if outcome.learned_match else "no match"
    return f"{outcome.start:.1f} → {reached}{target}\ndistance {outcome.learned_distance:.3f}, {verdict}"

"""Running a solver to its end: a result within tolerance, or an error that says what can be reached."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from limbal.editing.attributes import ATTRIBUTES
from limbal.editing.goals import spoken
from limbal.editing.problem import Goal, Problem, Trial
from limbal.editing.solvers import Solver, gauss_newton
from limbal.errors import UnreachableError

PROBE_STEPS, PROBES = 10, 5
SLIGHT_DRIFT = 0.7  # of the threshold: about that between two real captures
REFINING_STEPS = 16  # that may follow the first to meet the goals, if it has drifted more


@dataclass(frozen=True)
class Search:
    solver: Solver
    max_steps: int
    explain: bool = True  # whether an error says what can be reached, which takes many more steps to find
    drift: Callable[[Trial], float] | None = None  # from the starting identity, if that must be kept; 1 is no match

    def solve(self, problem: Problem) -> tuple[Trial, int]:
        """The first trial that meets every goal and keeps the identity well, and the steps that it took."""
        trial, steps = self.attempt(problem)
        if not problem.solved(trial):
            raise UnreachableError(self._explain(problem, trial, steps) if self.explain else _missed(problem, trial))
        return trial, steps

    def attempt(self, problem: Problem) -> tuple[Trial, int]:
        """As `solve`, but it ends with the last trial if none meets the goals."""
        trial, steps = problem.unchanged(), 0
        if problem.solved(trial) and not problem.decoder.is_moved:
            return trial, 0
        best, least, last_step = None, math.inf, self.max_steps
        for steps, trial in enumerate(self.solver(problem)):
            if problem.solved(trial) and (drift := self.drift(trial) if self.drift else 0.0) < least:
                best, least, last_step = trial, drift, min(last_step, steps + REFINING_STEPS)
            if least < SLIGHT_DRIFT or steps >= last_step:
                break
        if best and least >= 1:
            wanted = " and ".join(f"{spoken(goal.name)} {goal.value:g}" for goal in problem.goals if not goal.held)
            raise UnreachableError(
                f"this decoder reaches {wanted} only with another eye; ask for less, or edit its image instead"
            )
        return best or trial, max(steps, 1)

    def _explain(self, problem: Problem, last: Trial, steps: int) -> str:
        ranges = [(goal, *reachable(problem, goal)) for goal in problem.goals if not goal.held]
        outside = [(goal, low, high) for goal, low, high in ranges if not low <= goal.value <= high]
        described = "; ".join(
            f"{goal.name.replace('_', ' ')} {goal.value:g}, where this image allows {low:.1f} to {high:.1f}"
            for goal, low, high in outside or ranges
        )
        if outside:
            return f"cannot reach {described}"
        excess = zip(problem.goals, problem.excess(last), strict=True)
        drifted = " and ".join(goal.name.replace("_", " ") for goal, miss in excess if goal.held and miss >= 1)
        what = ("these together" if len(ranges) > 1 else "this") + (f" with the {drifted} held" if drifted else "")
        return f"cannot reach {what} in {steps} steps: {described}"


def _missed(problem: Problem, last: Trial) -> str:
    misses = [
        f"{'hold' if goal.held else 'reach'} {goal.name.replace('_', ' ')} {goal.value:.1f} (got {value.item():.1f})"
        for goal, value in zip(problem.goals, last.values, strict=True)
        if goal.excess(value.item()) >= 1
    ]
    return f"cannot {' or '.join(misses)}"


def reachable(problem: Problem, goal: Goal) -> tuple[float, float]:
    """The least and greatest value that one target was brought to, without the others and with the held goals met."""
    kept, probe = [other for other in problem.goals if other.held], Search(gauss_newton, PROBE_STEPS)
    start = goal.start
    low, high = ATTRIBUTES[goal.name].limits if goal.name in ATTRIBUTES else (-math.inf, math.inf)
    span = high - low if high <= 100 else 2 * abs(start) + goal.tolerance
    ends = []
    for far in (start - span, start + span):
        good, value = start, far
        for round_ in range(PROBES):
            alone = replace(problem, goals=[replace(goal, value=value), *kept])
            trial, _ = probe.attempt(alone)
            reached, others_met = trial.values[0].item(), bool((alone.excess(trial)[1:] < 1).all())
            if others_met and (reached - good) * (far - start) > 0:
                good = reached
                if not alone.solved(trial):
                    break  # it stopped at a limit of the decoder
            else:
                far = value if round_ or (reached - start) * (far - start) <= 0 else reached
            value = (good + far) / 2
        ends.append(good)
    return ends[0], ends[1]

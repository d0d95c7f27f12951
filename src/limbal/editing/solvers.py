"""Solvers: each yields a trial for every step, and its caller stops at the first that is within tolerance."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count

import torch
from torch import Tensor

from limbal.editing.problem import Goal, Problem, Trial
from limbal.errors import NoIrisError

Solver = Callable[[Problem], Iterator[Trial]]

# From benchmarks/solvers.py and benchmarks/stylegan.py:
LONGEST_STEP = 6.0  # in any one coordinate of the latent
PATIENCE = 6  # steps without progress after which Gauss-Newton gives up
FIRST_STEP = 0.5  # its share of the way, where there is a choice of ways and nothing is yet known of their cost
LBFGS_UPDATES = 2  # steps that also learn and lower the cost; doing so to the end would keep upsetting the goals


def adam(problem: Problem) -> Iterator[Trial]:
    """The paper's recipe: Adam with the identity term and AdamW without, at rate 0.03, with gradients clipped to 1."""
    latent = problem.decoder.start.clone().requires_grad_()
    optimiser = (torch.optim.Adam if problem.weights.identity else torch.optim.AdamW)([latent], lr=0.03)
    low, high = problem.bounds
    while True:
        try:
            trial = problem.evaluate(latent.clone())
        except NoIrisError:
            return
        yield trial
        latent.grad = _gradient(problem.loss(trial), trial.latent) * (low < high)
        torch.nn.utils.clip_grad_norm_(latent, 1.0)
        optimiser.step()
        latent.data.clamp_(low, high)


def gauss_newton(problem: Problem) -> Iterator[Trial]:
    """Damped Gauss-Newton on the goals. Of the steps that meet them, it takes the one that costs least identity."""
    low, high = problem.bounds
    has_choice = int((low < high).sum()) > len(problem.goals)
    evaluate = partial(problem.evaluate, exact=False, penalised=False)
    trial, cost = evaluate(problem.decoder.start if has_choice else problem.guess), Cost(problem.decoder.start)
    least, stalled, damping = math.inf, 0, FIRST_STEP if has_choice else 1.0
    yield trial
    for number in count():
        if is_refining := has_choice and problem.solved(trial):  # The caller wants more of the identity back.
            trial, least = evaluate(trial.latent, penalised=True), math.inf
        if learns := is_refining or (has_choice and 0 < number <= LBFGS_UPDATES):
            cost.learn(trial.latent.detach(), _gradient(problem.penalty(trial).square(), trial.latent))
        step = _step(problem, trial, cost, relieves=learns)
        step *= damping * min(1.0, LONGEST_STEP / (float(step.abs().max()) + 1e-9))
        worst = 2 + 1.5 * float(problem.excess(trial).norm())
        for _ in range(5):  # halve a step that loses the iris or overshoots badly
            with suppress(NoIrisError):
                attempt = evaluate(
                    (trial.latent + step).clamp(low, high), penalised=has_choice and number < LBFGS_UPDATES
                )
                yield attempt
                if (excess := float(problem.excess(attempt).norm())) < worst:
                    trial = attempt
                    break
            step /= 2
        else:
            return
        stalled, damping = (0, min(1.0, 2 * damping)) if excess < 0.95 * least else (stalled + 1, 0.7 * damping)
        least = min(least, excess)
        if stalled == PATIENCE:
            return


class Cost:
    """A quadratic model of what a latent costs in identity, from the gradients seen so far: L-BFGS.

    Unexplored directions get the largest observed curvature.
    """

    def __init__(self, start: Tensor) -> None:
        self.latent, self.gradient = start.double(), torch.zeros_like(start).double()
        self.pairs: list[tuple[Tensor, Tensor]] = []  # each move, and how it changed the gradient

    def learn(self, latent: Tensor, gradient: Tensor) -> None:
        move, change = latent - self.latent, gradient - self.gradient
        if move @ change > 0:
            self.pairs.append((move, change))
        self.latent, self.gradient = latent.double(), gradient.double()

    def solve(self, rows: Tensor) -> Tensor:
        """The inverse of the curvature, applied to each of the rows."""
        if not self.pairs:
            return rows
        shares = []
        for move, change in reversed(self.pairs):
            shares.append(rows @ move / (move @ change))
            rows = rows - shares[-1].outer(change)
        rows = rows * min(move @ change / (change @ change) for move, change in self.pairs)
        for (move, change), share in zip(self.pairs, reversed(shares), strict=True):
            rows = rows + (share - rows @ change / (move @ change)).outer(move)
        return rows


def _step(problem: Problem, trial: Trial, cost: Cost, relieves: bool) -> Tensor:
    """The cheapest step that solves the linearised goals J·step = r. One that `relieves` also undoes earlier cost."""
    latent, (low, high) = trial.latent.detach(), problem.bounds
    pairs = [_linearise(goal, value, trial.latent) for goal, value in zip(problem.goals, trial.values, strict=True)]
    jacobian, residual = torch.stack([row for row, _ in pairs]).double(), torch.tensor([r for _, r in pairs]).double()
    free = low < high
    for _ in range(2):  # the second round leaves out what is pressed against a bound
        solved = cost.solve(torch.cat([jacobian, cost.gradient[None]]) * free) * free
        directions, relief = solved[:-1], -solved[-1] * (relieves and bool(cost.pairs))
        slack = torch.diag(1e-4 * (jacobian * cost.solve(jacobian)).sum(1) + 1e-12)
        amounts = torch.linalg.solve(jacobian @ directions.T + slack, residual - jacobian @ relief)
        step = (relief + amounts @ directions).float()
        free = free & ~((latent <= low) & (step < 0) | (latent >= high) & (step > 0))
    return step


def _linearise(goal: Goal, value: Tensor, latent: Tensor) -> tuple[Tensor, float]:
    """One row of the Jacobian and its residual."""
    return _gradient(value, latent), goal.slope(value.item()) * goal.change(value.item())


def _gradient(value: Tensor, latent: Tensor) -> Tensor:
    if not value.requires_grad:
        return torch.zeros_like(latent)
    return torch.autograd.grad(value, latent, retain_graph=True, materialize_grads=True)[0].nan_to_num()


SOLVERS: dict[str, Solver] = {"gauss-newton": gauss_newton, "adam": adam}

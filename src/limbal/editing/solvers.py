"""Solvers: each yields a trial for every step, and its caller stops at the first that is within tolerance."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress

import torch
from torch import Tensor

from limbal.editing.problem import Goal, Problem, Trial
from limbal.errors import NoIrisError

Solver = Callable[[Problem], Iterator[Trial]]

LONGEST_STEP = 6.0  # in any one coordinate of the latent
PATIENCE = 6  # steps without progress after which Gauss-Newton gives up
STIFFNESS = 100.0  # the cost of a step that raises the penalty at its steepest, against one that leaves it alone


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
    """Damped Gauss-Newton on the goals. Of the latents that meet them, it takes the one that costs least identity."""
    low, high = problem.bounds
    has_choice = int((low < high).sum()) > len(problem.goals)
    costly: list[Tensor] = []  # directions in which the penalty was seen to rise
    trial = problem.evaluate(problem.decoder.start, through_network=has_choice)
    least, stalled, damping = math.inf, 0, 1.0
    yield trial
    while stalled < PATIENCE:
        if has_choice and (trial.latent != problem.decoder.start).any():
            costly.append(_gradient(problem.penalty(trial), trial.latent))
        step = _step(problem, trial, costly)
        step *= damping * min(1.0, LONGEST_STEP / (float(step.abs().max()) + 1e-9))
        worst = 2 + 1.5 * float(problem.excess(trial).norm())
        for _ in range(5):  # halve a step that loses the iris or overshoots badly
            with suppress(NoIrisError):
                attempt = problem.evaluate(torch.clamp(trial.latent + step, low, high), through_network=has_choice)
                yield attempt
                if (excess := float(problem.excess(attempt).norm())) < worst:
                    trial = attempt
                    break
            step /= 2
        else:
            return
        stalled, damping = (0, min(1.0, 2 * damping)) if excess < 0.95 * least else (stalled + 1, 0.7 * damping)
        least = min(least, excess)


def _step(problem: Problem, trial: Trial, costly: list[Tensor]) -> Tensor:
    """Solve the linearised goals J·step = r for the latent nearest to the start.

    Distance is measured by |d|² + Σ(g·d)² over the `costly` gradients g: a quasi-Newton model of the penalty.
    """
    latent, (low, high) = trial.latent.detach(), problem.bounds
    pairs = [_linearise(goal, value, trial.latent) for goal, value in zip(problem.goals, trial.values, strict=True)]
    jacobian, residual = torch.stack([row for row, _ in pairs]).double(), torch.tensor([r for _, r in pairs]).double()
    weight = problem.weights.identity + problem.weights.mask
    soft = [g * math.sqrt(STIFFNESS * weight / (1 + problem.weights.pull)) / g.norm() for g in costly if g.any()]
    rows = torch.cat([jacobian, *(g[None].double() for g in soft)])
    moved = (latent - problem.decoder.start).double()
    wanted = torch.cat([residual, -rows[len(residual) :] @ moved])
    slack = torch.diag(torch.cat([1e-4 * jacobian.square().sum(1) + 1e-12, torch.ones(len(soft))]))
    free = low < high
    for _ in range(2):  # the second round leaves out what is pressed against a bound
        active = rows * free
        step = (active.T @ torch.linalg.solve(active @ active.T + slack, wanted)).float()
        free = free & ~((latent <= low) & (step < 0) | (latent >= high) & (step > 0))
    return step


def _linearise(goal: Goal, value: Tensor, latent: Tensor) -> tuple[Tensor, float]:
    """One row of the Jacobian and its residual. Sharpness saturates, so it is solved for in log-odds."""
    current, aim = value.item(), goal.aim(value.item())
    if goal.name != "sharpness":
        return _gradient(value, latent), aim - current
    share, wanted = (min(max(score / 100, 1e-6), 1 - 1e-6) for score in (current, aim))
    return _gradient(value, latent), 100 * share * (1 - share) * math.log(wanted / (1 - wanted) * (1 - share) / share)


def _gradient(value: Tensor, latent: Tensor) -> Tensor:
    if not value.requires_grad:
        return torch.zeros_like(latent)
    return torch.autograd.grad(value, latent, retain_graph=True, materialize_grads=True)[0].nan_to_num()


SOLVERS: dict[str, Solver] = {"gauss-newton": gauss_newton, "adam": adam}

"""An endless supply of examples that cost more to make than to learn from."""

from collections.abc import Callable
from typing import Generic, TypeVar

from numpy.random import Generator

Example = TypeVar("Example")


class Stream(Generic[Example]):
    """Draws from a window that slides along the numbered examples, so each is made once and used several times."""

    def __init__(self, make: Callable[[int], Example], uses: float, window: int = 3000) -> None:
        self.make, self.uses, self.window = make, uses, window
        self.made: dict[int, Example] = {}

    def draw(self, rng: Generator, step: int, count: int) -> list[Example]:
        newest = count + int(step * count / self.uses)
        oldest = max(0, newest - self.window)
        self.made = {number: example for number, example in self.made.items() if number >= oldest}
        numbers = (oldest + rng.choice(newest - oldest, count, replace=False)).tolist()
        self.made |= {number: self.make(number) for number in numbers if number not in self.made}
        return [self.made[number] for number in numbers]

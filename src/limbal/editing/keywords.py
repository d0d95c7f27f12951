"""A keyword for each attribute, in the signature of a function that takes `**targets`."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from limbal.editing.attributes import ATTRIBUTES, Attribute

Function = TypeVar("Function", bound=Callable[..., Any])


def with_targets(annotation: Callable[[Attribute], Any] = lambda _: float | None) -> Callable[[Function], Function]:
    """So that `help`, a notebook's completion and Typer list them. They come before the other keywords."""

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        *own, rest = signature.parameters.values()
        added = [
            rest.replace(name=name, kind=rest.KEYWORD_ONLY, default=None, annotation=annotation(attribute))
            for name, attribute in ATTRIBUTES.items()
        ]
        first = next(index for index, parameter in enumerate(own) if parameter.kind == rest.KEYWORD_ONLY)
        function.__signature__ = signature.replace(parameters=[*own[:first], *added, *own[first:]])
        function.__annotations__ |= {parameter.name: parameter.annotation for parameter in added}
        return function

    return decorate

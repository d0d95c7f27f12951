"""The program in which a matcher runs. It takes pickled requests, and answers each of their calls as it ends."""

import inspect
import math
import os
import pickle
import re
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any

from limbal.errors import LimbalError
from limbal.evaluation.external.command import Command
from limbal.evaluation.external.templates import Packed
from limbal.io.digests import file_digest
from limbal.io.images import read_image

CACHED_IMAGES = 128
LONGEST_REASON = 200  # characters

_PATHS = re.compile(r"\S*[/\\](?:.*[/\\])?\S*")
_image = lru_cache(CACHED_IMAGES)(read_image)


class Host:
    """Its methods are the requests. An image is given by its path, and a template is packed."""

    matcher: Any
    compare: Callable[[Any, Any], Any]

    def load(self, search_path: list[str], pickled: bytes) -> tuple[bool, bool, list[str]]:
        """Whether the matcher makes templates, whether it gives similarities, and the digests of its code."""
        sys.path[:] = search_path
        source = pickle.loads(pickled)
        matcher = _imported(source) if isinstance(source, str) else source
        self.matcher = matcher = matcher() if inspect.isclass(matcher) else matcher
        method = next((name for name in ("distance", "similarity") if hasattr(matcher, name)), "__call__")
        if not hasattr(matcher, method):
            raise LimbalError("expected a function of two images, or an object with template and distance")
        self.compare = getattr(matcher, method)
        module = getattr(
            inspect.getmodule(self.compare if inspect.ismethod(self.compare) else matcher), "__file__", None
        )
        code = matcher.programs if isinstance(matcher, Command) else [Path(module)] if module else []
        return hasattr(matcher, "template"), method == "similarity", [file_digest(file) for file in code]

    def template(self, path: Path) -> Packed:
        if (template := self.matcher.template(read_image(path))) is None:
            raise LimbalError("expected a template, got None")
        return Packed(template)

    def score(self, probe: Path | Packed, reference: Path | Packed) -> float:
        score = self.compare(self._given(probe), self._given(reference))
        with suppress(TypeError, ValueError):
            if math.isfinite(score):
                return float(score)
        raise LimbalError(
            f"expected a finite number, got {score if isinstance(score, float) else type(score).__name__}"
        )

    def _given(self, item: Path | Packed) -> Any:
        """Always a copy, which the matcher may change."""
        if isinstance(item, Packed):
            return item.opened()
        return item if isinstance(self.matcher, Command) else _image(item).copy()


def _imported(reference: str) -> Any:
    """A module is looked for in the working folder first."""
    module, _, name = reference.rpartition(":")
    folder, module = (Path(module).parent, Path(module).stem) if module.endswith(".py") else (Path(), module)
    sys.path.insert(0, str(folder.absolute()))
    return attrgetter(name)(import_module(module))


def _reason(error: BaseException, paths: list[Path]) -> str:
    """One line for a table, and so without the paths and the file names, which may be people's."""
    text = str(error) if isinstance(error, LimbalError) else f"{type(error).__name__}: {error}".removesuffix(": ")
    for path in paths:
        text = text.removeprefix(f"{path}: ")
        for name in (str(path.absolute()), path.name, *[path.stem] * (len(path.stem) > 3)):
            text = text.replace(name, "…")
    return _PATHS.sub("…", " ".join(text.split()))[:LONGEST_REASON]


def _listen(stream: IO[bytes], requests: SimpleQueue) -> None:
    """When the job ends, however it does, so does this process with all that it started."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            requests.put(pickle.load(stream))
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(0)


def main() -> None:
    incoming, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What the matcher prints must not mix with the answers, nor with a command's results.
    host, requests = Host(), SimpleQueue[Any]()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    while True:
        method, calls = requests.get()
        for arguments in calls:
            try:
                value, reason = getattr(host, method)(*arguments), None
            except BaseException as error:  # also `sys.exit`
                value, reason = None, _reason(error, [item for item in arguments if isinstance(item, Path)])
            answers.write(pickle.dumps((value, reason)))
            answers.flush()
            if reason is not None:
                break


if __name__ == "__main__":
    main()

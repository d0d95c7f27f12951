"""A matcher's templates, between processes and in a journal."""

import pickle
from base64 import b64decode, b64encode
from io import BytesIO

import cloudpickle
import numpy as np


class Packed:
    """A template as it travels between this job's own processes. Only the matcher's process opens it."""

    def __init__(self, template: object) -> None:
        self.pickled = cloudpickle.dumps(template)
        parts = template if type(template) is tuple else (template,)
        self.is_plain = all(type(part) is np.ndarray and not part.dtype.hasobject for part in parts)

    def opened(self) -> object:
        return pickle.loads(self.pickled)

    def record(self) -> str | list[str]:
        """For a journal, of a template that `is_plain`: an array or a tuple of them, which load as mere data."""
        template = self.opened()
        return list(map(_text, template)) if isinstance(template, tuple) else _text(template)

    @classmethod
    def of_record(cls, record: str | list[str]) -> "Packed":
        return cls(_array(record) if isinstance(record, str) else tuple(map(_array, record)))


def _text(array: object) -> str:
    np.save(stream := BytesIO(), np.asarray(array))
    return b64encode(stream.getvalue()).decode()


def _array(text: str) -> np.ndarray:
    return np.load(BytesIO(b64decode(text)), allow_pickle=False)

"""The many ways in which people spell a subject and an eye."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePath
from unicodedata import normalize

# The longer first, which is how a pattern must try them. OS and OD are oculus sinister and dexter.
EYES = {"left": "L", "right": "R", "os": "L", "od": "R", "le": "L", "re": "R", "l": "L", "r": "R"}

_SPACES = re.compile("[ \xa0\u1680\u2000-\u200a\u202f\u205f\u3000]+")
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")  # not joiners, which spell
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SIDES = {
    "L": re.compile(r"l|os(eye)?|eyeos|.*left.*|links|gauche|izq.*|esq.*|sinist.*|sx"),
    "R": re.compile(r"r|od(eye)?|eyeod|.*right.*|rechts|droite?|der(ech[ao])?|direit[ao]|dest?r[ao]|dext.*|dx"),
}


def canonical(name: str) -> str:
    """One spelling for names that look the same: of each accent and space, and with nothing invisible.

    >>> canonical("Zoe\\u0308\\u00a0K\\u200b ")
    'Zoë K'
    """
    return normalize("NFC", _SPACES.sub(" ", _INVISIBLE.sub("", name)).strip(" "))


def both_eyes(names: Mapping[str, str]) -> str | None:
    """Two paths that seem to be of a left and a right eye, if there are any. `names` has the part of each to go by."""
    seen: dict[str, dict[str, str]] = defaultdict(dict)  # a path for each side, by wording
    for path, name in names.items():
        for wording, side in _sides_in(name.removesuffix(PurePath(path).suffix)).items():
            seen[wording].setdefault(side, path)
    return next((" and ".join(paths.values()) for paths in seen.values() if len(paths) > 1), None)


def _sides_in(path: str) -> dict[str, str]:
    """The side that a path may be naming, by its wording. Two sides in one wording are a sign of two eyes.

    Any word for a side has the wording "". A word that starts or ends with an l or an r has its other letters.

    >>> _sides_in("eyeLeft1"), _sides_in("annr2")
    ({'': 'L', '*eft': 'L'}, {'ann*': 'R'})
    """
    sides = defaultdict(set)
    for word in map(str.lower, _WORD.findall(path)):
        for side, words in _SIDES.items():
            if words.fullmatch(word):
                sides[""].add(side)
            if word.startswith(side.lower()):
                sides[f"*{word[1:]}"].add(side)
            if word.endswith(side.lower()):
                sides[f"{word[:-1]}*"].add(side)
    return {wording: found.pop() for wording, found in sides.items() if len(found) == 1}

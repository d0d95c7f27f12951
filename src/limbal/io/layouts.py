"""What the paths in a folder say about subjects and eyes."""

import re
from collections import defaultdict
from pathlib import Path

from limbal.errors import FileError, LimbalError
from limbal.io.labels import EYES, both_eyes

_FIELDS = {"subject": "[^/]+?", "eye": "|".join(EYES), "session": "[^/]+?", "gaze": r"[-+]?\d+(?:\.\d+)?"}
_WILDCARDS = {"**/": "(?:[^/]+/)*", "*": "[^/]*?", "?": "[^/]"}

# Layouts that keep a subject's eyes apart. They may all lie under one further folder.
_USUAL = (
    "**/{subject}/{eye}/*",  # CASIA, MMU
    "**/{subject}/*_{eye}",  # IITD
    "**/{subject}/{session}/{subject}_{session}_*",  # CASIA v1, which has one eye of each subject
)
_NOTRE_DAME = re.compile(r"(^|/)\d{5}d\d+\.\w+$")
_NOT_A_SUBJECT = re.compile(
    r"(l|r|left|right|os|od|train|training|test|testing|val|valid|validation|gallery|probe|enrol+(ment)?|reference"
    r"|query|image|img|mask|data|raw|real|fake|live|synthetic|session|day|batch|part|fold)s?"
    r"|(session|day|batch|part|fold)[-_ ]?\d+",
    re.IGNORECASE,
)


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Compile a pattern such as `{subject}/{eye}/*`. A field takes the shortest text that fits."""
    if "{subject}" not in pattern:
        raise LimbalError(f"the pattern {pattern!r} has no {{subject}}; one that has is '{{subject}}/{{eye}}/*'")
    if re.search(r"\*\{(subject|session)\}|\{(subject|session)\}(\*|\{subject\}|\{session\})", pattern):
        raise LimbalError(f"the pattern {pattern!r} does not say where a field ends; put the separator beside it")
    regex = ""
    for token in re.findall(r"\{[^{}]*\}|\*\*/|.", pattern.replace("\\", "/")):
        name = token[1:-1]
        if not token.startswith("{"):
            regex += _WILDCARDS.get(token, re.escape(token))
        elif name not in _FIELDS:
            raise LimbalError(f"the pattern {pattern!r} has {token}; the fields are {', '.join(_FIELDS)}")
        else:
            regex += f"(?P={name})" if f"(?P<{name}>" in regex else f"(?P<{name}>{_FIELDS[name]})"
    return re.compile(regex + r"(?:\.\w+)?", re.IGNORECASE)


def parse_paths(folder: Path, keys: list[str], pattern: str | None) -> list[dict[str, str]]:
    """Return the fields of each relative path, by `pattern` or else by the usual layout that they all follow."""
    matches = _match_all(folder, keys, pattern) if pattern else _match_usual(folder, keys)
    if "eye" not in matches[0].re.groupindex:
        _refuse_both_eyes(folder, matches)
    return [match.groupdict() for match in matches]


def _match_all(folder: Path, keys: list[str], pattern: str) -> list[re.Match[str]]:
    regex = compile_pattern(pattern)
    matches = []
    for key in keys:
        if not (match := regex.fullmatch(key)):
            raise _no_identities(folder, f"{key} does not fit '{pattern}'")
        matches.append(match)
    return matches


def _match_usual(folder: Path, keys: list[str]) -> list[re.Match[str]]:
    usual = next((pattern for pattern in _USUAL if any(map(compile_pattern(pattern).fullmatch, keys))), None)
    matches = _match_all(folder, keys, usual) if usual else _match_identity_folders(folder, keys)
    if len(roots := sorted({match.string[: match.start("subject")] for match in matches})) > 1:
        raise _no_identities(folder, f"subjects under {roots[0] or './'} and {roots[1]} may or may not be the same")
    for match in matches:
        if _NOT_A_SUBJECT.fullmatch(match["subject"]):
            raise _no_identities(folder, f"{match['subject']!r} does not look like a subject")
    return matches


def _match_identity_folders(folder: Path, keys: list[str]) -> list[re.Match[str]]:
    """Take each folder as one eye."""
    if name := next(filter(_NOTRE_DAME.search, keys), None):
        raise FileError(
            f"{folder}: names such as {name} give the subject but not the eye; "
            "give a CSV manifest with the columns path,subject,eye"
        )
    matches = _match_all(folder, keys, "{subject}/*")
    if len({match["subject"] for match in matches}) == 1:
        raise _no_identities(folder, f"every image is in {matches[0]['subject']}/")
    return matches


def _refuse_both_eyes(folder: Path, matches: list[re.Match[str]]) -> None:
    """With no {eye} a subject is one iris, and its left and right would count as mates."""
    names: dict[str, dict[str, str]] = defaultdict(dict)  # each subject's paths, without the subject
    for match in matches:
        key, (start, end) = match.string, match.span("subject")
        names[match["subject"]][key] = f"{key[:start]}/{key[end:]}"
    for subject, own in names.items():
        if both := both_eyes(own):
            raise _no_identities(folder, f"subject {subject!r} seems to have both eyes, as in {both}")


def _no_identities(folder: Path, reason: str) -> FileError:
    return FileError(
        f"{folder}: cannot tell the identities: {reason}; "
        "give a pattern such as --pattern '{subject}/{eye}/*', or a CSV manifest with the columns path,subject,eye"
    )

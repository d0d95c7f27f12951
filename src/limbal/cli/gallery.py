import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from limbal.cli.common import (
    AsJson,
    Pattern,
    Workers,
    complain,
    printable,
    resumable,
    show,
)
from limbal.cli.groups import Running, Stages
from limbal.errors import LimbalError, naming

if TYPE_CHECKING:
    from limbal.io.manifests import Entry
    from limbal.recognition.gallery import Identification

app = typer.Typer(help="List or remove the subjects of a gallery.", no_args_is_help=True, rich_markup_mode=None)

Side = Literal["L", "R", "left", "right"]
GalleryPath = Annotated[Path, typer.Argument(help="The gallery's file.")]


def enroll(
    gallery: Annotated[Path, typer.Argument(help="The gallery's file, made if it is missing.")],
    data: Annotated[
        list[Path],
        typer.Argument(help="A folder or a manifest; with --subject, files.", metavar="DATA...", readable=False),
    ],
    subject: Annotated[str | None, typer.Option(help="Whose iris all of DATA shows.")] = None,
    eye: Annotated[Side | None, typer.Option(case_sensitive=False, help="Which of the subject's eyes.")] = None,
    pattern: Pattern = None,
    *,
    stages: Stages,
    running: Running,
    as_json: AsJson = False,
) -> None:
    """Add irises to a gallery. If it is stopped, the same command carries on.

    Example: limbal enroll staff.gallery ann.png --subject ann --eye L
    """
    entries = _entries(data, subject, eye, pattern)

    from limbal.jobs.progress import tracked
    from limbal.recognition.gallery import Gallery, first_template

    runner, recogniser = running.runner(), stages.recogniser()
    if not os.path.lexists(gallery) and (first := first_template(entries)):
        with naming(first[0]):  # Refused now, it leaves no empty gallery to stand in the way of the right options.
            recogniser = recogniser.matching(first[1].pipeline)
    opened = Gallery(gallery, recogniser, create=True)
    added = failed = 0
    with resumable():
        for entry, result in tracked(opened.enroll_files(entries, runner), "Enrolling", len(entries)):
            record = {"path": str(entry.path), "subject": entry.subject, "eye": entry.eye}
            if isinstance(result, LimbalError):
                complain(result)
                failed += 1
                outcome = {"added": False, "warning": None, "error": str(result)}
            else:
                if result.warning:
                    complain(f"{printable(str(entry.path))}: enrolled, but {result.warning}")
                added += result.added
                outcome = {**asdict(result), "error": None}
            if as_json:
                show(record | outcome, "", as_json)
    counts = f"{added} enrolled, {len(entries) - added - failed} already there, {failed} failed"
    typer.echo(f"{counts}; {gallery} holds {_templates(len(opened))}", err=as_json)
    raise typer.Exit(1 if failed else 0)


def identify(
    gallery: GalleryPath,
    images: Annotated[
        list[Path], typer.Argument(help="Images, videos, templates or folders.", metavar="IMAGE...", readable=False)
    ],
    top: Annotated[int, typer.Option(min=1, help="How many of the nearest identities to show.")] = 1,
    *,
    stages: Stages,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Find whose each iris is. No match is not an error.

    Example: limbal identify staff.gallery visitor.png --top 3
    """
    from limbal.io.folders import find_images
    from limbal.jobs.parallel import Runner
    from limbal.recognition.gallery import Gallery

    opened, paths = Gallery(gallery, stages.recogniser()), find_images(images)
    failed = False
    for path, probe in zip(paths, opened.templates_of_files(paths, Runner(workers)), strict=True):
        if isinstance(probe, LimbalError):
            complain(probe)
            failed = True
            record = {"match": False, "candidates": [], "threshold": None, "error": str(probe)}
            verdict = "not searched for"
        else:
            found = opened.identify(probe, top, threads=workers, keep=len(paths) > 2)
            record, verdict = {"match": bool(found.match), **asdict(found), "error": None}, _verdict(found)
        show({"path": str(path), **record}, f"{printable(str(path))}: {verdict}", as_json)
    raise typer.Exit(1 if failed else 0)


@app.command("list", no_args_is_help=True)
def list_identities(gallery: GalleryPath, as_json: AsJson = False) -> None:
    """List each subject and eye, with its number of templates.

    Example: limbal gallery list staff.gallery
    """
    from limbal.recognition.gallery_file import GalleryFile

    identities = GalleryFile(gallery).identities()
    for identity in identities:
        show(asdict(identity), f"{_who(identity.subject, identity.eye)}: {_templates(identity.templates)}", as_json)
    if not identities:
        complain(f"{gallery} is empty")


@app.command(no_args_is_help=True)
def remove(
    gallery: GalleryPath,
    subject: Annotated[str, typer.Argument(help="Whose templates to erase.")],
    eye: Annotated[Side | None, typer.Option(case_sensitive=False, help="Erase only this eye's.")] = None,
    as_json: AsJson = False,
) -> None:
    """Erase a subject's name and templates from the gallery's file.

    Example: limbal gallery remove staff.gallery ann --eye L
    """
    from limbal.recognition.gallery_file import GalleryFile

    letter = eye[0].upper() if eye else None
    count = GalleryFile(gallery).remove(subject, letter)
    text = f"removed {_templates(count)} of {_who(subject, letter)}"
    show({"subject": subject, "eye": letter, "removed": count}, text, as_json)


def _entries(data: list[Path], subject: str | None, eye: Side | None, pattern: str | None) -> list["Entry"]:
    from limbal.io.clips import is_clip
    from limbal.io.folders import SUFFIXES, find_images, key_in
    from limbal.io.labels import both_eyes
    from limbal.io.manifests import Entry, listed_identities, read_dataset
    from limbal.recognition.templates import is_template

    if subject is None:
        files = [path for path in data if path.is_file()]
        if eye or any(path.suffix.lower() in SUFFIXES or is_template(path) or is_clip(path) for path in files):
            raise typer.BadParameter("single images, videos, templates and --eye need --subject")
        return [entry for source in data for entry in read_dataset(source, pattern)]
    if pattern or not subject.strip():
        raise typer.BadParameter("--subject cannot be blank or go with --pattern")
    paths = find_images(data)
    for folder in filter(Path.is_dir, data):
        if (count := len(listed_identities(folder))) > 1:
            raise typer.BadParameter(
                f"--subject is for one iris, and {printable(str(folder))} has a manifest of {count}"
            )
        keys = [key_in(folder, path) for path in paths if path.is_relative_to(folder)]
        if eye and not count and (both := both_eyes(dict(zip(keys, keys, strict=True)))):
            raise typer.BadParameter(
                printable(f"--eye is for one iris, and {folder} has {both}; give --pattern, or each eye's files")
            )
    return [Entry(path, path.as_posix(), subject, eye[0].upper() if eye else "") for path in paths]


def _verdict(found: "Identification") -> str:
    lines = []
    for rank, candidate in enumerate(found.candidates, 1):
        start = f"  {rank}." if rank > 1 else "match:" if candidate.match else "no match: the nearest is"
        figures = f"distance {candidate.distance:.3f}, rotation {candidate.rotation:z.1f}°"
        end = ", also a match" if rank > 1 and candidate.match else ""
        lines.append(f"{start} {_who(candidate.subject, candidate.eye)}, {figures}{end}")
    return "\n".join(lines) or "no match: the gallery is empty"


def _who(subject: str, eye: str | None) -> str:
    return printable(f"{subject} {eye}" if eye else subject)


def _templates(count: int) -> str:
    return f"{count} template{'' if count == 1 else 's'}"

"""The SQLite file behind a gallery. Every use is one transaction, so threads and processes can share the file."""

import os
import sqlite3
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from stat import S_ISREG
from threading import Lock
from unicodedata import normalize
from urllib.parse import quote
from zlib import crc32

import numpy as np

from limbal.errors import FileError, LimbalError
from limbal.io.files import file_errors, refuse_overwrite
from limbal.io.labels import canonical
from limbal.recognition.gallery_snapshot import Snapshot, read_snapshot
from limbal.recognition.pipeline import Pipeline

APPLICATION_ID = int.from_bytes(b"Limb")
VERSION = 2
PATIENCE = 120  # seconds to wait for another process
PART = 32768  # templates that a stream holds at a time

_ABOUT = {  # by version
    1: "CREATE TABLE about (settings TEXT NOT NULL, revision INTEGER NOT NULL)",
    2: "CREATE TABLE about (settings TEXT NOT NULL, segmenter TEXT, unwrapper TEXT, revision INTEGER NOT NULL)",
}
_SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
    "CREATE TABLE templates (id INTEGER PRIMARY KEY, subject TEXT NOT NULL, eye TEXT NOT NULL, image TEXT NOT NULL,"
    " digest BLOB NOT NULL, crc32 INTEGER NOT NULL, features BLOB NOT NULL, UNIQUE (digest, subject, eye))",
    "CREATE INDEX labels ON templates (subject, eye, image)",
    # Random and not a count, so that a file put in this one's place is noticed too.
    *(
        f"CREATE TRIGGER after_{change} AFTER {change} ON templates BEGIN UPDATE about SET revision = random(); END"
        for change in ("insert", "update", "delete")
    ),
)


@dataclass(frozen=True)
class Label:
    """Whose a template is, and the name of the image that it came from."""

    subject: str
    eye: str = ""
    image: str = ""

    def __post_init__(self) -> None:
        if not (isinstance(self.subject, str) and canonical(self.subject).strip()):
            raise LimbalError(f"expected the subject as text that is not blank, got {self.subject!r}")
        if self.eye not in ("L", "R", ""):
            raise LimbalError(f"expected the eye as 'L', 'R' or '', got {self.eye!r}")

    def row(self) -> tuple[str, str, str]:
        return canonical(_stored(self.subject)), self.eye, _stored(self.image)


@dataclass(frozen=True)
class Identity:
    subject: str
    eye: str
    templates: int


class GalleryFile:
    """A gallery's rows, and the pipeline that made them. A missing gallery is made for the pipeline in `create`."""

    def __init__(self, path: str | Path, *, create: Pipeline | None = None) -> None:
        self.path = Path(path)
        self._loaded: tuple[int, np.ndarray, np.ndarray] | None = None  # revision, features, ids
        self._loading, self._is_sound, self._is_respelt = Lock(), False, False
        self.is_new = create is not None and self._create(create)
        with self._connection() as database:
            database.execute("BEGIN")
            self.pipeline = self._recorded(database)
            (page_size,) = database.execute("PRAGMA page_size").fetchone()  # SQLite overlooks a cut in the last page.
            if self.path.stat().st_size % page_size:
                raise self.damaged()
            labels = "typeof(subject) || typeof(eye) || typeof(image)"
            if database.execute(f"SELECT 1 FROM templates WHERE {labels} != 'texttexttext'").fetchone():
                raise self.damaged()

    def __len__(self) -> int:
        with self._transaction() as database:
            return database.execute("SELECT count(*) FROM templates").fetchone()[0]

    def identities(self) -> list[Identity]:
        with self._transaction() as database:
            self._check_structure(database)
            rows = database.execute("SELECT subject, eye, count(*) FROM templates GROUP BY 1, 2 ORDER BY 1, 2")
            return [Identity(*row) for row in rows]

    def record(self, pipeline: Pipeline) -> None:
        """Record another pipeline, unless the gallery holds a template by now."""
        with self._transaction(write=True) as database:
            query = "UPDATE about SET settings = ?, segmenter = ?, unwrapper = ?"
            if database.execute(f"{query} WHERE NOT EXISTS (SELECT 1 FROM templates)", pipeline).rowcount:
                database.commit()
                self.pipeline = pipeline

    def has(self, label: Label, digest: bytes) -> bool:
        """Whether this identity has a template from this content, under any name."""
        with self._transaction() as database:
            self._check_structure(database)
            query = "SELECT 1 FROM templates WHERE subject = ? AND eye = ? AND digest = ?"
            return bool(database.execute(query, (*label.row()[:2], digest)).fetchone())

    def clash(self, label: Label, digest: bytes) -> str | None:
        """Why the label may be a mistake: the content has another identity, or the name has other content."""
        values = *label.row(), digest
        with self._transaction() as database:
            query = "SELECT subject, eye FROM templates WHERE digest = ? AND (canonical(subject), eye) != (?, ?)"
            if other := database.execute(query, (digest, *values[:2])).fetchone():
                return f"the same file is also enrolled as {other[0]!r} {other[1]}".rstrip()
            query = "SELECT 1 FROM templates WHERE subject = ? AND eye = ? AND image = ? AND digest != ?"
            if database.execute(query, values).fetchone():
                return f"{label.subject!r} also has a different file of this name; both are kept"
        return None

    def add(self, templates: Iterable[tuple[Label, bytes, bytes]]) -> list[bool]:
        """Add all of (label, digest of the source, features) or none, and return whether each was new."""
        rows = ((*label.row(), digest, crc32(features), features) for label, digest, features in templates)
        with self._transaction(write=True) as database:
            query = "INSERT OR IGNORE INTO templates VALUES (NULL, ?, ?, ?, ?, ?, ?)"
            return [bool(database.execute(query, row).rowcount) for row in rows]

    def remove(self, subject: str, eye: str | None = None) -> int:
        """Erase a subject's templates, or one eye's, and return how many there were."""
        values = Label(subject, eye or "").row()[0], eye
        with self._transaction(write=True) as database:
            query = "DELETE FROM templates WHERE subject = ? AND eye = ifnull(?, eye)"
            if not (removed := database.execute(query, values).rowcount):
                raise LimbalError(f"{self.path}: {subject!r}{f' {eye}' if eye else ''} is not enrolled")
            database.commit()
            database.execute("VACUUM")  # Deleting zeroes a row, but not the copies left where it was moved from.
        return removed

    @contextmanager
    def snapshot(self, shape: tuple[int, ...], dtype: np.dtype) -> Iterator[Snapshot]:
        """The gallery as it is now, read again only if it has changed. Writers wait until the block ends."""
        with self._transaction() as database:
            (revision,) = database.execute("SELECT revision FROM about").fetchone()
            with self._loading:
                if self._loaded is None or self._loaded[0] != revision:
                    self._loaded = None  # so that the old array and the new are not in memory together
                    whole = read_snapshot(database, shape, dtype, sys.maxsize, self.damaged)
                    self._loaded = revision, whole.features, whole.ids
                _, features, ids = self._loaded
            yield Snapshot([features], ids, database, self.damaged)

    @contextmanager
    def stream(self, shape: tuple[int, ...], dtype: np.dtype) -> Iterator[Snapshot]:
        """The same for one pass, in parts that share two buffers. Getting fresh memory is slower than reading."""
        with self._transaction() as database:
            yield read_snapshot(database, shape, dtype, PART, self.damaged)

    def damaged(self, detail: str = "") -> FileError:
        return FileError(f"{self.path}: the gallery is damaged{detail or ' or cut off'}")

    def _check_structure(self, database: sqlite3.Connection) -> None:
        """Once, before a listing or a change. It reads the whole file, and a search checks all that it reads itself."""
        if not self._is_sound and database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise self.damaged()
        self._is_sound = True

    def _create(self, pipeline: Pipeline) -> bool:
        """Make an empty file a gallery. Of several processes that try at once, the first to lock it gets True."""
        refuse_overwrite(self.path, force=True)
        with file_errors(self.path, "write"):
            target = self.path.resolve()
            target.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                target.touch(0o600, exist_ok=False)
            with self._connection() as database:
                database.execute("PRAGMA page_size = 65536")  # so that a template is not split between pages
                database.execute("BEGIN IMMEDIATE")
                if target.stat().st_size:
                    return False
                target.chmod(0o600)  # SQLite gives its journals the same mode.
                for statement in (_ABOUT[VERSION], *_SCHEMA):
                    database.execute(statement)
                database.execute("INSERT INTO about VALUES (?, ?, ?, random())", pipeline)
                database.commit()
                return True

    @contextmanager
    def _transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        with self._connection() as database:
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if self._recorded(database) != self.pipeline:
                raise FileError(f"{self.path}: the gallery's pipeline has changed since it was opened; open it again")
            if write:
                self._check_structure(database)
            if write and not self._is_respelt:  # Release 0.1 stored a name's spaces as they were typed.
                misspelt = "SELECT id FROM templates WHERE subject != canonical(subject)"  # reads only the index
                database.execute(
                    f"UPDATE OR REPLACE templates SET subject = canonical(subject) WHERE id IN ({misspelt})"
                )
            yield database
            database.commit()
            self._is_respelt |= write

    def _recorded(self, database: sqlite3.Connection) -> Pipeline:
        """The pipeline in the file, once that is known to be a gallery."""
        if database.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
            raise FileError(f"{self.path}: not a Limbal gallery")
        if (version := database.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
            raise FileError(f"{self.path}: gallery format {version} is newer than {VERSION}; upgrade Limbal")
        known = None, _ABOUT.get(version), *_SCHEMA
        if any(sql not in known for (sql,) in database.execute("SELECT sql FROM sqlite_master")):
            raise self.damaged()  # A view or a trigger that Limbal did not write could run for ever.
        columns = "settings" if version == 1 else "settings, segmenter, unwrapper"
        names = database.execute(f"SELECT {columns} FROM about").fetchone()
        if not (names and Pipeline(*names).is_intact):
            raise self.damaged()
        return Pipeline(*names)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """A connection that never creates the file, and rolls back whatever was not committed."""
        with file_errors(self.path, "read"):
            if not S_ISREG(self.path.stat().st_mode):
                raise FileError(f"{self.path}: not a Limbal gallery")
        try:
            uri = existing_database(self.path.absolute())
            with closing(sqlite3.connect(uri, timeout=PATIENCE, isolation_level=None, uri=True)) as database:
                database.create_function("canonical", 1, canonical, deterministic=True)
                database.execute("PRAGMA secure_delete = ON")
                yield database
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF  # Undecodable text has no code.
            if code == sqlite3.SQLITE_NOTADB:
                raise FileError(f"{self.path}: not a Limbal gallery") from error
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
                raise self.damaged() from error
            raise FileError(f"{self.path}: cannot use the gallery: {error}") from error


def existing_database(path: PurePath) -> str:
    """SQLite's URI for a file that it must not create. Separators are escaped, or a share's server would be a host."""
    return f"file:{quote(os.fsencode(path), safe='')}?mode=rw"


def _stored(text: str) -> str:
    """With one spelling of each accent, and escapes for any bytes of a file name that are not UTF-8."""
    return normalize("NFC", text.encode(errors="backslashreplace").decode())

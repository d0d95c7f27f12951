"""Damaged files of each format that Limbal parses give a one-line `LimbalError`, or something that works.

The damage knows each format's structure. LIMBAL_FUZZ=100 runs a hundred times as many cases.
"""

import json
import os
import random
import signal
import sqlite3
import struct
import sys
import traceback
import warnings
from contextlib import closing, contextmanager, suppress
from copy import deepcopy
from dataclasses import asdict, replace
from pathlib import Path
from zlib import crc32

import numpy as np
import pytest
import torch
from torch import nn

import limbal
from limbal.analysis.examination import examine
from limbal.analysis.resampling import to_tensor
from limbal.editing.stylegan.alias_free import AliasFreeShape, Stage
from limbal.editing.stylegan.files import load_generator, save_generator
from limbal.editing.stylegan.generator import Generator, Latents
from limbal.editing.stylegan.synthesis import Shape
from limbal.io.conversion import convert_to_image, convert_to_record
from limbal.io.folders import find_images
from limbal.io.manifests import read_dataset, read_masks_manifest
from limbal.io.records import ImageFormat, Quality, Record, encode_record, represent
from limbal.io.weights import shipped
from limbal.recognition.frontalizer import Frontalizer, cues
from limbal.recognition.learned import LearnedMatcher
from limbal.recognition.matchers import GaborMatcher
from limbal.recognition.pix2pix import Architecture
from limbal.recognition.templates import MAGIC
from limbal.training import loop

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")

SCALE = float(os.environ.get("LIMBAL_FUZZ", 1))
CPU_SECONDS, MEMORY = 10, 1 << 30  # for one case
NUMBERS = [0, 1, -1, 2, 3, 7, 255, 4096, 10**6, 2**31, 2**63, 10**400, 0.5, -0.5, 1e-300, 1e300, np.inf, np.nan]
ODD = [*NUMBERS, None, True, "", "x", "a\nb", "\ud800", [], [0], [1, 1], [[1]], ["x"], [2] * 70, {}, {"x": 1}]
CODE = np.random.default_rng(0).integers(0, 2**64, GaborMatcher.shape, np.uint64)


@contextmanager
def capped():
    import resource

    limits = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    handler = signal.signal(signal.SIGPROF, lambda *_: pytest.fail("it does not end"))
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    resource.setrlimit(resource.RLIMIT_AS, (used + MEMORY, limits[1]))
    try:
        with warnings.catch_warnings(action="error"):  # A warning is a second line.
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)


def fuzz(path, make, use, cases):
    """Write `make(rng)` to `path` and `use` it, for each seed. Fails with one seed for each way that it went wrong."""
    escapes, refused = {}, 0
    for seed in range(int(cases * SCALE)):
        path.write_bytes(make(random.Random(seed)))
        try:
            with capped():
                use(path)
        except limbal.LimbalError as error:
            refused += 1
            if "\n" in str(error):
                escapes.setdefault("two lines", f"seed {seed}: {error!r:.200}")
        except (Exception, pytest.fail.Exception) as error:
            frames = [
                frame for frame in traceback.extract_tb(error.__traceback__) if "limbal" in Path(frame.filename).parts
            ]
            place = f"{Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
            escapes.setdefault((type(error), place), f"seed {seed}: {place}: {error!r:.200}")
    assert not escapes, "\n".join(escapes.values())
    assert refused


def with_odd_value(rng, tree):
    """A copy of JSON with one value, at any depth, replaced or removed."""
    places, root = [], [deepcopy(tree)]
    waiting = [root]
    for node in waiting:
        for key in node if isinstance(node, dict) else range(len(node)):
            places.append((node, key))
            waiting += [node[key]] * isinstance(node[key], dict | list)
    node, key = rng.choice(places)
    if node is not root and rng.random() < 0.1:
        del node[key]
    else:
        node[key] = deepcopy(rng.choice(NUMBERS if type(node[key]) in (int, float) and rng.random() < 0.7 else ODD))
    return root[0]


def with_odd_bytes(rng, data, reach=None):
    place = rng.randrange(min(reach or len(data), len(data)))
    patch = rng.choice([rng.randbytes(1), bytes([rng.randrange(17)]), b"\xff" * 2, b"\xff" * 4, bytes(2), bytes(4)])
    return rng.choices([data[:place] + patch + data[place + len(patch) :], data[:place]], [9, 1])[0]


@pytest.mark.parametrize("encoding", ImageFormat)
def test_records(tmp_path, encoding):
    image = np.random.default_rng(0).integers(0, 256, (6, 8), np.uint8)
    first = replace(represent(image, eye="L", image_format=encoding), qualities=(Quality(80),), centre_x=(3, 4))
    data = encode_record(tmp_path, Record((first, first)), "" if encoding == ImageFormat.RAW else "Synthetic")

    def make(rng):
        return with_odd_bytes(rng, with_odd_bytes(rng, data, 75) + b"\0" if rng.random() < 0.3 else data, 200)

    def use(path):
        convert_to_record(path, tmp_path / "out.iso", force=True)
        convert_to_image(path, tmp_path / "out.jpg", force=True)

    fuzz(tmp_path / "record", make, use, 60)


def test_templates(tmp_path):
    header = {"version": 2, "settings": GaborMatcher.settings, "dtype": "<u8", "shape": [2, 256]}
    header |= {"segmenter": None, "unwrapper": "circular"}
    dtypes = [
        "O",
        "V0",
        "V8",
        "<U2",
        "<M8[s]",
        "<c8",
        "?",
        "S8",
        "(2,)<u4",
        "<u4,<u4",
        "(999999999,9)u8",
        "T",
        [["a", "<u8"]],
    ]
    recogniser = limbal.Recogniser()

    def make(rng):
        count = rng.choice([1, 1, 1, 0, 2, 9])
        data = rng.choice([CODE, 0 * CODE, CODE | ~CODE]).tobytes() * count
        fields = header | {"crc32": crc32(data), "shape": [count] * (count != 1) + [2, 256]}
        fields = rng.choice([fields, fields | {"dtype": rng.choice(dtypes)}, with_odd_value(rng, fields)])
        whole = MAGIC + json.dumps(fields).encode() + b"\n" + data
        return with_odd_bytes(rng, whole, 130) if rng.random() < 0.2 else whole

    def use(path):
        assert (
            0 <= recogniser.compare(recogniser.template(path), limbal.Template(header["settings"], CODE)).distance <= 1
        )

    fuzz(tmp_path / "template", make, use, 150)


def test_manifests(tmp_path):
    for name in ("a.png", "b.png"):
        (tmp_path / name).touch()
    table = [
        ["path", "subject", "eye", "gaze", "mask"],
        ["a.png", "1", "L", "5", "b.png"],
        ["b.png", "2", "R", "", "a.png"],
    ]
    cells = [
        "",
        " ",
        '"',
        "'",
        ",",
        ";",
        "\t",
        "\r",
        "\0",
        "\x1b",
        "\u2028",
        ".",
        "..",
        "/",
        "\\",
        "~x",
        "a.png/",
        "a.png/b",
    ]
    cells += [
        "nan",
        "1e999",
        "\\udce9",
        "\\ud800",
        "x" * 300,
        "x/" * 3000,
        "x" * 140_000,
        "-" + "1" * 100_000 + "x",
        "," * 20_000,
    ]
    cells += table[0]

    def make(rng):
        rows = deepcopy(table)
        for row in rng.choices(rows, k=rng.randint(1, 2)):
            column, cell = rng.randrange(5), rng.choice(cells)
            row[column] = rng.choice([cell, row[column] + cell, cell + row[column], f'"{cell}"'])
        data = "\n".join(map(rng.choice(",;\t").join, rows)).encode()
        return with_odd_bytes(rng, data) if rng.random() < 0.1 else data

    for use in (read_dataset, read_masks_manifest, lambda path: find_images([path.parent])):
        fuzz(tmp_path / "manifest.csv", make, use, 100)


def test_galleries(tmp_path):
    recogniser, sound = limbal.Recogniser(), tmp_path / "sound"
    gallery, probe = limbal.Gallery(sound, recogniser, create=True), limbal.Template(GaborMatcher.settings, CODE)
    for number in range(3):
        gallery.enroll(limbal.Template(probe.settings, np.roll(CODE, number)), f"subject {number}")
    data = sound.read_bytes()
    used = np.flatnonzero(
        np.convolve(np.frombuffer(data, np.uint8) == 0, np.ones(5))[: len(data)] * np.frombuffer(data, np.uint8)
    )
    values = [
        "NULL",
        "-1",
        "1e999",
        "''",
        "x'ff'",
        "CAST(x'ff' AS TEXT)",
        "char(10)",
        "zeroblob(4096)",
        "9223372036854775807",
    ]
    columns = [f"templates SET {name}" for name in ("id", "subject", "eye", "image", "digest", "crc32", "features")]
    columns += [f"about SET {name}" for name in ("settings", "segmenter", "unwrapper", "revision")]
    scripts = [f"UPDATE {column} = {value} WHERE rowid = 1" for column in columns for value in values]
    scripts += 3 * [
        "DELETE FROM about",
        "INSERT INTO about SELECT * FROM about",
        "DROP TABLE about",
        "DROP TABLE templates",
    ]
    scripts += 3 * [
        "ALTER TABLE templates ADD COLUMN x",
        "ALTER TABLE templates RENAME eye TO x",
        "PRAGMA user_version = -1",
    ]

    def make(rng):
        if rng.random() < 0.4:
            place = int(rng.choice(used)) if rng.random() < 0.7 else rng.randrange(100)
            return data[:place] + with_odd_bytes(rng, data[place:], 1)
        sound.write_bytes(data)
        with closing(sqlite3.connect(sound)) as database, suppress(sqlite3.IntegrityError):
            database.executescript(f"PRAGMA synchronous = OFF; {rng.choice(scripts)}")
        return sound.read_bytes()

    def use(path):
        damaged = limbal.Gallery(path, recogniser)
        json.dumps([*map(asdict, damaged.identities()), asdict(damaged.identify(probe, 3, threads=1))], allow_nan=False)
        damaged.enroll(probe, "new")
        damaged.remove("subject 1")

    fuzz(tmp_path / "gallery", make, use, 60)


@pytest.mark.parametrize(
    "script",
    ["UPDATE templates SET image = x'ff'", "CREATE TRIGGER theirs AFTER INSERT ON about BEGIN SELECT 1; END"],
)
def test_a_gallery_with_labels_that_are_not_text_or_with_sql_of_its_own_is_refused(tmp_path, script):
    limbal.Gallery(tmp_path / "g", create=True).enroll(limbal.Template(GaborMatcher.settings, CODE), "ann")
    with closing(sqlite3.connect(tmp_path / "g")) as database:
        database.executescript(script)
    with pytest.raises(limbal.FileError, match="damaged"):
        limbal.Gallery(tmp_path / "g")


@pytest.mark.parametrize("change", [{"clamp": []}, {"clamp": 1e300}, {"clamp": 10**400}, {"padding": [0.5, -0.5] * 2}])
def test_a_stage_that_could_not_run_is_refused(change):
    with pytest.raises(limbal.LimbalError):
        AliasFreeShape(4, 8.0, 2.0, (STAGES[0], replace(STAGES[1], **change)))


@pytest.mark.parametrize("change", [{"displacement": "x"}, {"conditioned": 0.5}, {"square": 7}])
def test_an_architecture_that_could_not_be_built_is_refused(change):
    with pytest.raises(limbal.LimbalError):
        Architecture(**change)


SAME_SIZE = {"F16": ["BF16", "I16", "U16"], "F32": ["I32", "U32"], "I64": ["F64", "U64", "C64"]}


def damaged_weights(data):
    """Makes files with an odd setting, or with one tensor of another name, shape, type or values."""
    (length,) = struct.unpack("<Q", data[:8])
    original = json.loads(data[8 : 8 + length])

    def make(rng):
        header, body = dict(original), bytearray(data[8 + length :])
        name = rng.choice([name for name in header if name != "__metadata__"])
        tensor = header[name] = dict(header[name])
        start, end = tensor["data_offsets"]
        match rng.choice(["settings"] * 5 + ["name", "shape", "type", "type", "values", "values", "entry", "bytes"]):
            case "settings":
                text = json.dumps(with_odd_value(rng, json.loads(header["__metadata__"]["limbal"])))
                header["__metadata__"] = {"limbal": text if rng.random() < 0.95 else "[" * 100_000}
            case "name":
                header[rng.choice(["", "x", "9/9/step", "0/0/x", "a/b", f"{name}/", f"-{name}"])] = header.pop(name)
            case "shape":
                tensor["shape"] = rng.choice(
                    [[1, *tensor["shape"]], tensor["shape"][::-1], [int(np.prod(tensor["shape"]))]]
                )
            case "type":
                tensor["dtype"] = rng.choice(SAME_SIZE[tensor["dtype"]])
                if rng.random() < 0.3:
                    tensor |= {"dtype": rng.choice(["BOOL", "U8", "F8_E4M3", "F8_E8M0"]), "shape": [end - start]}
            case "values":
                body[start:end] = rng.choice([b"\0", b"\x7b", b"\xfb", b"\xbc", b"\xff"]) * (end - start)
            case "entry":
                header[name] = with_odd_value(rng, tensor)
            case "bytes":
                return with_odd_bytes(rng, data, 8 + length)
        text = json.dumps(header).encode()
        return struct.pack("<Q", len(text)) + text + body

    return make


@pytest.mark.parametrize("kind", ["segmenter", "matcher", "frontalizer", "filters"])
def test_shipped_weights(tmp_path, eye, kind):
    image = eye()[::2, ::2]
    seen = examine(to_tensor(image))
    use = {
        "segmenter": lambda path: json.dumps(
            limbal.measure(image, segmenter=limbal.Segmenter(path)).record(), allow_nan=False
        ),
        "matcher": lambda path: LearnedMatcher(path).encode(seen.strip),
        "frontalizer": lambda path: GaborMatcher().encode(Frontalizer(path).convert(seen.strip, cues(seen.found))),
        "filters": lambda path: finite(limbal.FilterBank(path)(seen.strip)),
    }
    fuzz(tmp_path / kind, damaged_weights(shipped(kind).read_bytes()), use[kind], 15)


def finite(values):
    assert values.isfinite().all()


def draw(decoder):
    assert decoder(decoder.start).ndim == 2


STAGES = Stage(12, 3, 3, 2, 2, [4], [4, 4], [1, 0, 1, 0], 256.0), Stage(12, 1, 1, 1, 1, [], [], [0] * 4, 256.0)


@pytest.mark.parametrize("shape", [Shape([3, 2]), AliasFreeShape(4, 8.0, 2.0, STAGES)], ids=["stylegan2", "stylegan3"])
def test_generators(tmp_path, shape):
    torch.manual_seed(0)
    save_generator(tmp_path / "sound", Generator(Latents(6, 5, 0, 2), shape))
    make = damaged_weights((tmp_path / "sound").read_bytes())
    fuzz(tmp_path / "generator", make, lambda path: draw(limbal.StyleGANDecoder(load_generator(path))), 60)


def test_latents(tmp_path):
    torch.manual_seed(0)
    generator = Generator(Latents(6, 5, 2, 2), Shape([3, 2])).eval()
    noise = [torch.zeros(size) for size in generator.shape.noise_sizes]
    limbal.Latent(generator, noise=noise, label=1).save(tmp_path / "sound")
    make = damaged_weights((tmp_path / "sound").read_bytes())
    fuzz(tmp_path / "latent", make, lambda path: draw(limbal.Latent.load(path, generator)), 40)


class Line(loop.Recipe):
    kind = "line"

    def phases(self):
        network = nn.Linear(2, 3)
        return [loop.Phase(network, lambda points: network(points).square().mean(), 0.1)]

    def batch(self, step):
        return [torch.randn(4, 2)]


def test_checkpoints(tmp_path):
    output, checkpoint = tmp_path / "line", tmp_path / "line.checkpoint"
    loop.train(Line(3, 4), output, deadline=0)

    def use(path):
        assert loop.train(Line(3, 4), output, force=True) >= 3

    fuzz(checkpoint, damaged_weights(checkpoint.read_bytes()), use, 60)

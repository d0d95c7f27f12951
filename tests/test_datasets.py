import csv
import errno
import pickle
import shutil
from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader

import limbal
from limbal.datasets import AugmentedDataset, RandomEdit, augment, augmenting, folder, generate, generating
from limbal.datasets.captures import Capture
from limbal.datasets.register import Register
from limbal.datasets.variation import Spread, Variation
from limbal.eye import sampling
from limbal.eye.render import outlines, render
from limbal.eye.sampling import sample
from limbal.io.digests import file_digest
from limbal.io.images import read_first
from limbal.io.manifests import read_dataset
from limbal.io.weights import shipped
from limbal.jobs.parallel import Runner
from limbal.recognition.matchers import GaborMatcher, default_matcher
from limbal.recognition.unwrapping import unwrapper_named

SMALL = {"identities": 3, "samples": 2, "seed": 4}
GRID = {"pupil_ratio": "30,60"}


def table(path):
    with path.open(newline="", encoding="utf-8") as lines:
        return list(csv.DictReader(lines))


def contents(path):
    return {file.relative_to(path): file.read_bytes() for file in path.rglob("*") if file.is_file()}


def small(image):
    return cv2.resize(image, (320, 240), interpolation=cv2.INTER_AREA)


def seed_of(number, scale=None):
    """A plain decoder of the eye model's picture."""
    scene = sample(number)
    scene = replace(scene, camera=replace(scene.camera, scale=scale or scene.camera.scale))
    return limbal.Decoder(lambda latent: render(scene), torch.zeros(1))


def fill_disk_after(count, monkeypatch):
    replace_file, calls = folder.Path.replace, iter(range(count))

    def failing(*arguments):
        if next(calls, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace_file(*arguments)

    monkeypatch.setattr(folder.Path, "replace", failing)


@pytest.fixture(scope="module")
def sources(eye, tmp_path_factory):
    root = tmp_path_factory.mktemp("sources")
    for seed, subject in enumerate(["007", "=1+1"]):
        (root / subject / "L").mkdir(parents=True)
        Image.fromarray(small(eye(seed))).save(root / subject / "L" / "é 1.png")
    return root


@pytest.fixture(scope="module")
def augmented(sources, tmp_path_factory):
    return augment(sources, tmp_path_factory.mktemp("augmented"), vary=GRID, masks=True).manifest.parent


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("generated"), **SMALL).manifest.parent


@pytest.mark.parametrize(
    ("given", "values", "is_range"),
    [
        ("25:65", (25, 65), True),
        ((25, 65), (25, 65), True),
        ([25, 65], (25, 65), False),
        ("-50:50:25", (-50, -25, 0, 25, 50), False),
        ("0:0.3:0.1", (0, 0.1, 0.2, 0.3), False),
        ("0:25:10", (0, 10, 20), False),
        ("5, -5", (5, -5), False),
        ("5:5", (5,), False),
        (np.float32(5), (5,), False),
    ],
)
def test_ranges_grids_and_lists_are_read(given, values, is_range):
    assert Spread.of("gaze-vertical", given) == Spread("gaze_vertical", values, is_range)


@pytest.mark.parametrize(
    "vary",
    [
        *({"gaze": text} for text in ("", "a:b", "9:1", "1:9:0", "9:1:1", "1:2:3:4", "nan", "0:9:1e-9", "99", "5%")),
        {"pupil": "1:2"},
        {"pupil_ratio": "0.25:0.65"},
        {"iris_radius": "inf"},
        {"sharpness": "50%:30"},
        {"pupil_ratio": 30, "pupil-ratio": 40},
        {"pupil_ratio": 30, "pupil_radius": 40, "iris_radius": 100},
    ],
)
def test_senseless_values_are_refused(vary):
    with pytest.raises(limbal.LimbalError):
        Variation.of(vary)


def test_grids_cross_and_no_point_repeats_before_all_are_used():
    variation, rng = (
        Variation.of({"gaze": "-10:10:10", "sharpness": "50%,100%", "roll": "1:2"}),
        np.random.default_rng(0),
    )
    drawn = [variation.targets(rng, point, {"sharpness": 40}) for point in variation.plan(rng, 6)]
    assert {(each["gaze"], each["sharpness"]) for each in drawn} == {(g, s) for g in (-10, 0, 10) for s in (20, 40)}
    assert len({each["roll"] for each in drawn}) == 6 and all(1 <= each["roll"] <= 2 for each in drawn)
    assert sorted(np.bincount(variation.plan(rng, 16))) == [2, 2, 3, 3, 3, 3]


def test_the_manifest_tells_the_truth_about_each_variant(sources, augmented):
    entries, rows = read_dataset(augmented), table(augmented / "manifest.csv")
    assert [entry.identity for entry in entries] == [("007", "L")] * 2 + [("=1+1", "L")] * 2
    assert [row["asked_pupil_ratio"] for row in rows] == ["30.0", "60.0"] * 2 and rows[2]["subject"] == "'=1+1"
    for entry, row in zip(entries, rows, strict=True):
        image, source = limbal.read_image(entry.path), limbal.read_image(sources / row["source"].lstrip("'"))
        ratio = limbal.measure(image).pupil_ratio
        assert ratio == pytest.approx(float(row["asked_pupil_ratio"]), abs=1)
        assert ratio == pytest.approx(float(row["measured_pupil_ratio"]), abs=0.01)
        assert limbal.compare(source, image).distance == pytest.approx(float(row["identity_distance"]), abs=0.005)
        assert "Edited" in read_first(entry.path).note and limbal.read_image(augmented / row["mask"]).max() == 255


def test_bad_images_and_misses_are_listed_and_a_mended_image_is_taken_up(sources, tmp_path, limbal_command):
    data = shutil.copytree(sources / "007", tmp_path / "data" / "007").parent
    (data / "007/L/bad.png").write_text("not a picture")
    command = "augment", data, "-o", tmp_path / "out", "--vary", "pupil-ratio=55,99", "--vary", "gaze=30", "--json"
    run = limbal_command(*command)
    assert run.status == 1 and run.records[0]["images"] == 1 and "007/L/bad.png: not an image" in run.err
    bad, miss = table(tmp_path / "out/failures.csv")
    assert bad["source"] == "007/L/bad.png" and miss["asked_pupil_ratio"] == "99.0" and "cannot" in miss["error"]
    (row,) = table(tmp_path / "out/manifest.csv")
    assert row["gaze"] == "30.0" and float(row["measured_gaze"]) == pytest.approx(30, abs=5)
    before = contents(tmp_path / "out")
    assert limbal_command(*command).status == 1 and contents(tmp_path / "out") == before
    shutil.copy(data / "007/L/é 1.png", data / "007/L/bad.png")
    assert limbal_command(*command).records[0]["images"] == 2
    assert [row["source"] for row in table(tmp_path / "out/manifest.csv")] == ["007/L/bad.png", "007/L/é 1.png"]


def test_a_changed_source_has_its_variants_replaced(sources, augmented, tmp_path):
    data, output = shutil.copytree(sources, tmp_path / "data"), shutil.copytree(augmented, tmp_path / "out")
    changed, other = data / "007/L/é 1.png", data / "=1+1/L/é 1.png"
    kept = {path: path.stat().st_ino for path in output.glob("*/=1+1/L/*")}
    shutil.copy(other, changed)
    assert augment(data, output, vary=GRID, masks=True).images == 4 and len(kept) == 8
    for path in output.glob("images/007/L/*"):
        assert limbal.compare(limbal.read_image(other), limbal.read_image(path)).match
    changed.write_text("not a picture")
    assert augment(data, output, vary=GRID, masks=True).images == 2
    assert {path: path.stat().st_ino for path in output.rglob("*.png")} == kept


def test_a_miss_is_drawn_again_and_no_matcher_chooses_what_is_kept(sources, tmp_path):
    image = sources / "007/L/é 1.png"
    assert augment(image, tmp_path / "range", vary={"pupil_ratio": "70:90"}, per_image=3).images == 3
    assert augment(image, tmp_path / "blurred", vary={"defocus": 9}).images == 1
    (row,) = table(tmp_path / "blurred/manifest.csv")
    assert float(row["identity_distance"]) > default_matcher().threshold() and row["applied_defocus"] == "9.0"


def test_a_folder_with_no_identities_is_augmented_but_cannot_be_evaluated(sources, tmp_path, caplog):
    (tmp_path / "flat").mkdir()
    for name in ("a.png", "a.bmp"):
        Image.open(sources / "007/L/é 1.png").save(tmp_path / "flat" / name)
    assert augment(tmp_path / "flat", tmp_path / "out", per_image=1).images == 2 and "identities" in caplog.text
    rows = table(tmp_path / "out/manifest.csv")
    assert len({row["path"] for row in rows}) == len({row["asked_pupil_ratio"] for row in rows}) == 2
    with pytest.raises(limbal.FileError, match="subject is empty"):
        read_dataset(tmp_path / "out")


def test_a_job_that_filled_the_disk_carries_on_to_the_same_bytes(sources, augmented, generated, tmp_path, monkeypatch):
    jobs = {
        augmented: lambda output: augment(sources, output, vary=GRID, masks=True),
        generated: lambda output: generate(output, **SMALL),
    }
    for whole, job in jobs.items():
        output = tmp_path / whole.name
        with monkeypatch.context() as patch, pytest.raises(limbal.FileError, match="no space"):
            fill_disk_after(9, patch)
            job(output)
        first = min(output.glob("images/**/*.png"))
        written = first.stat().st_ino
        (first.parent / ".limbal-00.part").write_text("as a kill leaves it")
        assert not (output / "manifest.csv").exists()
        job(output)
        assert contents(output) == contents(whole) and first.stat().st_ino == written


def test_two_workers_give_the_same_bytes(sources, augmented, generated, tmp_path):
    generate(tmp_path / "generated", **SMALL, runner=Runner(2))
    augment(sources, tmp_path / "augmented", vary=GRID, masks=True, runner=Runner(2))
    assert contents(tmp_path / "generated") == contents(generated)
    assert contents(tmp_path / "augmented") == contents(augmented)


def test_nothing_of_the_user_s_is_overwritten(sources, generated, tmp_path):
    output = shutil.copytree(generated, tmp_path / "set")
    with pytest.raises(limbal.FileError, match="samples 2, not 3"):
        generate(output, **SMALL | {"samples": 3})
    for data, place in ((sources, sources / "more"), (output / "manifest.csv", output), (output / "images", output)):
        with pytest.raises(limbal.FileError, match="among the sources"):
            augment(data, place, force=True)
    (tmp_path / "lists").mkdir()
    (tmp_path / "lists/failures.csv").write_text(f"path,subject,eye\n{sources}/007/L/é 1.png,7,L")
    with pytest.raises(limbal.FileError, match="one of the inputs"):
        augment(tmp_path / "lists/failures.csv", tmp_path / "lists", force=True)

    (output / "manifest.csv").write_text("with my notes")
    generate(output, **SMALL)
    (output / "manifest.csv").rename(tmp_path / "manifest.csv")
    generate(output, **SMALL)
    assert table(output / "manifest.csv") == table(generated / "manifest.csv")

    for _ in range(2):  # A refusal must not leave a job to carry on from.
        with pytest.raises(limbal.FileError, match="manifest.csv: already exists"):
            generate(tmp_path, **SMALL)
    assert (tmp_path / "manifest.csv").read_text() == "with my notes"


def test_only_what_is_missing_is_written_again(sources, augmented, generated, tmp_path):
    jobs = {
        augmented: lambda output: augment(sources, output, vary=GRID, masks=True),
        generated: lambda output: generate(output, **SMALL),
    }
    for whole, job in jobs.items():
        output = shutil.copytree(whole, tmp_path / whole.name)
        first, second, *_ = table(output / "manifest.csv")
        for name in (first["mask"], second["path"], "manifest.csv"):
            (output / name).write_text("corrected by hand")
        expected = contents(output)
        for name in (first["path"], second["mask"]):
            (output / name).unlink()
        job(output)
        assert contents(output) == expected


def test_a_picture_that_comes_out_otherwise_gets_its_new_row_unless_its_mask_would_not_fit(generated, tmp_path):
    output = shutil.copytree(generated, tmp_path / "set")
    journal, (row, *_) = output / ".limbal-job.jsonl", table(output / "manifest.csv")
    text, entry = journal.read_text(), '"pupil_x": {}'.format
    for name in (row["path"], "manifest.csv"):
        (output / name).unlink()
    journal.write_text(text.replace(entry(row["pupil_x"]), entry(float(row["pupil_x"]) + 5)))
    with pytest.raises(limbal.FileError, match="cannot be made as it was"):
        generate(output, **SMALL)
    journal.write_text(text.replace(entry(row["pupil_x"]), entry(float(row["pupil_x"]) + 0.5)))
    assert table(generate(output, **SMALL).manifest) == table(generated / "manifest.csv")


def test_what_was_corrected_outlasts_a_change_of_its_source(sources, augmented, tmp_path):
    data, output = shutil.copytree(sources, tmp_path / "data"), shutil.copytree(augmented, tmp_path / "out")
    shutil.copy(data / "=1+1/L/é 1.png", data / "007/L/é 1.png")
    for name in ("masks/007/L/é 1_0.png", "manifest.csv"):
        (output / name).write_text("corrected by hand")
        before = contents(output)
        with pytest.raises(limbal.FileError, match=f"{name}: it has been changed"):
            augment(data, output, vary=GRID, masks=True)
        assert contents(output) == before
        (output / name).unlink()


def test_a_set_made_from_pseudonyms_holds_no_real_name(sources, tmp_path):
    data = shutil.copytree(sources / "007", tmp_path / "Ann Smith")
    (data / "bad.png").write_text("not a picture")
    (tmp_path / "m.csv").write_text(f"path,subject,eye\nAnn Smith/bad.png,p1,R\n\n{data}/L/é 1.png,../aux,L\n")
    summary = augment(tmp_path / "m.csv", tmp_path / "out", vary={"pupil_ratio": "50,99"}, masks=True)
    assert summary.left_out[0].startswith("Ann Smith/bad.png: not an image")
    assert [row["source"] for row in table(tmp_path / "out/failures.csv")] == ["p1/R/row1", "___aux/L/row2"]
    (row,) = table(summary.manifest)
    assert (row["path"], row["subject"], row["source"]) == ("images/___aux/L/row2_0.png", "../aux", "___aux/L/row2")
    for name, content in contents(tmp_path / "out").items():
        assert b"Smith" not in bytes(name) + content and bytes(tmp_path) not in content


def test_a_job_carries_on_with_the_stages_and_names_of_release_0_1(tmp_path, monkeypatch):
    segmenter = limbal.Segmenter(shipped("segmenter-1"))
    output, options = tmp_path / "set", {"identities": 1, "samples": 1}
    generate(output, **options, recogniser=limbal.Recogniser(GaborMatcher(), segmenter, unwrapper_named("ray-traced")))
    with monkeypatch.context() as patch:
        patch.setattr(augmenting, "manifest_of", lambda data, pattern: None)
        augment(output, tmp_path / "more", per_image=1, segmenter=segmenter)
    journal = output / ".limbal-job.jsonl"
    journal.write_text(journal.read_text().replace(', "unwrapper": "ray-traced", "shuffled": false', ""))
    before = contents(tmp_path)
    for picture in tmp_path.rglob("*.png"):
        picture.unlink()
    generate(output, **options)
    augment(output, tmp_path / "more", per_image=1)
    assert contents(tmp_path) == before


def test_starting_again_with_another_seed_leaves_no_eye_of_the_first(generated, tmp_path, limbal_command):
    output = shutil.copytree(generated, tmp_path / "set")
    (output / "images/mine.txt").write_text("kept")
    run = limbal_command("generate", "-o", output, "--identities", 1, "--samples", 1, "--seed", 5, "--force")
    (image,) = output.glob("images/*/*")
    assert run.status == 0 and (output / "images/mine.txt").exists()
    assert not any(limbal.compare(*map(limbal.read_image, (image, e.path))).match for e in read_dataset(generated)[::2])


def test_generated_captures_pass_the_gate_and_match_only_their_mates(generated):
    entries = read_dataset(generated)
    images = [limbal.read_image(entry.path) for entry in entries]
    assert len(entries) == 6 and all("Synthetic" in read_first(entry.path).note for entry in entries)
    assert all(image.shape == (480, 640) and limbal.measure(image).quality.passed for image in images)
    for (a, one), (b, other) in combinations(zip(entries, map(limbal.template, images), strict=True), 2):
        result = limbal.compare(one, other)
        assert result.match == (a.identity == b.identity) and result.distance > 0.01


def test_a_grid_of_gazes_has_labels_that_agree_with_the_pictures(tmp_path, limbal_command):
    assert not limbal_command(
        "generate", "-o", tmp_path, "--identities", 1, "--samples", 1, "--gaze", "-50:50:50"
    ).status
    assert [entry.gaze for entry in read_dataset(tmp_path)] == [-50, 0, 50]
    for row in table(tmp_path / "manifest.csv"):
        measured, mask = (
            limbal.measure(limbal.read_image(tmp_path / row["path"])),
            limbal.read_image(tmp_path / row["mask"]),
        )
        for name, error in ("gaze", 8), ("pupil_x", 3), ("pupil_y", 3), ("pupil_ratio", 4):
            assert getattr(measured, name) == pytest.approx(float(row[name]), abs=error)
        assert np.ptp(np.nonzero(mask)[1]) == pytest.approx(2 * float(row["iris_minor"]), rel=0.08)


def test_exact_labels_are_the_scene_s_own():
    scene = sample(0, gaze=35, gaze_vertical=25)
    labels = Capture(None, scene).labels()
    x, y = outlines(scene)[1].numpy() - [[labels["iris_x"]], [labels["iris_y"]]]
    turned = (x - 1j * y) * np.exp(-1j * np.radians(labels["iris_angle"]))
    assert np.hypot(turned.real / labels["iris_major"], turned.imag / labels["iris_minor"]) == pytest.approx(
        1, abs=1e-3
    )


def test_a_job_paints_each_eye_once_and_can_lift_several(tmp_path, monkeypatch):
    painted, draw_person = [], sampling.draw_person
    monkeypatch.setattr(sampling, "draw_person", lambda *rngs: painted.append(1) or draw_person(*rngs))
    options = {"identities": 3, "samples": 2, "gate": False, "masks": False, "runner": Runner(1, batch=3)}
    assert generate(tmp_path / "drawn", seed=77, **options).images == 6 and len(painted) == 3
    assert generate(tmp_path / "lifted", decoder=seed_of, **options).images == 6


def test_twins_poor_seeds_and_eyes_to_avoid_give_way(eye, tmp_path):
    limbal.Gallery(tmp_path / "real.db", create=True).enroll(eye(1, 1), "Ada")
    seeds = generating.seeds_of(0, file_digest(tmp_path / "real.db"))[:9]
    eyes = dict(zip(seeds, [(0,), (0,), (2, 10.0), (1,), *zip(range(4, 9))], strict=True))
    summary = generate(
        tmp_path / "set",
        identities=2,
        samples=2,
        decoder=lambda seed: seed_of(*eyes.get(seed, (0,))),
        avoid=tmp_path / "real.db",
    )
    twin, poor, avoided = summary.left_out[:3]
    assert twin == f"{seeds[1]}: matches subject {seeds[0]}" and "iris_radius" in poor and "to avoid" in avoided
    assert table(tmp_path / "set/skipped.csv")[2] == {"seed": "", "error": "matches an eye in the gallery to avoid"}
    assert f'"seed": {seeds[3]},' not in (tmp_path / "set/.limbal-job.jsonl").read_text().partition("\n")[2]
    entries = read_dataset(tmp_path / "set")
    assert {path.name for path in (tmp_path / "set/images").iterdir()} == {entry.subject for entry in entries}
    first, second = (limbal.read_image(entry.path) for entry in entries[:2])
    assert limbal.compare(first, second).distance < 0.3 and cv2.absdiff(first, second).mean() > 2
    assert table(summary.manifest)[0]["labels"] == "estimated"
    with pytest.raises(limbal.FileError, match="decoder"):
        generate(tmp_path / "set", identities=2, samples=2, decoder=lambda _: seed_of(1), avoid=tmp_path / "real.db")


def test_a_gallery_to_avoid_shuffles_its_seed_s_own_eyes():
    one, other = (np.array(generating.seeds_of(3, secret)) for secret in ("a", "b"))
    assert np.array_equal(np.sort(one), np.arange(3_000_000, 4_000_000)) and (one == other).sum() < 10
    assert np.diff(np.sort(one[:20])).min() > 10


def test_a_generator_of_no_eyes_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(generating, "PATIENCE", 3)
    with pytest.raises(limbal.LimbalError, match="3 seeds in a row.*blank"):
        generate(tmp_path, decoder=lambda seed: limbal.Decoder(lambda z: torch.zeros(480, 640), torch.zeros(1)))


def test_the_register_finds_a_match_in_any_block_and_either_way_round():
    codes = np.random.default_rng(0).integers(2**64, size=(9003, 2, 256), dtype=np.uint64)
    codes[:, 1] = ~np.uint64(0)
    register = Register(GaborMatcher(), 100_000)
    for number, code in enumerate(codes[:9000]):
        register.add(str(number), code)
    register.add("unsure", codes[9000:9002])
    assert [register.match(codes[number]) for number in (5, 8999, 9001, 9002)] == ["5", "8999", "unsure", None]


@pytest.mark.parametrize(
    "arguments",
    [
        ("augment", "x", "--vary", "gaze"),
        ("augment", "x", "--vary", "gaze=1", "--vary", "gaze=2"),
        ("augment", "x", "--vary", "size=1:2"),
        ("generate", "--gaze", "80"),
        ("generate", "--weights", "x.pkl"),
    ],
)
def test_wrong_usage_writes_nothing(arguments, tmp_path, limbal_command):
    assert limbal_command(*arguments, "-o", tmp_path / "out").status == 2 and not (tmp_path / "out").exists()


def test_the_transform_returns_what_it_was_given(eye, caplog):
    image, transform = small(eye()), pickle.loads(pickle.dumps(RandomEdit({"pupil_ratio": 60})))
    edited = transform(image)
    assert limbal.measure(edited).pupil_ratio == pytest.approx(60, abs=1)
    assert (np.asarray(transform(Image.fromarray(image).convert("RGB"))) == edited[..., None]).all()
    with torch.inference_mode():
        assert torch.equal(transform(torch.from_numpy(image)[None] / 255), torch.from_numpy(edited)[None] / 255)
    assert RandomEdit(p=0)(image) is image and not transform(0 * image).any() and "blank" in caplog.text
    with pytest.raises(limbal.LimbalError, match="before normalising"):
        transform(torch.from_numpy(image) - 128.0)


def epochs(dataset, **options):
    loader, seen = DataLoader(dataset, batch_size=None, **options), []
    for epoch in range(2):
        dataset.set_epoch(epoch)
        seen += [(image.numpy().tobytes(), label) for image, label in loader]
    return seen


def test_workers_and_epochs_never_repeat_an_edit(sources, tmp_path):
    for name in ("a/L/1.png", "b/L/1.png"):
        (tmp_path / name).parent.mkdir(parents=True)
        shutil.copy(sources / "007/L/é 1.png", tmp_path / name)
    torch.manual_seed(0)
    images, labels = zip(*epochs(AugmentedDataset(tmp_path), num_workers=2), strict=True)
    assert len(set(images)) == 4 and labels == (0, 1, 0, 1)


def test_a_seeded_dataset_is_the_same_in_a_spawned_persistent_worker(sources):
    dataset, threads = AugmentedDataset(sources, seed=1), torch.get_num_threads()
    torch.set_num_threads(1)  # as in a worker
    try:
        alone = epochs(dataset)
    finally:
        torch.set_num_threads(threads)
    assert len(set(alone)) == 4
    assert epochs(dataset, num_workers=1, persistent_workers=True, multiprocessing_context="spawn") == alone

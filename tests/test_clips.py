"""Videos, pages and bursts: measuring each frame, and one template from the best."""

import csv
import os
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

import limbal
from limbal.analysis import tracking
from limbal.analysis.resampling import to_array
from limbal.analysis.segmenter import Segmenter
from limbal.eye import sampling
from limbal.eye.looks import LOOKS
from limbal.io.clips import Clip
from limbal.recognition import elastic
from limbal.recognition.bursts import voted
from limbal.recognition.gabor import packed

RATIOS = [30, 32, 34, 36, 38, 40, 42, 44, 46, 48]
SHUT = 5


def write_video(path, frames, codec="MJPG"):
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 20, frames[0].shape[::-1])
    for frame in frames:
        video.write(np.dstack([frame] * 3))
    video.release()
    return path


def write_pages(path, frames):
    first, *others = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=others)
    return path


@pytest.fixture(scope="module")
def frames():
    """An eye that dilates as it drifts right, and blinks once."""
    person, images = sampling.person_of(1), []
    lids = torch.lerp(person.anatomy.lids[1], person.anatomy.lids, 0.2)
    shut = sampling.paint_person(
        np.random.default_rng(0), replace(person.anatomy, lids=lids), person.greys, sampling.WHOLE_FACE, person.iris
    )
    scenes = [sampling.photograph(each, sampling.moment_of(1, 0), LOOKS["twin"]) for each in (person, shut)]
    for number, ratio in enumerate(RATIOS):
        state = replace((scene := scenes[number == SHUT]).state, pupil_ratio=ratio)
        camera = replace(
            scene.camera, x=140.0 + 3 * number, y=120.0, width=320, height=240, scale=11.0, noise_seed=number
        )
        images.append(to_array(limbal.render(replace(scene, state=state, camera=camera))))
    return images


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "MJPG"), ("a.mp4", "mp4v"), ("a.tif", None)])
def test_each_frame_has_its_time_its_pupil_and_any_blink(frames, tmp_path, name, codec):
    path = write_video(tmp_path / name, frames, codec) if codec else write_pages(tmp_path / name, frames)
    tracked = list(limbal.track(path.rename(tmp_path / os.fsdecode(b"http: \xe9 %d"))))
    assert [frame.time for frame in tracked] == [number / 20 if codec else None for number in range(10)]
    assert [frame.number for frame in tracked if frame.blink] == [SHUT]
    for frame in (frame for frame in tracked if not frame.blink):
        assert frame.eyes[0].figures["pupil_ratio"] == pytest.approx(RATIOS[frame.number], abs=2)
        assert frame.eyes[0].figures["iris_x"] == pytest.approx(140 + 3 * frame.number, abs=1.5)


def test_an_eye_is_searched_for_only_when_it_is_lost(frames, tmp_path, monkeypatch):
    searches, eyes = [], Segmenter.eyes
    monkeypatch.setattr(Segmenter, "eyes", lambda *arguments: searches.append(1) or eyes(*arguments))
    moved = [*frames[:4], np.zeros_like(frames[0]), np.roll(frames[0], 80, axis=1)]
    *_, dark, jumped = limbal.track(write_pages(tmp_path / "a.tif", moved))
    assert len(searches) <= 3 and (dark.blink, dark.eyes) == (False, ()) and "blank" in dark.error
    assert jumped.eyes[0].figures["iris_x"] == pytest.approx(220, abs=2)


def test_a_blink_at_the_start_of_a_run_is_marked(frames, tmp_path, monkeypatch):
    monkeypatch.setattr(tracking, "RUN", SHUT)
    assert [frame.number for frame in limbal.track(write_pages(tmp_path / "a.tif", frames)) if frame.blink] == [SHUT]


def test_the_command_writes_rows_a_video_masks_and_a_plot_no_more_readable_than_the_clip(
    frames, tmp_path, limbal_command
):
    (path := write_video(tmp_path / "a.avi", frames)).chmod(0o600)
    outputs = [
        text for name in ("csv", "overlays", "masks", "plots") for text in (f"--{name}", tmp_path / "out" / name)
    ]
    run = limbal_command("measure", path, *outputs, "--json")
    with (tmp_path / "out/csv").open() as lines:
        rows = list(csv.DictReader(lines))
    assert run.status == 0 and [record["frame"] for record in run.records] == list(range(10))
    assert [row["blink"] for row in rows] == list("0000010000") and float(rows[0]["confidence"]) > 0.9
    assert len(list(Clip.open(tmp_path / "out/overlays/a.avi").frames())) == 10
    files = [file for file in (tmp_path / "out").rglob("*") if file.is_file()]
    assert len(files) == 13 and {file.stat().st_mode & 0o777 for file in files} == {0o600}
    assert "overlay" in limbal_command("template", tmp_path / "out/overlays/a.avi", "-o", tmp_path / "t").err


def test_a_cut_video_gives_its_frames_and_one_line(frames, tmp_path, limbal_command):
    path = write_video(tmp_path / "a.avi", frames)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    run = limbal_command("measure", path, "--json")
    assert run.status == 1 and run.records[2]["frame"] == 2
    assert run.err.count("\n") == 1 and "a.avi: the video is damaged or cut off" in run.err


@pytest.mark.parametrize(
    "text", ["#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.avi\n", "ffconcat version 1.0\nfile a.avi\n"]
)
def test_a_playlist_is_never_followed(frames, tmp_path, text):
    write_video(tmp_path / "a.avi", frames[:1])
    (tmp_path / "list.mp4").write_text(text)
    for read in limbal.template, lambda path: list(limbal.track(path)):
        with pytest.raises(limbal.FileError, match="list.mp4: this is a playlist"):
            read(tmp_path / "list.mp4")


def test_a_clip_is_enrolled_and_identified_by_its_best_frames(frames, eye, tmp_path, limbal_command):
    blurred = [cv2.GaussianBlur(frame, (0, 0), 6) for frame in frames[:2]]
    clip, gallery = write_video(tmp_path / "a.avi", [frames[SHUT], *blurred, *frames[2:4]]), tmp_path / "gallery"
    assert limbal_command("enroll", gallery, clip, "--subject", "ann").status == 0
    assert limbal.Gallery(gallery).identify(eye(1, 1)).match and not limbal.compare(clip, eye(2)).match
    assert limbal_command("identify", gallery, write_pages(tmp_path / "b.tif", frames[7:]), "--json").records[0][
        "match"
    ]


def test_a_burst_of_two_eyes_or_of_none_is_refused(eye):
    with pytest.raises(limbal.LimbalError, match="more than one iris"):
        limbal.template([eye(1), eye(2)])
    with pytest.raises(limbal.NoIrisError, match="blank"):
        limbal.template([0 * eye(1)])


def test_a_vote_mends_bits_of_rolled_captures():
    rng = np.random.default_rng(0)
    truth, shown = rng.random((64, 256)) < 0.5, np.ones((64, 256), bool)
    first, *others = (
        packed(np.roll(truth ^ (rng.random(truth.shape) < 0.2), shift, 1), shown) for shift in (0, 9, -20)
    )
    rotations = [-elastic.search(first[None], other[None])[1][0] for other in others]
    code, mask = voted(first, list(zip(others, rotations, strict=True)))
    wrong = np.bitwise_count((code ^ packed(truth, shown)[0]) & mask).sum() / np.bitwise_count(mask).sum()
    assert wrong == pytest.approx(0.2 * 0.36 / 0.84, abs=0.01)  # the first is wrong, and not both others are right


def test_rolled_captures_are_combined_into_a_nearer_template(eye):
    rng, reference = np.random.default_rng(0), limbal.template(eye(1))
    rolled = [cv2.warpAffine(eye(1, 1), cv2.getRotationMatrix2D((320, 240), a, 1), (640, 480)) for a in (0, 12, -9)]
    noisy = [(image + rng.normal(0, 14, image.shape)).clip(0, 255).astype(np.uint8) for image in rolled]
    assert limbal.compare(noisy, reference).distance < min(limbal.compare(each, reference).distance for each in noisy)


def test_a_video_that_cannot_be_opened_prints_nothing_of_its_own(tmp_path, capfd):
    (tmp_path / "a.avi").write_bytes(b"RIFF1234AVI junk")
    with pytest.raises(limbal.FileError, match="a.avi: the video is damaged"):
        limbal.template(tmp_path / "a.avi")
    assert not capfd.readouterr().err

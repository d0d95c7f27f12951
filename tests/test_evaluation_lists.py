"""Score files, lists of pairs, and which images count as one photograph."""

import csv
import json
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyeer import cmc_stats

import limbal
from limbal import FileError, LimbalError
from limbal.evaluation import bootstrap, figures
from limbal.evaluation.data import PairList, listed, read_data
from limbal.evaluation.listings import PAIRS, SCORES, SCORES_OF_ONE_KIND, read_listing
from limbal.evaluation.metrics import Curve
from limbal.evaluation.score_files import ScoreFile, read_scores
from limbal.io.manifests import read_dataset, row_label

NAMES = [f"s{subject}_{capture}.png" for subject, capture in np.ndindex(6, 3)]
NOISE = iter(np.random.default_rng(0).normal(0, 0.05, 1000).round(4).tolist())
ROWS = [
    (a, b, int(a[:2] == b[:2]), round(0.5 - 0.1 * (a[:2] == b[:2]) + next(NOISE), 4)) for a, b in combinations(NAMES, 2)
]
TRUTH = Curve.of(*([row[3] for row in ROWS if row[2] == kind] for kind in (1, 0)))
HEADER = "probe,reference,mated,distance\n"


@pytest.fixture(autouse=True)
def quickly(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bootstrap, "RESAMPLES", 40)
    monkeypatch.setattr(figures, "vector", lambda *_: b"")


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())
    return Path(name)


def lines(form, rows=ROWS):
    words = {1: "Genuine", 0: "Impostor"}
    return "".join(
        form.format(a=a, b=b, m=m, d=d, s=-d, word=words[m], comma=str(d).replace(".", ",")) + "\n"
        for a, b, m, d in rows
    )


def pairs_in(pairing):
    pairs, left_out = pairing.pairs()
    keys = [sample.entry.key for sample in pairing.samples]
    return [(keys[probe], keys[reference], mated) for probe, reference, mated, _ in pairs.tolist()], left_out


@pytest.mark.parametrize(
    "text",
    [
        HEADER + lines("{a},{b},{m},{d}"),
        "\ufeffMy scores;;;\r\n;;;\r\nDistance;Label;Image 1;Image 2\r\n"
        + lines("{comma};{word};{a};{b}\r")
        + ";;;\r\n",
        ",Probe,Reference,Mated,Similarity,note\n" + lines('7,"{a}","{b}",{m},{s},'),
        lines("{a} {b}  {m} {d}"),
        "# left right score genuine\n" + lines("{a}\t{b}\t{d}\t{word}"),
    ],
    ids=["plain", "spreadsheet", "similarity", "no header", "other words"],
)
def test_a_table_gives_the_same_figures_however_it_was_saved(text):
    evaluation = limbal.evaluate(scores=[write("a.csv", text)])
    assert (evaluation.metrics.eer, evaluation.metrics.auc) == pytest.approx((TRUTH.eer, TRUTH.auc))
    assert abs(evaluation.metrics.eer_threshold) == pytest.approx(TRUTH.eer_threshold)
    assert (evaluation.metrics.eer_threshold < 0) == ("Similarity" in text)
    assert len(evaluation.by_subject) == 6 and evaluation.intervals["eer"] and evaluation.cmc is not None


@pytest.mark.parametrize("form", ["{d}", "{comma}", "{a},{b},{d}", "{a} {b} {comma}", "x y z {d}"])
def test_two_lists_give_the_same_figures(form):
    mated, others = (
        write(str(kind), "Scores\n" + lines(form, [row for row in ROWS if row[2] == kind])) for kind in (1, 0)
    )
    evaluation = limbal.evaluate(scores=[ScoreFile(mated=mated, non_mated=others)])
    assert (evaluation.metrics.eer, evaluation.metrics.d_prime) == pytest.approx((TRUTH.eer, TRUTH.d_prime))
    assert bool(evaluation.intervals["eer"]) == ("{a}" in form)  # Without names there are no subjects to resample.


def test_a_histogram_counts_each_whole_score():
    file = ScoreFile(mated=write("m", "3\n5\n"), non_mated=write("n", "2\n0\n1\n"), similarity=True, histogram=True)
    curve = read_scores(file, "").curve
    assert (-curve.distances).repeat(curve.non_mated).tolist() == [2, 0, 0]


def test_unlabelled_scores_take_their_mates_from_a_list_a_pattern_or_the_data_set():
    table, mates = write("a.txt", lines("{a} {b} {d}")), write("mates", lines("{b} {a}", [r for r in ROWS if r[2]]))
    for name in NAMES:
        write(f"eyes/{name}", name)
    for evaluation in (
        limbal.evaluate(scores=[ScoreFile(table, mates)]),
        limbal.evaluate(scores=[table], pattern="{subject}_*"),
        limbal.evaluate("eyes", scores=[table], pattern="{subject}_*"),
    ):
        assert evaluation.metrics.auc == pytest.approx(TRUTH.auc)
    with pytest.raises(FileError, match="a.txt: cannot tell which pairs are mated"):
        limbal.evaluate(scores=[table])


def test_the_cmc_agrees_with_pyeer():
    random = np.random.default_rng(0)
    rows = [(f"p{p}", f"r{r}", 0, random.normal(1.5 * (p == r))) for p, r in product(range(30), range(40))]
    table, mates = write("all", lines("{a} {b} {d}", rows)), write("mates", lines("{a} {b}", rows[::41]))
    expected = cmc_stats.get_cmc_curve(cmc_stats.load_scores_from_file(str(table), str(mates)), 20)
    assert limbal.evaluate(scores=[ScoreFile(table, mates, similarity=True)]).cmc == pytest.approx(expected[:20])


def test_a_whole_matrix_ranks_as_its_half_does_and_a_part_gives_no_ranks():
    matrix = ROWS + [(b, a, m, d) for a, b, m, d in ROWS] + [(name, name, 1, 0) for name in NAMES]
    half, whole, part = (
        read_scores(ScoreFile(write("a", lines("{a},{b},{m},{d}", rows))), "") for rows in (ROWS, matrix, ROWS[:-9])
    )
    assert whole.left_out == len(NAMES) and whole.curve.eer == half.curve.eer
    assert np.array_equal(whole.searches.cmc, half.searches.cmc) and part.searches is None


@pytest.mark.parametrize("failure", ["", "NaN", "inf", "-1", "#N/A"])
def test_a_failed_comparison_is_a_non_match_on_any_scale(failure):
    text = f"{HEADER}a,b,1,1\na,c,1,3\nb,c,1,{failure}\na,x,0,20\nb,x,0,40\nc,x,0,{failure}\n"
    curve = read_scores(ScoreFile(write("a.csv", text)), "").curve
    assert (curve.at(10).fnmr, curve.at(10).fmr, curve.mean_scores) == (1 / 3, 0, [2, 30])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "the file is empty"),
        ("words\nand more", "expected a table with the columns"),
        (HEADER, "no rows under the header"),
        (f"{HEADER}a,b,1,\na,c,0,\n", "no row has a score"),
        ("probe,reference,mated\na,b,1\na,c,0\n", "line 1: expected a column named distance"),
        (f"{HEADER}a,b,1,0.1\n\na,c,0,high\n", "line 4: expected a score, got 'high'"),
        (f"{HEADER}a,b,1,0.1\na,c,maybe,0.5\n", "line 3: expected mated as"),
        (f"{HEADER}a,b,1,0.1\na,c,0,0,5\n", "line 3: expected 4 cells, got 5"),
        (f"{HEADER}a,b,1,0.1\na,c", "line 3: expected 4 cells, got 2"),
        (f'{HEADER}a,b,1,12\na,c,0,"1,234"\n', "line 3: the comma in '1,234' may mark"),
        (HEADER + lines("{a},{b},{m},{s}"), "wrong direction, higher for mated pairs .*--similarity"),
        (f"{HEADER}a,b,1,0.9\na,c,0,0.1\n", "wrong direction"),
        ("mated,similarity\n" + lines("{m},{d}"), "wrong direction, lower for mated pairs"),
    ],
)
def test_a_bad_table_gives_one_line(text, cause):
    with pytest.raises(LimbalError, match=f"^a.csv: .*{cause}"):
        limbal.evaluate(scores=[write("a.csv", text)])


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(
        st.tuples(*[st.text('ab ,;"é7', max_size=5).map("x{}.png".format)] * 2, st.booleans(), st.floats(-1e9, 1e9)),
        min_size=1,
    ),
    delimiter=st.sampled_from(",;\t"),
    order=st.permutations(range(4)),
)
def test_whatever_a_csv_writer_wrote_is_read_back(tmp_path_factory, rows, delimiter, order):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(
            [row[i] for i in order] for row in [HEADER[:-1].split(","), *rows]
        )
    listing = read_listing(path, SCORES)
    probes, references = ([listing.names[i] for i in side] for side in (listing.probes, listing.references))
    assert list(zip(probes, references, listing.mated, listing.scores, strict=True)) == rows


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*'01,;\t "\n\r\0x-', "0.5", "nan", "probe,reference", "mated", "score", "\udcff"])))
def test_any_text_is_read_or_refused_in_one_line(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes("".join(pieces).encode(errors="surrogateescape"))
    for layouts in (SCORES, SCORES_OF_ONE_KIND, PAIRS):
        try:
            listing = read_listing(path, layouts)
        except FileError as error:
            assert str(error).startswith(f"{path}: ") and "\n" not in str(error)
        else:
            assert len({len(listing.probes), len(listing.mated), len(listing.scores)} - {0}) == 1


def test_several_files_make_one_report_and_none_is_overwritten(limbal_command):
    write("one/scores.csv", HEADER + lines("{a},{b},{m},{d}"))
    write("<b>/scores.csv", "probe,reference,mated,similarity\n" + lines("/home/{a},/home/{b},{m},{m}"))
    result = limbal_command("evaluate", "--scores", "one/scores.csv", "--scores", "<b>/scores.csv", "-o", "one")
    text = Path("one/metrics.json").read_text()
    (other,) = (record := json.loads(text))["others"]
    assert result.status == 0 and (record["matcher"], record["eer"]) == ("one/scores.csv", TRUTH.eer)
    assert (other["score"], other["eer"], other["differences"]["eer"]["value"]) == ("similarity", 0, -TRUTH.eer)
    assert "/home" not in text and "<b>/" not in Path("one/report.html").read_text("utf-8")
    assert Path("one/scores.csv").read_text() == HEADER + lines("{a},{b},{m},{d}")
    result = limbal_command("evaluate", "--scores", "one/metrics.json", "-o", "one", "--force")
    assert "it is one of the inputs" in result.err


@pytest.mark.parametrize(
    "line",
    [
        "",
        "--mated a",
        "--scores a --matcher gabor",
        "--scores a --histogram",
        "eyes --similarity",
        "eyes --matcher-command ls",
    ],
)
def test_options_that_do_not_go_together_are_wrong_usage(line, limbal_command):
    assert limbal_command("evaluate", *line.split(), "-o", "out").status == 2


@pytest.fixture
def eyes():
    for key in ("1/L/a.png", "1/L/b.png", "2/L/a.png", "2/L/c.png"):
        write(f"eyes/{key}", key)


@pytest.mark.parametrize("name", ["1/L/b.png", "b", "L\\b.png", "/mnt/old/1/L/b.png", "eyes/1/L/b"])
def test_a_list_names_an_image_by_any_end_of_its_path(eyes, name):
    pairs = write("pairs.csv", f"image1,image2\n{name},1/L/a\nc,{name}\n")
    expected = [("1/L/b.png", "1/L/a.png", True), ("2/L/c.png", "1/L/b.png", False)]
    assert pairs_in(listed(read_data("eyes"), [pairs])) == (expected, 0)


@pytest.mark.parametrize(
    ("row", "cause"),
    [("a,b,1", "a may be any of 2 images"), ("3/L/b.png,c,0", "is not in the data set"), ("b,c,1", "listed as mated")],
)
def test_a_list_that_does_not_fit_the_images_is_refused(eyes, row, cause):
    with pytest.raises(FileError, match=f"^pairs.csv: .*{cause}"):
        listed(read_data("eyes"), [write("pairs.csv", row)])


def test_two_lists_label_images_that_have_no_identities():
    for name in "abc":
        write(f"flat/{name}.png", name)
    data = read_data("flat", needs_identities=False)
    pairing = listed(data, [PairList(write("m", "b,a"), True), PairList(write("n", "a,c"), False)])
    assert [sample.entry.subject for sample in pairing.samples] == ["a.png", "a.png", "c.png"]
    with pytest.raises(FileError, match="cannot tell which pairs are mated"):
        listed(data, ["m"])


def test_copies_and_variants_of_one_photograph_are_not_mates(eyes):
    write("eyes/1/L/copy.png", "1/L/a.png")
    pairs, left_out = pairs_in(read_data("eyes"))
    assert left_out == 1 and ("1/L/a.png", "1/L/copy.png", True) not in pairs and len(pairs) == 9

    write(
        "all.csv", "path,subject,eye\neyes/1/L/b.png,1,L\neyes/1/L/a.png,1,L\neyes/1/L/copy.png,1,L\neyes/2/L/c.png,2,L"
    )
    by_row = row_label(read_dataset(Path("all.csv"))[1], 2)
    for source in ("1/L/a.png", by_row):
        rows = [(0, source), (1, source), (2, "other.png")]
        for number, _ in rows:
            write(f"more/{number}.png", f"variant {number}")
        write("more/manifest.csv", "path,subject,eye,source\n" + "".join(f"{n}.png,1,L,{s}\n" for n, s in rows))
        assert pairs_in(read_data("more")) == ([("0.png", "2.png", True), ("1.png", "2.png", True)], 1)
        pairs, left_out = pairs_in(read_data("all.csv", "more"))
        assert left_out == 4 and {reference for probe, reference, mated in pairs if mated and probe != "2.png"} == {
            "eyes/1/L/b.png"
        }


def test_a_source_that_names_a_database_leaves_nothing_out(eyes):
    rows = "".join(f"{path},{path.parts[1]},L,CASIA\n" for path in Path("eyes").rglob("*.png"))
    assert read_data(write("all.csv", f"path,subject,eye,source\n{rows}")).pairs()[1] == 0


@pytest.mark.parametrize(
    ("paths", "kept"),
    [
        (["Ann Smith/L/0.png", "Ann Smith/L/1.png", "Bob Smith/0.png"], False),
        (["eyes/smith_0.png", "eyes/smith_1.png", "eyes/李明.png"], False),
        (["4711001/0.png", "4711001/1.png", "4711002/0.png"], False),
        (["{root}/x/0.png", "{root}/x/1.png", "{root}/y/0.png"], False),
        (["eyes/P1/left/0.png", "eyes/P1/left/blink.png", "eyes/P2/right/0.png"], True),
        (["img_0001.png", "img_0002.png", "img_0003.png"], True),
    ],
)
def test_a_path_is_kept_unless_it_is_absolute_or_may_hold_a_name(paths, kept, tmp_path):
    paths = [path.format(root=tmp_path) for path in paths]
    for path in paths:
        write(Path("set", path), path)
    rows = "".join(f"{path},{subject},L\n" for path, subject in zip(paths, ("P1", "P1", "P2"), strict=True))
    keys = [sample.entry.key for sample in read_data(write("set/m.csv", f"path,subject,eye\n{rows}")).samples]
    assert keys == (paths if kept else ["P1/L/row1", "P1/L/row2", "P2/L/row3"])

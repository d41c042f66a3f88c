"""From a table to a saved head, and from that to predictions."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path
from xml.dom import minidom

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rmtfast
from rmtfast._cli import apply, main

pandas = pytest.importorskip("pandas")


@pytest.fixture
def table(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    size, colour = rng.standard_normal(120).round(6), rng.choice(["red", "green", "blue"], 120)
    price = (size + (colour == "red") + rng.standard_normal(120) / 3).round(6)
    frame = pandas.DataFrame(
        {
            "shop": np.char.add("s", (np.arange(120) % 24).astype(str)),
            "share": rng.integers(1, 4, 120),
            "size": size,
            "colour": colour,
            "price": price,
            "kind": np.where(price > 0.3, "=1+1", "cheap, very"),
        }
    )
    frame[:90].to_csv("train.csv", index=False)
    frame[90:].iloc[:, ::-1].to_csv("new.csv", index=False)
    return frame


def printed(capsys, line):
    assert main(line.split()) == 0
    return capsys.readouterr().out


CLASSIFY = "analyze train.csv --target kind --drop shop,share --drop price --save head.npz"


def test_every_format_holds_what_the_head_predicts(capsys, table):
    found = json.loads(printed(capsys, f"{CLASSIFY} --test new.csv --json"))
    head = rmtfast.analyze(table[["size", "colour"]][:90], table["kind"][:90]).head
    labels, P = head.predict(table[90:]), head.predict_proba(table[90:])
    assert found["test"]["error"] == np.mean(labels != table["kind"][90:])

    header, *rows = csv.reader(io.StringIO(printed(capsys, "apply head.npz new.csv")))
    assert header == ["prediction", "p(=1+1)", "p(cheap, very)"]
    assert [row[0] for row in rows] == [label.replace("=", "'=") for label in labels]
    assert_allclose(np.array([row[1:] for row in rows], float), P, rtol=1e-6)
    document = json.loads(printed(capsys, "apply head.npz new.csv --format json"))
    assert [row["prediction"] for row in document["rows"]] == labels.tolist()
    assert_allclose([row["probabilities"] for row in document["rows"]], P, rtol=1e-6)
    printed(capsys, "apply head.npz new.csv --output labels.npy")
    printed(capsys, "apply head.npz new.csv --output P.npy --only probabilities")
    assert np.load("labels.npy").tolist() == labels.tolist()
    assert_allclose(np.load("P.npy"), P, rtol=1e-6)


def test_batches_join_up(capsys, table, rng, monkeypatch):
    X, Y = rng.standard_normal((1200, 3)), rng.standard_normal((1200, 2))
    np.savez("data.npz", X=X, y=Y + X[:, :2])
    printed(capsys, "analyze data.npz --save head.npz")
    monkeypatch.setattr(apply, "iter_inputs", lambda *_, **__: [(X[:7], ()), (X[7:], ())])
    for suffix in ("npy", "csv", "json"):
        printed(capsys, f"apply head.npz data.npz --output out.{suffix}")
    expected = rmtfast.Head.load("head.npz").predict(X)
    assert_allclose(np.load("out.npy"), expected, atol=1e-14)
    assert_array_equal(np.loadtxt("out.csv", delimiter=",", skiprows=1), np.load("out.npy"))
    rows = json.loads(Path("out.json").read_text())["rows"]
    assert_array_equal([row["prediction"] for row in rows], np.load("out.npy"))


def test_new_files_that_differ(capsys, table):
    printed(capsys, CLASSIFY)
    table.assign(colour="pink").to_csv("pink.csv", index=False)
    assert main(["apply", "head.npz", "pink.csv"]) == 0
    out, err = capsys.readouterr()
    assert out.count("\n") == 121 and "pink" in err
    table.drop(columns="size").to_csv("short.csv", index=False)
    Path("old.csv").write_text("kept")
    for line, message in {
        "apply head.npz short.csv": "size",
        "apply head.npz short.csv --output old.csv": "size",
        "apply head.npz new.csv --output new.csv": "must not replace",
        "apply head.npz new.csv --format npy": "--output",
        "apply new.csv head.npz": "not a saved Head",
        f"{CLASSIFY} --test head.npz": "must not replace",
    }.items():
        assert main(line.split()) == 1
        out, err = capsys.readouterr()
        assert out == "" and message in err
    assert Path("old.csv").read_text() == "kept"


def test_groups_and_weights_come_from_columns_or_files(capsys, table):
    train = table[:90]
    expected = rmtfast.analyze(
        train[["size", "colour"]],
        train["price"],
        groups=train["shop"],
        sample_weight=train["share"],
    )
    Path("shops.txt").write_text("\n".join(train["shop"]))
    for options in ("--drop kind --groups shop", "--drop kind,shop --groups shops.txt"):
        line = f"analyze train.csv --target price --weights share --json {options}"
        found = json.loads(printed(capsys, line))
        assert (found["n_groups"], found["n_inputs"]) == (24, expected.n_inputs)
        assert_allclose(
            [found["loo_mse"], found["loo_mse_se"]], [expected.error, expected.error_se]
        )


def test_a_suspect_has_its_row_in_the_file(capsys, table):
    table.loc[50, "price"], table.loc[[3, 4], "price"] = 99, np.nan
    table[["size", "colour", "price"]].to_csv("typo.csv", index=False)
    first = json.loads(printed(capsys, "analyze typo.csv --target price --json"))["suspects"][0]
    assert (first["row"], first["file_row"], first["label"]) == (48, 52, 99)


def test_compare_ranks_files(capsys, table, rng):
    y = np.arange(90) % 2
    for name, shift in {"weak": 0.3, "strong": 2}.items():
        np.savez(f"{name}.npz", X=rng.standard_normal((90, 3)) + shift * y[:, None], y=y)
    assert "strong is clearly the best" in printed(capsys, "compare weak.npz strong.npz")
    np.savez("other.npz", X=np.eye(90, 3), y=1 - y)
    assert main(["compare", "weak.npz", "other.npz"]) == 1
    assert "other.npz: its targets differ" in capsys.readouterr().err


def test_labels_stay_text_in_a_picture(capsys, table, rng):
    pytest.importorskip("matplotlib")
    y = np.array(["\x1b[31mred", r"$\undefined$", "a\nb"])[np.arange(60) % 3]
    X = rng.standard_normal((60, 3)) + (np.arange(60) % 3)[:, None]
    np.savez("data.npz", X=X, y=y, X_test=X, y_test=y)
    text = printed(capsys, "analyze data.npz --theory --plot picture.svg")
    assert "\x1b" not in text and "on 60 new rows" in text
    assert r"\x1b[31mred" in minidom.parse("picture.svg").toxml()


def test_a_comma_may_be_part_of_a_name_to_drop(capsys, table):
    table[["size", "share", "price"]].rename(columns={"share": "a,b"}).to_csv("t.csv", index=False)
    assert ", 1 inputs" in printed(capsys, "analyze t.csv --target price --drop a,b")


def test_no_output_replaces_a_part_of_the_folder_that_is_read(capsys, table):
    pytest.importorskip("pyarrow")
    Path("parts").mkdir()
    table[["size", "price"]].to_parquet("parts/a.parquet")
    before = Path("parts/a.parquet").read_bytes()
    assert main(["analyze", "parts", "--target", "price", "--save", "parts/a.parquet"]) == 1
    assert "must not replace" in capsys.readouterr().err
    assert Path("parts/a.parquet").read_bytes() == before


def test_unbuffered_output_that_is_cut_short_is_an_error(capsys, table):
    resource = pytest.importorskip("resource")
    printed(capsys, "analyze train.csv --target price --save head.npz --no-forecast")
    with open("out.csv", "wb") as output:
        done = subprocess.run(
            [sys.executable, "-u", "-m", "rmtfast", "apply", "head.npz", "train.csv"],
            stdout=output,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
        )
    assert done.returncode == 1 and b"error:" in done.stderr


def test_coverage_adds_sets_or_intervals(capsys, table):
    printed(capsys, f"{CLASSIFY} --no-forecast")
    head, line = rmtfast.Head.load("head.npz"), "apply head.npz new.csv --coverage 0.95"
    sets = [head.classes[row].tolist() for row in head.predict_set(table[90:], 0.95)]
    assert {1, 2} <= set(map(len, sets))
    assert [
        row["set"] for row in json.loads(printed(capsys, f"{line} --format json"))["rows"]
    ] == sets
    found = pandas.read_csv(io.StringIO(printed(capsys, line)), keep_default_na=False)
    assert found["set"].tolist() == ["|".join(labels).replace("=", "'=") for labels in sets]

    printed(capsys, "analyze train.csv --target price --drop kind --save head.npz --no-forecast")
    found = pandas.read_csv(io.StringIO(printed(capsys, line)))
    assert found.columns.tolist() == ["prediction", "lower", "upper"]
    expected = rmtfast.Head.load("head.npz").predict_interval(table[90:], 0.95)
    assert_allclose([found["lower"], found["upper"]], expected, atol=1e-9)
    for options in ("--coverage 95", "--output out.npy"):
        assert main(f"{line} {options}".split()) == 1
        assert "coverage" in capsys.readouterr().err


def test_empty_sets_are_counted_in_a_note(capsys, table):
    printed(capsys, f"{CLASSIFY} --no-forecast --features 0")
    empty = (~rmtfast.Head.load("head.npz").predict_set(table[90:], 0.5).any(axis=1)).sum()
    assert main(["apply", "head.npz", "new.csv", "--coverage", "0.5"]) == 0
    assert f"the set is empty in {empty} of the rows" in capsys.readouterr().err


def test_each_long_step_has_a_bar_on_a_terminal(capsys, table, monkeypatch):
    stages = []
    monkeypatch.setattr(
        "rmtfast._runtime._Bar.__call__", lambda _, stage, *__: stages.append(stage)
    )
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    printed(capsys, f"{CLASSIFY} --no-forecast --features 0 --test new.csv")
    printed(capsys, "apply head.npz new.csv")
    views = {"all": table[["size", "colour"]], "size": table[["size"]]}
    rmtfast.compare(views, table["kind"], features=0, progress=True)
    expected = ["Reading the file", "Reading the test file", "Fitting ridge", "Predicting"]
    assert {*expected, "all: Reading the columns", "size: Fitting ridge"} <= set(stages)

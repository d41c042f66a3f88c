import gzip
import json
import os
import struct
import subprocess
import sys

import numpy as np
import pytest

import rmtfast
from rmtfast._cli import main


@pytest.fixture
def files(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    y = np.arange(60, dtype=np.uint8) % 3
    X = (rng.integers(100, size=(60, 16)) + 30 * y[:, None]).astype(np.uint8)
    np.save("X.npy", X)
    np.save("y.npy", y)
    np.savez("both.npz", X=X, y=y)
    (tmp_path / "X.gz").write_bytes(
        gzip.compress(struct.pack(">4I", 0x803, 60, 4, 4) + X.tobytes())
    )
    (tmp_path / "y.idx").write_bytes(struct.pack(">2I", 0x801, 60) + y.tobytes())
    return X, y


def run_json(capsys, *arguments):
    assert main([*arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def command(*arguments, **options):
    line = [sys.executable, "-m", "rmtfast", *arguments]
    return subprocess.run(line, capture_output=True, text=True, **options)


def test_the_default_job(capsys):
    found = run_json(capsys, "analyze", "--loss", "squared")
    assert (found["format_version"], found["n_samples"], found["n_features"]) == (2, 1797, 1024)
    assert 0.003 < found["loo_error_rate"] < 0.02
    assert found["alpha"] == pytest.approx(1797 * found["best_z"])
    assert found["forecast"]["mse"][0] < found["loo_mse"]


@pytest.mark.parametrize(
    "arguments", [["X.npy", "--labels", "y.npy"], ["both.npz"], ["X.gz", "--labels", "y.idx"]]
)
def test_every_format_gives_what_python_gives(capsys, files, arguments):
    found = run_json(capsys, "analyze", *arguments, "--features", "20", "--activation", "erf")
    expected = rmtfast.analyze(*files, features=20, activation="erf").to_dict()
    for name in ("best_z", "loo_mse", "loo_error_rate"):
        assert found[name] == pytest.approx(expected[name], rel=1e-6)


def test_a_table_is_standardised_and_says_so(capsys, files, tmp_path):
    pytest.importorskip("pandas")
    X, y = files
    rows = [
        f"r{i};{a * 1000};{b},5;{'abc'[c]}"
        for i, (a, b, c) in enumerate(np.c_[X[:, :2], y].tolist())
    ]
    (tmp_path / "t.csv").write_text("\r\n".join(["id;Big;small;Kind", *rows]), "utf-16")
    arguments = ["analyze", "t.csv", "--target", "kind", "--drop", "id", "--charset", "utf-16"]
    expected = rmtfast.analyze(X[:, :2], y, standardize=True)
    assert run_json(capsys, *arguments)["loo_mse"] == pytest.approx(expected.loo_mse)
    assert main(arguments) == 0 and "standardised" in capsys.readouterr().out


@pytest.mark.parametrize("option", ["--weights", "--exposure"])
def test_the_test_file_has_its_own_weights(capsys, rng, tmp_path, monkeypatch, option):
    monkeypatch.chdir(tmp_path)
    x, w = rng.standard_normal(400).round(3), rng.choice([0.25, 2], 400)
    y = rng.poisson(w * np.exp(x / 2))
    for name, part in ("a.csv", slice(200)), ("b.csv", slice(200, None)):
        np.savetxt(name, np.c_[x, w, y][part], "%g", ",", header="x,w,y", comments="")
    arguments = ["--target", "y", "--task", "regression", "--features", "0", option, "w"]
    found = run_json(capsys, "analyze", "a.csv", "--test", "b.csv", *arguments)
    name = "sample_weight" if option == "--weights" else "exposure"
    test = x[200:, None], y[200:], {name: w[200:]}
    options = {"task": "regression", "features": 0, "standardize": True, name: w[:200]}
    expected = rmtfast.analyze(x[:200, None], y[:200], test=test, **options)
    assert found["test"]["weighted"] and found["test"]["error"] == pytest.approx(
        expected.test.error
    )


def test_compare_scores_a_test_file_for_each(capsys, files):
    X, y = files
    np.savez("part.npz", X=X[:, :2], y=y)
    names = ["both.npz", "part.npz"]
    found = run_json(capsys, "compare", *names, "--loss", "squared", "--test", *names)
    head = rmtfast.analyze(X[:, :2], y, loss="squared").head
    assert found["ranking"][1]["analysis"]["test"]["error"] == np.mean(head.predict(X[:, :2]) != y)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.filterwarnings("default::rmtfast.AccuracyWarning")
def test_output_files(capsys, files, tmp_path, loss):
    pytest.importorskip("matplotlib")
    options = ["--theory", "--output", "out", "--plot", "p.png"]
    assert main(["analyze", "both.npz", "--loss", loss, *options]) == 0
    assert capsys.readouterr().out == ""
    assert "Gaussian error" in (tmp_path / "out").read_text("utf-8")
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["analyze", "absent.npy"], "absent.npy: No such file"),
        (["analyze", "X.npy"], "--labels"),
        (["analyze", "cut.npy", "--labels", "y.npy"], "cut.npy"),
        (["analyze", "nan.npy", "--labels", "y.npy"], "X[5, 2] is NaN"),
        (["analyze", "nan.npy", "--labels", "y.npy", "--features", "8"], "X[5, 2] is NaN"),
        (["analyze", "--labels", "y.npy"], "--labels needs DATA"),
        (["analyze", "both.npz", "--activation", "erf", "--features", "0"], "--features"),
        (["analyze", "both.npz", "--features", "-1"], "--features"),
        (["analyze", "both.npz", "--features", str(10**13)], "memory"),
        (["analyze", "both.npz", "--output", "both.npz"], "must not replace"),
        (["analyze", "both.npz", "--output", "no/report"], "folder that exists"),
        (["analyze", "both.npz", "--plot", "p.txt"], ".png"),
        (["predict", "both.npz"], "is not a saved Mixture"),
    ],
)
def test_a_refusal_is_one_line(capsys, files, tmp_path, arguments, message):
    (tmp_path / "cut.npy").write_bytes((tmp_path / "X.npy").read_bytes()[:300])
    np.save("nan.npy", np.where(np.arange(960).reshape(60, 16) == 82, np.nan, files[0]))
    assert main(arguments) == 1
    out, err = capsys.readouterr()
    assert out == "" and err.count("\n") == 1 and message in err


def test_a_terminal_without_unicode(files):
    done = command("analyze", "both.npz", env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0 and "Best z" in done.stdout


def test_import_leaves_the_heavy_packages_alone():
    heavy = "{'sklearn', 'pandas', 'matplotlib', 'dask'}"
    code = f"import sys, rmtfast; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_mnist(mnist):
    analysis = rmtfast.analyze(mnist[0][:3000], mnist[1][:3000], features=512, loss="squared")
    assert 0.07 < analysis.loo_error_rate < 0.14 and analysis.diagnosis.passed

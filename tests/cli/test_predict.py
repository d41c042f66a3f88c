"""The predict command."""

import argparse
import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oracles.mixtures import random_mixture
from rmtfast import Mixture, losses, ridge_theory, robust_theory, simulate
from rmtfast._cli import predict

FIXTURE = Path(__file__).parents[1] / "fixtures" / "predict_v1.json"
BASE = random_mixture("diagonal", 8, (14, 9, 7))
THREE = Mixture(BASE.means, BASE.covariances, BASE.counts, classes=["cat", "dog", "eel"])
TWO = Mixture([[-1.0, 0.0], [1.0, 0.5]], [1.0, 2.0], [10, 6])


@pytest.fixture
def command(tmp_path, capsys):
    def run(mixture, line=""):
        parser = argparse.ArgumentParser()
        predict.add_arguments(parser)
        files = []
        if mixture is not None:
            mixture.save(tmp_path / "mixture.npz")
            files = [str(tmp_path / "mixture.npz")]
        predict.run(parser.parse_args([*files, *line.replace("FOLDER", str(tmp_path)).split()]))
        text = capsys.readouterr().out
        return json.loads(text, parse_constant=pytest.fail) if "--json" in line else text

    return run


def test_the_default_mixture_is_that_of_figure_2(command):
    theory = command(None, "--z 1e-4 1 --json")["heads"][0]["theory"]
    assert_allclose(
        theory["delta"], [[0.04474725, 0.08949451], [0.01431621, 0.02863243]], atol=1e-7
    )
    assert_allclose(theory["score_mean"][0][0], [0.33987345, 0.46091244], atol=1e-7)


def test_the_table_has_a_row_for_each_decade_beside_the_simulation(command):
    lines = command(TWO, "--simulate 3 --seed 2").split("\n\n")[1].splitlines()
    assert lines[0].split()[:4] == ["z", "train", "MSE", "simulated"]
    rows = np.array([line.replace("±", "").split() for line in lines[1:-1]], dtype=float)
    z = rows[:, 0]
    assert_allclose(z[1:] / z[:-1], 10)
    assert_allclose(rows[:, 4], ridge_theory(TWO, z, fixed_counts=True).test_mse, rtol=1e-3)
    assert_allclose(rows[:, 8], simulate(TWO, z, trials=3, seed=2).error_rate, rtol=1e-3)
    assert lines[-1] == f"Least test MSE at z = {ridge_theory(TWO, fixed_counts=True).best_z:.3g}"


def test_two_classes_also_get_their_mean_scores(command):
    cells = command(TWO, "--loss logistic --z 0.5").splitlines()[-1].split()
    assert_allclose(np.array(cells[1:], dtype=float), robust_theory(TWO, 0.5).score_mean, 1e-3)


def test_more_than_two_classes_go_one_against_the_rest(command):
    options = "--loss huber --threshold 0.5 --intercept --z 0.1 1"
    heads = command(THREE, f"{options} --json")["heads"]
    assert [head["positive_class"] for head in heads] == ["cat", "dog", "eel"]
    expected = robust_theory(
        THREE, [0.1, 1], loss=losses.Huber(0.5), targets=(-1, 1, -1), fit_intercept=True
    )
    assert_allclose(heads[1]["theory"]["error_rate"], expected.error_rate)
    assert heads[1]["simulation"] is None
    assert "Class dog against the rest" in command(THREE, options)


def test_json_has_null_for_what_a_class_with_no_samples_lacks(command):
    head = command(THREE.with_counts([14, 9, 0]), "--z 1 --simulate 2 --json")["heads"][0]
    assert head["simulation"]["delta"][0][2] is None


def test_json_keeps_all_that_version_1_had(command):
    def assert_holds(new, old):
        if isinstance(old, dict):
            for key in old:
                assert_holds(new[key], old[key])
        elif isinstance(old, list):
            for pair in zip(new, old, strict=True):
                assert_holds(*pair)
        else:
            assert new == (pytest.approx(old, rel=1e-5) if isinstance(old, float) else old)

    document = command(TWO, "--loss logistic --z 0.5 --simulate 2 --json")
    assert_holds(document, json.loads(FIXTURE.read_text()))


def test_moments_from_too_few_samples_are_refused(command):
    with pytest.raises(ValueError, match="estimated from 16 samples"):
        command(Mixture.from_samples(*TWO.sample()), "--loss hinge --json")


@pytest.mark.parametrize(("mixture", "loss"), [(TWO, "squared"), (THREE, "logistic")])
def test_plot(command, tmp_path, mixture, loss):
    pytest.importorskip("matplotlib")
    command(mixture, f"--loss {loss} --z 0.1 1 --simulate 2 --plot FOLDER/picture.svg")
    assert "theory" in (tmp_path / "picture.svg").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--loss probit", "loss must be one of"),
        ("--loss hinge --simulate 5", "simulate squared_hinge"),
        ("--threshold 2", "--threshold needs --loss huber"),
        ("--simulate 1", "--simulate must be an integer of at least 2"),
        ("--z 0", "z must"),
        ("--plot FOLDER/mixture.npz", "name must end in"),
    ],
)
def test_bad_options_are_refused_before_anything_is_printed(command, capsys, line, message):
    with pytest.raises(ValueError, match=message):
        command(TWO, line)
    assert capsys.readouterr().out == ""

import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import rmtfast
from rmtfast import plot
from rmtfast.concentration import gaussian
from rmtfast.plot._file import check_figure_path, saved_figure

Figure = pytest.importorskip("matplotlib.figure").Figure

Z = np.array([1.0, 0.01, 10.0, 0.1])
ORDER = np.argsort(Z)


@pytest.fixture
def ax():
    """Axes that, once drawn on, must render and be labelled."""
    axes = Figure(figsize=(3, 2), dpi=30).add_subplot()
    yield axes
    if axes.has_data():
        axes.figure.draw_without_rendering()
        assert axes.get_xlabel() and axes.get_ylabel()


@pytest.fixture
def mixture():
    return rmtfast.Mixture(np.outer([-1, 1], np.eye(20)[0]), [1.0, 2.0], [40, 40])


def curve(ax, label):
    (found,) = [line for line in ax.lines if line.get_label() == label]
    return found.get_xydata().T


def area(patch):
    heights, edges, _ = patch.get_data()
    return heights @ np.diff(edges)


def test_ridge_path_is_drawn_in_order_of_z(ax, mixture):
    result = rmtfast.ridge_path(*mixture.sample(), Z)
    assert plot.path(result, ax=ax) is ax
    np.testing.assert_array_equal(curve(ax, "held out"), [Z[ORDER], result.loo_mse[ORDER]])
    assert ax.lines[-1].get_xdata()[0] == result.best_z


@pytest.mark.parametrize(
    ("metric", "field"), [(None, "loo_loss"), ("error_rate", "loo_error_rate")]
)
def test_robust_path(ax, mixture, metric, field):
    result = rmtfast.robust_path(*mixture.sample(), Z)
    plot.path(result, metric=metric, ax=ax)
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), getattr(result, field)[ORDER])


def test_ridge_scores_are_those_of_the_chosen_class(ax, mixture):
    theory = rmtfast.ridge_theory(mixture, Z)
    plot.scores(theory, rmtfast.simulate(mixture, 0.1, trials=3), true_class=1, ax=ax)
    mean, std = theory.score_mean[:, 1, 0], np.sqrt(theory.score_cov[:, 1, 0, 0])
    np.testing.assert_array_equal(curve(ax, "output 0")[1], mean[ORDER])
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(max(mean + std))


def test_robust_scores_have_a_curve_for_each_class(ax, mixture):
    theory = rmtfast.robust_theory(mixture, Z)
    plot.scores(theory, rmtfast.simulate(mixture, Z, trials=3, loss="logistic"), ax=ax)
    np.testing.assert_array_equal(curve(ax, "class 1")[1], theory.score_mean[ORDER, 1])


@pytest.mark.parametrize("z", [Z, 0.5])
@pytest.mark.parametrize(
    ("loss", "metric", "field"),
    [
        ("squared", None, "error_rate"),
        ("squared", "loss", "test_mse"),
        ("logistic", "loss", "test_loss"),
    ],
)
def test_errors_show_theory_over_simulation(ax, mixture, z, loss, metric, field):
    theory = (rmtfast.ridge_theory if loss == "squared" else rmtfast.robust_theory)(mixture, z)
    simulation = rmtfast.simulate(mixture, z, trials=3, loss=loss)
    plot.errors(theory, simulation, metric=metric, ax=ax)
    assert set(curve(ax, "test, theory")[1]) == set(np.ravel(getattr(theory, field)))
    assert set(ax.containers[0][0].get_ydata()) == set(np.ravel(getattr(simulation, field)))


@pytest.mark.parametrize("continuous", [False, True])
def test_learning_curve_lies_in_its_interval(ax, mixture, continuous):
    X, y = mixture.with_counts([100, 100]).sample()
    forecast = rmtfast.forecast(X, y + X[:, 1] if continuous else y, [800, 200, np.inf, 400])
    plot.learning_curve(forecast, ax=ax)
    values = forecast.mse if continuous else forecast.error_rate
    interval = forecast.mse_interval if continuous else forecast.error_interval
    np.testing.assert_array_equal(curve(ax, "forecast"), [[200, 400, 800], values[[1, 3, 0]]])
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == set(interval[[0, 1, 3]].ravel())


def test_learning_curve_is_of_the_forecasts_own_metric(ax, mixture):
    forecast = rmtfast.forecast(*mixture.with_counts([100, 100]).sample(), [200, 400], metric="auc")
    plot.learning_curve(forecast, ax=ax)
    np.testing.assert_array_equal(curve(ax, "forecast")[1], forecast.value)
    assert "AUC" in ax.get_ylabel()


def test_a_ridge_path_shows_its_training_and_gcv_curves(ax, rng):
    X = rng.standard_normal((60, 5))
    plot.path(rmtfast.ridge_path(X, X[:, 0] + rng.standard_normal(60)), ax=ax)
    assert {"training", "GCV"} <= set(ax.get_legend_handles_labels()[1])


def test_histograms_are_densities_under_the_given_laws(ax, rng):
    labels = np.repeat(["$5_", "b"], 200)
    plot.histogram(rng.standard_normal((400, 2)), labels, mean=[0, 1], std=[1, 2], ax=ax)
    x, density = curve(ax, "class b")
    np.testing.assert_allclose(density, stats.norm(1, 2).pdf(x))
    assert [area(patch) for patch in ax.patches] == pytest.approx([1, 1])


def test_many_classes_get_a_row_each(ax, rng):
    plot.histogram(rng.standard_normal((26, 25)), np.arange(26) % 25, ax=ax)
    assert len(ax.get_yticks()) == 20 and "20 of 25" in ax.get_ylabel()


@pytest.mark.parametrize("scores", [[3.0], [0.0] * 9, [*np.linspace(-1, 1, 200), 1e12]])
def test_degenerate_scores_keep_a_useful_range(ax, scores):
    plot.histogram(scores, ax=ax)
    assert area(ax.patches[0]) > 0.99 and np.ptp(ax.get_xlim()) < 100


@pytest.mark.parametrize("n", [50, 100, 400])
def test_spectrum_and_eigenvalues_have_the_same_mass(ax, n):
    mixture = rmtfast.Mixture([3 * np.eye(100)[0]], [1.0], [n])
    X, law = mixture.sample()[0], rmtfast.spectrum(mixture)
    plot.spectrum(law, np.linalg.eigvalsh(X.T @ X / n), ax=ax)
    x, density = ax.lines[0].get_xydata().T
    assert area(ax.patches[0]) == pytest.approx(min(1, n / 100))
    assert np.trapezoid(density, x) == pytest.approx(area(ax.patches[0]), abs=0.02)
    assert curve(ax, "spikes")[0].tolist() == [law.spikes[0].location]


def test_tails_count_deviations_of_either_sign(ax):
    plot.tails(gaussian(), [-2, 1, -1, 0.5], ax=ax)
    assert set(map(tuple, curve(ax, "measured").T)) == {(2, 0.25), (1, 0.75), (0.5, 1)}
    t, bound = curve(ax, "bound")
    np.testing.assert_allclose(bound, np.minimum(1, 2 * np.exp(-(t**2) / 2)))


def test_without_axes_a_figure_is_made():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    assert plot.tails(gaussian()).figure is pyplot.gcf()
    pyplot.close("all")


def test_wrong_arguments_are_refused_by_name(ax, mixture):
    theory = rmtfast.ridge_theory(mixture, Z)
    for function, arguments, options, message in [
        (plot.path, [theory], {}, "ridge_path or robust_path"),
        (plot.errors, [theory], {"metric": "auc"}, "metric must"),
        (plot.scores, [theory], {"true_class": 2}, "true_class must"),
        (plot.learning_curve, [theory], {}, "forecast"),
        (plot.histogram, [[0, np.nan]], {}, r"scores\[1\]"),
        (plot.histogram, [np.eye(3), [0, 1, 1]], {}, "each of the 2 classes"),
        (plot.histogram, [[0, 1]], {"std": [1, 2]}, "std must"),
        (plot.spectrum, [mixture], {}, "law must"),
        (plot.tails, [1.0], {}, "bound must"),
    ]:
        with pytest.raises(ValueError, match=message):
            function(*arguments, **options, ax=ax)


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml")])
def test_a_figure_is_saved_whole_or_not_at_all(tmp_path, name, start):
    with saved_figure(tmp_path / name, 2) as axes:
        plot.tails(gaussian(), ax=axes[1])
    saved = (tmp_path / name).read_bytes()
    with pytest.raises(ValueError), saved_figure(tmp_path / name, 1) as axes:
        axes[0].set_title(r"$\unrenderable$")
    assert saved.startswith(start) and [file.read_bytes() for file in tmp_path.iterdir()] == [saved]


@pytest.mark.parametrize("name", ["plot.txt", "plot", "absent/plot.png", "folder.png"])
def test_a_bad_path_is_refused_before_the_work(tmp_path, name):
    (tmp_path / "folder.png").mkdir()
    with pytest.raises(ValueError, match=name):
        check_figure_path(tmp_path / name)


def test_without_matplotlib_one_line_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    for call in lambda: plot.tails(gaussian()), lambda: check_figure_path("plot.png"):
        with pytest.raises(ImportError, match=r"^[^\n]*pip install 'rmtfast\[plot\]'$"):
            call()


def test_saving_leaves_pyplot_alone(tmp_path):
    script = """if True:
        import sys
        from rmtfast.plot._file import saved_figure
        assert "matplotlib" not in sys.modules
        with saved_figure(sys.argv[1], 1):
            pass
        assert "matplotlib.pyplot" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script, tmp_path / "plot.png"], check=True)
    assert (tmp_path / "plot.png").stat().st_size > 0


@pytest.mark.parametrize("z", [0.01, [0.3, 0.3]])
@pytest.mark.parametrize("draw", [plot.path, plot.errors, plot.scores])
def test_a_single_z_is_drawn_inside_the_axes(ax, mixture, draw, z):
    if draw is plot.path:
        draw(rmtfast.ridge_path(*mixture.sample(), z), ax=ax)
    else:
        draw(rmtfast.ridge_theory(mixture, z), rmtfast.simulate(mixture, z, trials=2), ax=ax)
    left, right = ax.get_xlim()
    assert 0 < 1.01 * left < np.min(z) < right / 1.01

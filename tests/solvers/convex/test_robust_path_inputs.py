"""Inputs that have broken other libraries, and invariances."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from oracles import robust as oracle
from rmtfast import AccuracyWarning, losses, ridge_path, robust_path

SHAPES = [(60, 8), (30, 50)]
any_grid = pytest.mark.filterwarnings("ignore:the best z", "ignore:approximate leave-one-out")


def sample(rng, n, p):
    X = rng.standard_normal((n, p))
    return X, np.where(X[:, 0] + X[:, 1] + rng.standard_normal(n) > 0, 1.0, -1.0)


def fit(X, y, z=0.05, **options):
    return robust_path(X, y, z, fit_intercept=True, **options)


def assert_same(ours, theirs, tolerance=1e-9):
    assert_allclose(ours.coef(), theirs.coef(), atol=tolerance)
    assert_allclose(ours.loo_scores(), theirs.loo_scores(), atol=tolerance)
    assert_allclose(ours.loo_loss, theirs.loo_loss, atol=tolerance)


@pytest.mark.parametrize(
    ("shape", "scale", "z"), [((60, 8), 1, 0.1), ((30, 100), 1e6, 1e-3 / 30), ((20, 19), 1, 1e-12)]
)
def test_the_squared_loss_equals_the_ridge_path(rng, shape, scale, z):
    X, y = rng.standard_normal(shape) * scale, rng.standard_normal(shape[0])
    ours, ridge = fit(X, y, z, loss="squared"), ridge_path(X, y, z, fit_intercept=True)
    assert_allclose(ours.loo_scores(), ridge.loo_scores(z), rtol=1e-8)
    assert_allclose(ours.loo_loss, ridge.loo_mse, rtol=1e-8)
    assert_allclose(ours.coef(), ridge.coef(z), rtol=1e-8)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_dependent_columns_at_a_tiny_z_warn(rng, loss):
    X, y = sample(rng, 60, 14)
    X[:, 12], X[:, 13] = X[:, 0], 3
    with pytest.warns(AccuracyWarning) as caught:
        fit(X, y, 1e-14 / 60, loss=loss)
    assert any("rounding" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("loss", ["logistic", "huber"])
@pytest.mark.parametrize("shape", SHAPES)
@any_grid
def test_zero_weights_delete_rows(rng, shape, loss):
    X, y = sample(rng, *shape)
    kept = np.arange(len(X)) % 3 > 0
    X[0] = 1e200
    ours, deleted = (
        fit(X, y, None, sample_weight=kept, loss=loss),
        fit(X[kept], y[kept], None, loss=loss),
    )
    assert_allclose(ours.loo_loss, deleted.loo_loss, rtol=1e-10)
    assert_allclose(ours.loo_scores(0.1)[kept], deleted.loo_scores(0.1), atol=1e-10)
    assert_allclose(ours.loo_scores()[~kept], X[~kept] @ ours.coef() + ours.intercept())
    assert_allclose(ours.loo_coef(rows=[3])[0], ours.coef(), atol=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
def test_weights_are_relative_and_count_as_repeats(rng, shape):
    X, y = sample(rng, *shape)
    X[:, -1] = 1e6 / 3
    assert_same(fit(X, y, sample_weight=1e12), fit(X, y))
    counts = rng.integers(1, 4, len(X))
    weighted = fit(X, y, sample_weight=counts * 1e300)
    assert_allclose(weighted.coef(), fit(X.repeat(counts, 0), y.repeat(counts)).coef(), atol=1e-10)
    assert weighted.coef()[-1] == 0


@pytest.mark.parametrize("shape", SHAPES)
def test_every_container_gives_the_same(rng, shape, tmp_path):
    X, y = sample(rng, *shape)
    X = (X > 0).astype(float)
    np.save(tmp_path / "X.npy", X)
    forms = [X.astype(dtype) for dtype in (int, bool, ">f8", "f4")]
    forms += [np.asfortranarray(X), X.repeat(2, axis=1)[:, ::2], X.tolist(), sparse.csc_array(X)]
    for form in [*forms, np.load(tmp_path / "X.npy", mmap_mode="r")]:
        assert_same(fit(form, y), fit(X, y))
    table = pytest.importorskip("pandas").DataFrame(X)
    assert_same(fit(table, y), fit(X, y))


@pytest.mark.parametrize("shape", SHAPES)
def test_float32_far_from_the_origin(rng, shape):
    X, y = sample(rng, *shape)
    X = (X + 1e4).astype(np.float32)
    assert_same(fit(X, y), fit(X.astype(float) - 1e4, y))


@pytest.mark.parametrize("shape", [(50_000, 10), (90_000, 100)], ids=["copied", "by panels"])
def test_tall_sparse_data(rng, shape):
    X = sparse.random_array(shape, density=0.02, format="csr", random_state=rng)
    y = X @ np.ones(shape[1]) + rng.standard_normal(shape[0])
    assert_allclose(
        fit(X, y, loss="squared").loo_scores(),
        ridge_path(X, y, 0.05, fit_intercept=True).loo_scores(0.05),
        atol=1e-10,
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_scaling_rotation_and_row_order_change_nothing(rng, shape, scale):
    X, y = sample(rng, *shape)
    rotation = np.linalg.qr(rng.standard_normal((shape[1],) * 2))[0]
    order, plain = rng.permutation(len(X)), fit(X, y, None)
    moved = fit(scale * X[order] @ rotation, y[order], None)
    assert_allclose(moved.best_z, plain.best_z * scale**2, rtol=1e-3)
    assert_allclose(moved.loo_scores(0.1 * scale**2), plain.loo_scores(0.1)[order], atol=1e-7)
    assert_allclose(scale * rotation @ moved.coef(0.1 * scale**2), plain.coef(0.1), atol=1e-10)


@pytest.mark.parametrize("loss", ["logistic", "squared_hinge", losses.Huber(0.5)], ids=str)
def test_both_sides_agree(rng, loss):
    X, y = sample(rng, 40, 8)
    tall, wide = fit(X, y, loss=loss), fit(np.c_[X, np.zeros((40, 40))], y, loss=loss)
    assert_allclose(wide.coef()[:8], tall.coef(), atol=1e-10)
    assert_allclose(wide.kappa(), tall.kappa(), rtol=1e-6)


def test_mixed_precision_touches_only_the_leverages(rng):
    X, y = sample(rng, 1200, 384)
    mixed, exact = fit(X, y, 0.003), fit(X, y, 0.003, mixed_precision=False)
    assert_allclose(mixed.coef(), exact.coef(), atol=1e-11)
    assert 1e-9 < abs(mixed.kappa() / exact.kappa() - 1).max() < 1e-5
    X[:, 1:] += 100 * X[:, :1]
    assert_array_equal(fit(X, y, 0.003).kappa(), fit(X, y, 0.003, mixed_precision=False).kappa())


def test_a_minimum_beyond_the_grid_is_reported_or_found(rng):
    X = rng.standard_normal((80, 5))
    y = X.sum(axis=1) + 1e-4 * rng.standard_normal(80)
    with pytest.warns(AccuracyWarning, match="smallest of the grid"):
        assert fit(X, y, [1, 0.1, 0.01], loss="squared").best_z_at_edge == "lower"
    with pytest.warns(AccuracyWarning, match="largest of the grid"):
        assert fit(*sample(rng, 80, 20), [1e-3, 2e-3]).best_z_at_edge == "upper"
    default = fit(X, y, None, loss="squared")
    assert default.best_z_at_edge is None
    assert default.best_loss < 2e-8
    assert fit(X, np.arange(80) % 2, None).best_z_at_edge is None


def test_the_grid_keeps_its_order_and_repeats(rng):
    X, y = sample(rng, 60, 8)
    z = [0.01, 10, 1e-4, 0.01, 0.3]
    path = fit(X, y, z)
    assert_array_equal(path.z, z)
    assert_allclose(path.loo_loss, [fit(X, y, value).loo_loss for value in z], rtol=1e-7)
    assert path.coef(z).shape == (5, 8)


@pytest.mark.parametrize("intercept", [False, True])
def test_separable_data_converge_and_are_refitted(rng, intercept):
    X, y = rng.standard_normal((4, 3)), np.array([1.0, -1, 1, -1])
    X[:, 0] = y * abs(X[:, 0])
    path = robust_path(X, y, 1e-10, fit_intercept=intercept)
    assert path.refitted and not path.doubtful
    assert_allclose(path.loo_scores(), oracle.refit_scores(X, y, 1e-10, path.loss, intercept), 1e-5)
    assert_allclose(path.coef(), oracle.fit(X, y, 1e-10, path.loss, intercept)[:3], rtol=1e-8)


def test_only_a_doubtful_step_is_refitted(rng):
    def error_of(n, p, z):
        X, y = sample(rng, n, p)
        path, refits = (
            fit(X, y, z),
            oracle.refit_scores(X, y, z, losses.Logistic(), True, range(15)),
        )
        return np.std(path.loo_scores()[:15] - refits) / refits.std(), path.refitted

    error, refitted = error_of(40, 20, 1e-7)
    assert error < 1e-5 and refitted
    error, refitted = error_of(30, 150, 1e-5)
    assert error < 0.02 and not refitted


@any_grid
@pytest.mark.parametrize("z", [1e-8, 1, 1e6])
@pytest.mark.parametrize("y", [[1, 2, 3], [1, 2, 1e12], [5, 5, 5], [0, 1e3, 3e3]])
@pytest.mark.parametrize("loss", ["huber", losses.Huber(1.35), losses.Huber(1e-3)], ids=str)
def test_huber_converges_on_three_points(loss, y, z):
    X = np.array([[15.0], [75], [150]])
    path = fit(X, y, z, loss=loss)
    pull = path.loss.derivative(y, path.train_scores()) / 3
    slack = 1e-6 * path.loss.threshold + 1e-14 * abs(path.train_scores()).max()
    assert abs(pull.sum()) <= slack
    assert abs(X.T @ pull + 2 * z * path.coef()) <= 150 * slack


@any_grid
@pytest.mark.parametrize("loss", ["logistic", "huber"])
def test_wide_columns_centred_beforehand_need_an_intercept(rng, loss):
    X, y = sample(rng, 30, 100)
    with pytest.warns(AccuracyWarning, match="centred beforehand.*fit_intercept=True"):
        robust_path(X - X.mean(axis=0), y, 1, loss=loss, fit_intercept=False)
    assert_same(fit(X - X.mean(axis=0), y, 1, loss=loss), fit(X, y, 1, loss=loss), 1e-6)


@any_grid
def test_labels_come_back_as_given(rng):
    X, y = sample(rng, 60, 8)
    for negative, positive in [(0, 1), (False, True), ("no", "yes")]:
        path = fit(X, np.where(y > 0, positive, negative))
        assert_same(path, fit(X, y))
        assert path.classes.tolist() == [negative, positive]
        assert_array_equal(path.loo_predictions() == positive, path.loo_probabilities()[:, 1] > 0.5)
    with pytest.warns(AccuracyWarning, match="only row of its class"):
        assert np.isfinite(fit(X, np.arange(60) == 0, None).loo_loss).all()
    with pytest.raises(ValueError, match=r"only one class: \['no'\]"):
        fit(X, ["no"] * 60)
    with pytest.raises(ValueError, match=r"only one class: \[1\.0\]"):
        fit(X, y, sample_weight=y > 0)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_a_forked_child_get_the_same(rng):
    X, y = sample(rng, 3000, 100)
    expected = fit(X, y).coef()
    with ThreadPoolExecutor(8) as pool:
        for coef in pool.map(lambda _: fit(X, y).coef(), range(8)):
            assert_allclose(coef, expected, atol=1e-12)
    context = multiprocessing.get_context("fork")
    child = context.Process(target=lambda: assert_allclose(fit(X, y).coef(), expected), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def spoiled(values, place, value):
    values = np.array(values, dtype=float)
    values[place] = value
    return values


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": spoiled(np.eye(4), (2, 1), np.nan)}, r"X\[2, 1\] is NaN"),
        ({"X": spoiled(np.ones((4, 1)), (0, 0), np.inf)}, r"X\[0, 0\] is inf"),
        ({"X": np.eye(4) * 1e200}, "X must be small enough"),
        ({"X": np.empty((0, 2)), "y": []}, "X must have at least one row"),
        ({"X": np.empty((4, 0))}, "X must have at least one row and one column"),
        ({"y": [0, 1, np.nan, 1]}, r"y\[2\]"),
        ({"y": [0, 1, np.inf, 1], "loss": "huber"}, r"y\[2\]"),
        ({"y": [0, 1, 1e200, 1], "loss": "squared"}, "must be finite at y"),
        ({"y": [0, 1, 1]}, "each of the 4 rows"),
        ({"y": [0, 1, 1], "loss": "huber"}, "each of the 4 rows"),
        ({"y": [0.1, 0.2, 0.3, 0.4]}, "continuous"),
        ({"z": 0}, "z must"),
        ({"z": [1, -1]}, "z must"),
        ({"z": np.nan}, "z must"),
        ({"sample_weight": [1, 1, -1, 1]}, "sample_weight"),
        ({"sample_weight": [0, 0, 0, 0]}, "sample_weight"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(**{"X": np.eye(4), "y": [0, 1, 0, 1], **arguments})


def test_an_impossible_workspace_is_refused_at_once():
    X = np.broadcast_to(1.0, (2_000_000, 1_000_000))
    with pytest.raises(MemoryError, match="1000000 x 1000000"):
        fit(X, np.arange(len(X)) % 2)


@any_grid
@pytest.mark.parametrize("seed", range(40))
def test_a_cold_start_reaches_the_optimum(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(4, 80), rng.integers(2, 80)
    X, y = sample(rng, n, p)
    y[:2] = 1, -1
    loss = losses.resolve(["logistic", "exponential", "squared_hinge", "huber"][seed % 4])
    y = y if loss.is_margin else X[:, 0] + 0.1 * rng.standard_cauchy(n)
    path = fit(X, y, 10 ** rng.uniform(-6, 3), loss=loss)
    pull = path.loss.derivative(y, X @ path.coef() + path.intercept()) / n
    assert abs(X.T @ pull + 2 * path.z * path.coef()).max() <= 1e-6 * abs(pull).sum()
    assert abs(pull.sum()) <= 1e-6 * abs(pull).sum()


@any_grid
def test_a_threshold_far_below_the_noise_takes_few_steps(rng):
    X = rng.standard_normal((600, 100))
    y = X.sum(axis=1) + rng.standard_normal(600)
    path = fit(X, y, 1e-8, loss=losses.Huber(1e-5))
    pull = path.loss.derivative(y, path.train_scores()) / 600
    assert abs(X.T @ pull + 2e-8 * path.coef()).max() <= 1e-8 * abs(pull).sum()
    assert path.report.iterations < 70

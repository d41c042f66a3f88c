import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

from oracles.mixtures import (
    STRUCTURES,
    dense_covariances,
    figure_2_mixture,
    random_mixture,
    score_law,
)
from rmtfast import Mixture, deterministic_equivalent, ridge_theory

FIELDS = ("delta", "score_mean", "score_cov", "train_mse", "test_mse")
with_and_without_intercept = pytest.mark.parametrize("fit_intercept", [False, True])


def fields(result):
    return {name: getattr(result, name) for name in FIELDS}


def assert_same_law(result, expected, tolerance):
    """At each z, each field is compared on the scale of its largest entry."""
    for name in FIELDS:
        ours, theirs = (
            np.reshape(x, (np.size(result.z), -1)) for x in (getattr(result, name), expected[name])
        )
        scale = np.abs(theirs).max(axis=1, keepdims=True)
        np.testing.assert_allclose(
            ours / scale, theirs / scale, rtol=0, atol=tolerance, equal_nan=False, err_msg=name
        )


@pytest.mark.simd
@pytest.mark.parametrize("p", [1, 15, 16, 17, 63, 64, 65, 137])
def test_dense_kernels_at_the_edges_of_their_blocks(p):
    mixture = random_mixture("dense", p, [2 * p, 3 * p])
    expected = score_law(mixture, 0.1)
    assert_same_law(ridge_theory(mixture, 0.1), expected, 1e-10)
    np.testing.assert_allclose(
        deterministic_equivalent(mixture, 0.1).delta, expected["delta"], rtol=1e-12
    )


@with_and_without_intercept
@pytest.mark.parametrize("p", [5, 24])
def test_many_classes_with_means_of_low_and_of_full_rank(p, fit_intercept):
    mixture = random_mixture("diagonal", p, np.arange(3.0, 22))
    expected = score_law(mixture, 0.1, fit_intercept=fit_intercept)
    assert_same_law(ridge_theory(mixture, 0.1, fit_intercept=fit_intercept), expected, 1e-10)


@pytest.mark.parametrize(("structure", "fit_intercept"), [("diagonal", True), ("shared", False)])
def test_many_classes_in_compact_form_equal_their_dense_form(structure, fit_intercept, rng):
    mixture = random_mixture(structure, 68, np.arange(70) % 4 + 1.0)
    dense = Mixture(mixture.means, dense_covariances(mixture), mixture.counts)
    options = {"targets": rng.standard_normal((70, 2)), "fit_intercept": fit_intercept}
    expected = fields(ridge_theory(dense, [1e-4, 0.1], **options))
    assert_same_law(ridge_theory(mixture, [1e-4, 0.1], **options), expected, 1e-10)


def test_z_solved_side_by_side_are_right_on_any_number_of_threads():
    mixture, z = random_mixture("dense", 192, [200, 300]), np.geomspace(1e-3, 1e3, 200)
    with threadpool_limits(2):
        former, two = threadpool_info(), ridge_theory(mixture, z)
        with pytest.raises(ZeroDivisionError):
            ridge_theory(mixture, z, progress=lambda stage, done, total: done and 1 / 0)
        assert threadpool_info() == former
    with threadpool_limits(1):
        one = ridge_theory(mixture, z)
    assert_same_law(two, fields(one), 1e-9)
    assert two.report.iterations < len(z)
    for i in (7, 101):
        assert two.test_mse[i] == pytest.approx(score_law(mixture, z[i])["test_mse"], rel=1e-9)


@with_and_without_intercept
@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize(("p", "counts"), [(70, [40, 90.5, 30]), (40, [8, 14]), (2, [5, 0, 9, 1])])
def test_matches_dense_algebra(structure, p, counts, fit_intercept, rng):
    mixture = random_mixture(structure, p, counts)
    for z, targets in [
        (0.01, None),
        (3.0, rng.normal(2, 1, (len(counts), 5))),
        (1, range(len(counts))),
    ]:
        result = ridge_theory(mixture, z, targets=targets, fit_intercept=fit_intercept)
        assert_same_law(result, score_law(mixture, z, targets, fit_intercept), 1e-10)


@with_and_without_intercept
@pytest.mark.parametrize("structure", STRUCTURES[1:])
def test_each_structure_equals_its_dense_form(structure, fit_intercept):
    mixture, z = random_mixture(structure, 30, [12, 7, 20]), np.logspace(-6, 6, 13)
    dense = Mixture(mixture.means, dense_covariances(mixture), mixture.counts)
    expected = fields(ridge_theory(dense, z, fit_intercept=fit_intercept))
    assert_same_law(ridge_theory(mixture, z, fit_intercept=fit_intercept), expected, 1e-10)


def test_a_diagonal_longer_than_a_block_equals_its_dense_form():
    mixture = random_mixture("diagonal", 530, [100, 200])
    dense = Mixture(mixture.means, dense_covariances(mixture), mixture.counts)
    assert_same_law(ridge_theory(mixture, 0.1), fields(ridge_theory(dense, 0.1)), 1e-10)


def test_figure_2_of_the_paper():
    result = ridge_theory(figure_2_mixture(), [1e-4, 1])
    spread = np.sqrt(np.diagonal(result.score_cov[:, 0], axis1=1, axis2=2))
    for ours, expected in [
        (result.delta, [[0.04474725, 0.08949451], [0.01431621, 0.02863243]]),
        (result.score_mean[:, 0], [[0.33987345, 0.46091244], [0.32821120, 0.45770067]]),
        (spread, [[0.12082764, 0.09364160], [0.04823676, 0.05002237]]),
    ]:
        np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-8)


@with_and_without_intercept
@pytest.mark.parametrize(
    ("p", "counts", "z"), [(100, [50, 110, 80], 1e-3), (160, [25, 45, 30], 0.3)]
)
def test_matches_simulation_of_three_unequal_classes(p, counts, z, fit_intercept):
    mixture = random_mixture("dense", p, counts)
    mixture = Mixture(2 * mixture.means + 0.2, mixture.covariances, counts)
    fresh, n = mixture.with_counts([100] * 3), sum(counts)
    scores, train = [], []
    for trial in range(100):
        X, y = mixture.sample(trial)
        Y = np.eye(3)[y]
        x0, y0 = fit_intercept * X.mean(0), fit_intercept * Y.mean(0)
        coef = np.linalg.solve((X - x0).T @ (X - x0) + n * z * np.eye(p), (X - x0).T @ (Y - y0))
        train.append(np.sum(((X - x0) @ coef + y0 - Y) ** 2) / n)
        scores.append(((fresh.sample(1000 + trial)[0] - x0) @ coef + y0).reshape(3, 100, 3))
    scores = np.concatenate(scores, axis=1)

    theory = ridge_theory(mixture, z, fit_intercept=fit_intercept)
    np.testing.assert_allclose(theory.score_mean, scores.mean(1), atol=0.015)
    np.testing.assert_allclose(
        theory.score_cov, [np.cov(s.T) for s in scores], atol=0.06 * theory.score_cov.max()
    )
    risks = np.sum((scores - np.eye(3)[:, None]) ** 2, axis=2).mean(1)
    np.testing.assert_allclose(theory.test_mse, risks @ counts / n, rtol=0.03)
    np.testing.assert_allclose(theory.train_mse, np.mean(train), rtol=0.03)
    confusion = np.eye(3)[scores.argmax(2)].mean(1)
    np.testing.assert_allclose(theory.confusion, confusion, atol=0.02)
    np.testing.assert_allclose(theory.error_rate, 1 - np.diag(confusion) @ counts / n, atol=0.01)


@with_and_without_intercept
@pytest.mark.parametrize("fixed_counts", [False, True])
def test_at_large_z_it_matters_whether_counts_are_fixed(fixed_counts, fit_intercept, rng):
    p, n, z = 40, 200, 300.0
    mixture = figure_2_mixture(p, n)
    fresh = mixture.with_counts([20, 0])
    scores = []
    for trial in range(600):
        first = n // 2 if fixed_counts else rng.binomial(n, 0.5)
        X, labels = mixture.with_counts([first, n - first]).sample(trial)
        y = 2.0 * labels - 1
        x0, y0 = fit_intercept * X.mean(0), fit_intercept * y.mean()
        coef = np.linalg.solve((X - x0).T @ (X - x0) + n * z * np.eye(p), (X - x0).T @ (y - y0))
        scores.append((fresh.sample(5000 + trial)[0] - x0) @ coef + y0)
    same, other = (
        ridge_theory(mixture, z, targets=[-1, 1], fit_intercept=fit_intercept, fixed_counts=fixed)
        .score_cov[0]
        .item()
        for fixed in (fixed_counts, not fixed_counts)
    )
    assert same == pytest.approx(np.var(scores), rel=0.1)
    assert other != pytest.approx(np.var(scores), rel=0.3)


@with_and_without_intercept
@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_scale_invariance(structure, scale, fit_intercept):
    mixture, z = random_mixture(structure, 20, [8, 12]), np.array([1e-4, 0.1, 100])
    moments = scale * mixture.means, scale**2 * mixture.covariances, mixture.counts
    scaled = (
        Mixture.shared(*moments, mixture.scales) if structure == "shared" else Mixture(*moments)
    )
    expected = fields(ridge_theory(mixture, z, fit_intercept=fit_intercept))
    assert_same_law(
        ridge_theory(scaled, scale**2 * z, fit_intercept=fit_intercept), expected, 1e-10
    )
    for point in (0.1, -1 - 1e-3j):
        np.testing.assert_allclose(
            deterministic_equivalent(scaled, scale**2 * point).stieltjes * scale**2,
            deterministic_equivalent(mixture, point).stieltjes,
            rtol=1e-10,
        )


def test_an_intercept_absorbs_a_large_offset():
    mixture = random_mixture("dense", 20, [18, 12, 9])
    moved = Mixture(mixture.means + 1e5, mixture.covariances, mixture.counts)
    expected = fields(ridge_theory(mixture, 0.1, fit_intercept=True))
    assert_same_law(ridge_theory(moved, 0.1, fit_intercept=True), expected, 1e-9)


@with_and_without_intercept
@pytest.mark.parametrize("ranks", [(3, 5), (0, 12), (0, 0)])
def test_singular_covariances(ranks, fit_intercept, rng):
    roots = [rng.standard_normal((12, rank)) for rank in ranks]
    mixture = Mixture(rng.standard_normal((2, 12)), [F @ F.T for F in roots], [9, 20])
    result = ridge_theory(mixture, 0.05, fit_intercept=fit_intercept)
    assert_same_law(result, score_law(mixture, 0.05, None, fit_intercept), 1e-8)


def test_opposite_means_outside_the_covariances_range():
    """The first coordinate tells the class exactly, so at tiny z the score is the target."""
    means = np.outer([-1, 1], [0.7, 0.1, 0.3])
    result = ridge_theory(Mixture(means, [[0, 1, 1]] * 2, [20, 30]), 1e-14, targets=[-1, 1])
    np.testing.assert_allclose(result.score_mean[:, 0], [-1, 1], rtol=1e-12)
    assert result.error_rate == 0


@with_and_without_intercept
def test_a_single_class(fit_intercept):
    mixture = random_mixture("dense", 5, [12])
    result = ridge_theory(mixture, 0.1, fit_intercept=fit_intercept)
    np.testing.assert_allclose(
        result.test_mse, score_law(mixture, 0.1, None, fit_intercept)["test_mse"], atol=1e-12
    )
    assert result.error_rate == 0


@with_and_without_intercept
@pytest.mark.parametrize("counts", [[90, 150], [30, 30], [10, 15, 5]])
def test_interpolation_equals_solving_every_z(counts, fit_intercept):
    base = random_mixture("dense", 60, counts)
    decay = np.arange(1, 61) ** -0.6
    mixture = Mixture(base.means * decay, base.covariances * np.outer(decay, decay), counts)
    z = np.random.default_rng(0).permutation(np.logspace(-4, 4, 1000))
    result = ridge_theory(mixture, z, fit_intercept=fit_intercept)
    solved = ridge_theory(mixture, z, fit_intercept=fit_intercept, interpolate=False)
    assert result.report.iterations < 250 < 1000 <= solved.report.iterations
    assert_same_law(result, fields(solved), 1e-9)
    if not fit_intercept:
        np.testing.assert_allclose(
            deterministic_equivalent(mixture, z).delta, solved.delta, rtol=1e-9
        )


def test_classes_with_one_target_are_not_mistaken_for_each_other():
    mixture = random_mixture("dense", 10, [20, 30, 50])
    result = ridge_theory(mixture, 0.1, targets=[-1, 1, 1])
    wrong = stats.norm.sf([-1, 1, 1] * result.score_mean[:, 0] / np.sqrt(result.score_cov[:, 0, 0]))
    assert result.error_rate == pytest.approx(wrong @ [0.2, 0.3, 0.5], rel=1e-12)


def test_best_z_is_refined_between_grid_points():
    mixture = random_mixture("dense", 30, [20, 25])
    fine = ridge_theory(mixture, np.logspace(-1, 1.5, 2000))
    for z in ([100, 1e-2, 1], None):
        result = ridge_theory(mixture, z)
        assert result.best_z == pytest.approx(fine.z[fine.test_mse.argmin()], rel=3e-3)
        assert not result.best_z_at_edge


def test_says_when_the_best_z_is_at_the_end_of_the_grid():
    result = ridge_theory(random_mixture("dense", 30, [20, 25]), [1e-3, 1e-2])
    assert (result.best_z, result.best_z_at_edge) == (1e-2, "upper")
    assert "upper end" in repr(result)


def test_the_default_grid_extends_itself():
    """One huge variance sets the scale, and the signal lies in a tiny one."""
    mixture = Mixture([[0, -0.01], [0, 0.01]], [[1e3, 1e-4]] * 2, [20, 20])
    result = ridge_theory(mixture, targets=[-1, 1])
    assert result.z[0] < deterministic_equivalent(mixture).z[0]
    assert not result.best_z_at_edge
    assert (np.diff(result.z) > 0).all()


def test_refuses_moments_from_too_few_samples():
    population = random_mixture("dense", 20, [60, 60])
    few = Mixture.from_samples(*population.sample(0))
    with pytest.raises(ValueError, match=r"estimated from 120 samples.*ridge_path"):
        ridge_theory(few.with_counts([500, 500]), 1e-3)
    exact = Mixture(few.means, few.covariances, few.counts)
    assert ridge_theory(few.as_population(), 1e-3).test_mse == ridge_theory(exact, 1e-3).test_mse
    assert not ridge_theory(few, 100.0).report.warnings
    many = Mixture.from_samples(*population.with_counts([2000, 2000]).sample(0), counts=[60, 60])
    assert ridge_theory(many, 1e-3).test_mse == pytest.approx(
        ridge_theory(population, 1e-3).test_mse, rel=0.05
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"z": 0}, "z must be positive"),
        ({"z": [1, np.nan]}, r"z\[1\] is nan"),
        ({"z": 1j}, "z must hold real"),
        ({"targets": [1, 2, 3]}, "targets must have a row for each of the 2"),
        ({"targets": [1, np.inf]}, r"targets\[1\] is inf"),
        ({"targets": np.empty((2, 0))}, "targets must"),
        ({"mixture": np.eye(2)}, "mixture must be a Mixture"),
        ({"mixture": Mixture([[1.0]], [1.0], [1]), "fit_intercept": True}, "counts must sum"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        ridge_theory(**{"mixture": random_mixture("diagonal", 3, [4, 5]), "z": 1, **arguments})


def test_shapes_pickle_and_summary():
    mixture = random_mixture("shared", 8, [5, 6, 7])
    one, grid = ridge_theory(mixture, 1.0, targets=[0, 1, 2]), ridge_theory(mixture, [1.0, 2.0])
    assert (one.score_cov.shape, one.confusion.shape, np.shape(one.error_rate)) == (
        (3, 1, 1),
        (3, 3),
        (),
    )
    assert (grid.score_cov.shape, grid.confusion.shape, grid.error_rate.shape) == (
        (2, 3, 3, 3),
        (2, 3, 3),
        (2,),
    )
    for result in (one, grid):
        copy = pickle.loads(pickle.dumps(result))
        np.testing.assert_array_equal(copy.error_rate, result.error_rate)
        assert not copy.score_mean.flags.writeable and not copy.confusion.flags.writeable
        assert "error rate" in repr(copy)


def test_threads_share_a_mixture():
    mixture = random_mixture("dense", 40, [30, 50])
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: ridge_theory(mixture).test_mse, range(8)))
    np.testing.assert_allclose(results, [ridge_theory(mixture).test_mse] * 8, rtol=1e-12)


def test_progress_ends_at_its_total():
    seen = []
    ridge_theory(
        random_mixture("dense", 40, [30, 50]),
        np.logspace(-2, 2, 2000),
        progress=lambda *step: seen.append(step),
    )
    assert (seen[0], seen[-1]) == (
        ("Solving the theory", 0, 2000),
        ("Solving the theory", 2000, 2000),
    )

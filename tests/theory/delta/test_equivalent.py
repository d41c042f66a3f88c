import pickle

import mpmath
import numpy as np
import pytest

from oracles.mixtures import (
    STRUCTURES,
    dense_covariances,
    fixed_point,
    random_mixture,
    second_moments,
)
from rmtfast import AccuracyWarning, ConvergenceError, Mixture, deterministic_equivalent


def white(p, n, structure="isotropic"):
    covariances = {"isotropic": [1.0], "dense": np.eye(p)[None]}[structure]
    return Mixture(np.zeros((1, p)), covariances, [n])


def marchenko_pastur(p, n, z):
    """The root of zδ² + (1 + z − p/n)δ − p/n that is positive, or on the other side from z."""
    with mpmath.workdps(60):
        z, ratio = mpmath.mpc(z), mpmath.mpf(p) / n
        b = 1 + z - ratio
        roots = [(-b + sign * mpmath.sqrt(b * b + 4 * z * ratio)) / (2 * z) for sign in (1, -1)]
        return complex(max(roots, key=lambda r: -r.imag * z.imag if z.imag else r.real))


@pytest.mark.parametrize("structure", ["isotropic", "dense"])
@pytest.mark.parametrize("n", [15, 30, 31, 60, 3000])
def test_delta_is_the_marchenko_pastur_root(structure, n):
    z = np.logspace(-5, 8, 27)
    expected = np.real([marchenko_pastur(30, n, value) for value in z])
    result = deterministic_equivalent(white(30, n, structure), z)
    np.testing.assert_allclose(result.delta[:, 0], expected, rtol=1e-12)
    np.testing.assert_allclose(result.stieltjes, expected * n / 30, rtol=1e-11)
    alone = [deterministic_equivalent(white(30, n, structure), value).delta[0] for value in z]
    np.testing.assert_allclose(alone, expected, rtol=1e-12)


@pytest.mark.parametrize("n", [15, 30, 120])
@pytest.mark.parametrize("height", [-1e-9, 1e-9, -1e-2, 3.0])
def test_complex_z_takes_the_right_branch(n, height):
    z = -np.linspace(-1.01, 7, 41) + 1j * height
    expected = [marchenko_pastur(30, n, value) for value in z]
    np.testing.assert_allclose(
        deterministic_equivalent(white(30, n), z).delta[:, 0], expected, rtol=1e-10
    )
    alone = [deterministic_equivalent(white(30, n), value).delta[0] for value in z]
    np.testing.assert_allclose(alone, expected, rtol=1e-10)


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("z", [0.03, 2.0, -1 - 0.3j, 0.5 + 2j, 0.4 + 0j])
@pytest.mark.parametrize("p", [1, 70])
def test_matches_plain_iteration(structure, z, p):
    mixture = random_mixture(structure, p, [10, 25.5, 14])
    C = second_moments(mixture.means, dense_covariances(mixture))
    delta, Q = fixed_point(C, mixture.counts, z * np.eye(p))
    result = deterministic_equivalent(mixture, z)
    np.testing.assert_allclose(result.delta, delta, rtol=1e-11)
    np.testing.assert_allclose(result.stieltjes, np.trace(Q) / p, rtol=1e-10)
    np.testing.assert_allclose(result.matrix(z), Q, atol=1e-11 * np.abs(Q).max())


@pytest.mark.parametrize("structure", STRUCTURES)
def test_near_the_spectrum_the_fixed_point_holds_on_the_right_branch(structure):
    mixture = random_mixture(structure, 24, [5, 9, 4])
    C = second_moments(mixture.means, dense_covariances(mixture))
    result = deterministic_equivalent(mixture, -np.linspace(0.01, 8, 40) - 1e-7j)
    assert (result.delta.imag > 0).all()
    np.testing.assert_allclose(
        np.einsum("aij,zij->za", C, result.matrix()) / 18, result.delta, rtol=1e-7
    )


def test_stands_in_for_the_resolvent_of_a_sample():
    mixture = random_mixture("dense", 150, [60, 140])
    X, _ = mixture.sample(3)
    eigenvalues = np.linalg.eigvalsh(X.T @ X / len(X))
    z = np.array([0.1, -1 - 0.5j])
    measured = np.mean(1 / (eigenvalues + z[:, None]), axis=1)
    np.testing.assert_allclose(deterministic_equivalent(mixture, z).stieltjes, measured, rtol=0.02)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_converges_at_the_interpolation_threshold(structure):
    """With p = n, the identity Σ n_a/(1 + δ_a) = z tr Q̄ holds between two tiny numbers."""
    mixture = random_mixture(structure, 40, [15, 25])
    result = deterministic_equivalent(mixture, 1e-12)
    assert result.report.converged
    np.testing.assert_allclose(
        np.sum(mixture.counts / (1 + result.delta)), 1e-12 * 40 * result.stieltjes, rtol=1e-8
    )
    root = marchenko_pastur(40, 40, 1e-12).real
    np.testing.assert_allclose(
        deterministic_equivalent(white(40, 40), 1e-12).delta, root, rtol=1e-9
    )


def test_a_long_jump_does_not_reach_the_negative_root():
    result = deterministic_equivalent(white(40, 20), [1, 0.1])
    np.testing.assert_allclose(result.delta[1], marchenko_pastur(40, 20, 0.1).real, rtol=1e-12)


def test_z_beyond_double_precision_is_not_answered_silently():
    mixture = random_mixture("dense", 20, [8, 12])
    failed = []
    for z in (1e-40, 1e-41, 1e-42, 1e-43, 1e-44):
        # Rounding decides whether the steps happen to stall, with no digit right, or go on.
        with pytest.warns(AccuracyWarning, match="did not converge|error of up to 1e0"):
            if not deterministic_equivalent(mixture, z, strict=False).report.converged:
                failed.append(z)
    with pytest.raises(ConvergenceError, match=f"z = {failed[0]}"):
        deterministic_equivalent(mixture, failed[0])
    singular = Mixture(np.zeros((1, 3)), np.ones((1, 3, 3)), [10])
    with pytest.warns(AccuracyWarning, match="round-off"):
        deterministic_equivalent(singular, 1e-13)


def test_order_and_repeats_are_kept():
    mixture = random_mixture("dense", 10, [8, 12])
    z = [1.0, 1e-3, 50.0, 1.0, 1 + 1e-15]
    result = deterministic_equivalent(mixture, z)
    np.testing.assert_array_equal(result.z, z)
    np.testing.assert_allclose(
        result.delta, [deterministic_equivalent(mixture, v).delta for v in z], rtol=1e-12
    )


@pytest.mark.parametrize(
    "z", [0, -1.0, np.nan, np.inf, [1, 0], [], -1 + 0j, [1j, 0], complex(1, np.nan), "a", [[1.0]]]
)
def test_bad_z_is_refused_by_name(z):
    with pytest.raises(ValueError, match=r"^z must"):
        deterministic_equivalent(white(3, 5), z)


def test_a_matrix_that_cannot_fit_is_refused_at_once():
    result = deterministic_equivalent(Mixture(np.zeros((1, 10**6)), [1.0], [10]), 1.0)
    with pytest.raises(MemoryError, match="GB"):
        result.matrix(1.0)


def test_result_is_immutable_picklable_and_prints():
    result = deterministic_equivalent(random_mixture("shared", 6, [8, 12]))
    copy = pickle.loads(pickle.dumps(result))
    np.testing.assert_array_equal(copy.matrix(0.3), result.matrix(0.3))
    assert not copy.delta.flags.writeable
    assert "delta[1]" in repr(copy)

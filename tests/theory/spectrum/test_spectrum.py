import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad

from oracles.spectrum import (
    density_by_iteration,
    marchenko_pastur_density,
    marchenko_pastur_edges,
    one_class_support,
)
from rmtfast import AccuracyWarning, Mixture, spectrum


def rotated(rng, variances):
    U = np.linalg.qr(rng.standard_normal((len(variances),) * 2))[0]
    return (U * variances) @ U.T


def centred(covariances, counts, p=None):
    p = p or np.shape(covariances)[1]
    return Mixture(np.zeros((len(counts), p)), covariances, counts)


def kept_dense(mixture):
    """The same law, with an empty class whose covariance hides any simpler structure."""
    k, p = mixture.means.shape
    covariances = [*map(mixture.covariance, range(k)), 1 + np.diag(np.arange(p))]
    return Mixture([*mixture.means, np.zeros(p)], covariances, [*mixture.counts, 0])


def gapped_pair(rng, p):
    """Two classes that do not commute, with a gap in the support."""
    first = rotated(rng, np.repeat([1.0, 12.0], [3 * p // 4, p // 4]))
    return centred([first, rotated(rng, np.linspace(0.5, 2, p))], [4 * p, 2 * p])


def band_masses(law, nodes=20_000):
    angle = (np.arange(nodes) + 0.5) * np.pi / (2 * nodes)
    low, width = law.support[:, :1], np.diff(law.support)
    density = law.density(low + width * np.sin(angle) ** 2)
    return np.mean(density * width * np.sin(2 * angle), axis=1) * np.pi / 2


@pytest.mark.parametrize("ratio", [1e-4, 0.25, 0.999, 1, 1.001, 2, 100])
@pytest.mark.parametrize("dense", [False, True])
def test_marchenko_pastur(ratio, dense):
    mixture = centred([1], [20 / ratio], 20)
    law = spectrum(kept_dense(mixture) if dense else mixture)
    low, high = marchenko_pastur_edges(ratio)
    assert_allclose(law.support, [[low, high]], rtol=0, atol=1e-10)
    assert law.atom == pytest.approx(max(0, 1 - 1 / ratio), abs=1e-14)
    assert law.spikes == ()
    for places in np.linspace(0, 1, 1001)[1:-1], np.array([1e-6, 0.3, 1 - 1e-6]):
        x = low + (high - low) * places
        assert_allclose(law.density(x), marchenko_pastur_density(x, ratio), rtol=1e-8)
    middle = (low + high) / 2
    above = quad(marchenko_pastur_density, middle, high, args=(ratio,), epsabs=1e-13, epsrel=0)[0]
    assert law.cdf(middle) == pytest.approx(1 - above, abs=1e-11)


def test_hard_edge_down_to_zero():
    law, x = spectrum(centred([1], [50], 50)), np.logspace(-300, -6, 99)
    assert_allclose(law.density(x), marchenko_pastur_density(x, 1), rtol=1e-6)
    assert_allclose(law.cdf(x), 2 / np.pi * np.sqrt(x), rtol=1e-6)
    assert law.quantile(2e-9 / np.pi) == pytest.approx(1e-18, rel=1e-5, abs=0)


@pytest.mark.parametrize(
    ("variances", "n"),
    [
        (np.repeat([1.0, 3, 10], 20), 600),
        (np.r_[np.ones(199), 4], 400),
        (np.linspace(1, 10, 64), 1e5),
        (1 / np.arange(1.0, 201) ** 2, 2000),
        (np.array([1e-40, 1, 1 + 1e-5, 1e40]), 1e12),
        (np.logspace(-8, 0, 40), 41),
    ],
)
def test_every_interval_is_found(variances, n):
    law = spectrum(centred([variances], [n]))
    assert_allclose(law.support, one_class_support(variances, n), rtol=1e-10)
    counts = law.cdf(law.support[:, 1]) * len(variances)
    assert_allclose(counts, counts.round(), atol=1e-9)


@pytest.mark.parametrize("excess", [-1e-2, -1e-5, -1e-9, 1e-5, 1e-2])
def test_a_gap_as_it_opens(excess):
    # For the variances 1 and 8, each m times, it opens at n = m(1 + 8^⅔)³/7².
    variances, n = np.repeat([1.0, 8], 10), 10 * 125 / 49 * (1 + excess)
    law = spectrum(centred([variances], [n]))
    assert len(law.support) == (2 if excess > 0 else 1)
    assert_allclose(law.support, one_class_support(variances, n), rtol=1e-10)


def test_classes_that_do_not_commute(rng):
    mixture = gapped_pair(rng, 12)
    law = spectrum(mixture)
    x = (law.support[:, :1] + np.diff(law.support) * [-0.02, 0.02, 0.3, 0.7, 0.98, 1.02]).ravel()
    assert len(law.support) == 2
    assert_allclose(
        law.density(x), density_by_iteration(mixture.covariances, mixture.counts, x), atol=1e-8
    )


def test_cdf_matches_pooled_eigenvalues(rng):
    mixture = gapped_pair(rng, 240)
    law = spectrum(mixture)
    samples = (mixture.sample(seed)[0] for seed in range(4))
    pooled = np.sort(np.concatenate([np.linalg.eigvalsh(X.T @ X / len(X)) for X in samples]))
    ranks = np.arange(20, len(pooled), 50)
    assert len(law.support) == 2
    assert np.abs(law.cdf(pooled[ranks]) - (ranks + 0.5) / len(pooled)).max() < 0.01


def singular(rng, ranks, counts, means):
    factors = [rng.standard_normal((12, rank)) for rank in ranks]
    return Mixture(
        means * rng.standard_normal((len(ranks), 12)), [F @ F.T for F in factors], counts
    )


MIXTURES = {
    "gapped": lambda rng: gapped_pair(rng, 12),
    "wide": lambda rng: singular(rng, [12, 12], [3, 4], 1),
    "square": lambda rng: singular(rng, [20, 20], [5, 7], 0),
    "low rank": lambda rng: singular(rng, [3, 4], [30, 30], 0),
    "means outside the range": lambda rng: singular(rng, [3, 4], [30, 30], 1),
    "one class short of samples": lambda rng: singular(rng, [9, 3, 2], [2, 30, 0], 1),
    "a class with no spread": lambda rng: singular(rng, [0, 6], [9, 20], 1),
    "orthogonal ranges": lambda rng: centred([[1, 1, 0, 0, 0], [0, 0, 2, 2, 0]], [20, 7]),
}


@pytest.mark.parametrize("name", MIXTURES)
def test_density_cdf_quantile_and_atom_are_one_law(rng, name):
    mixture = MIXTURES[name](rng)
    law, X = spectrum(mixture), mixture.sample(0)[0]
    assert law.atom == pytest.approx(1 - np.linalg.matrix_rank(X, 1e-6) / X.shape[1], abs=1e-12)
    masses = band_masses(law)
    assert law.atom + masses.sum() == pytest.approx(1, abs=1e-6)
    assert_allclose(masses, np.diff(law.cdf(law.support))[:, 0], atol=1e-6)
    levels = rng.uniform(law.atom, 1, 9)
    x = law.quantile(levels)
    assert_allclose(law.cdf(x), levels, atol=1e-11)
    slope = (law.cdf(x * (1 + 1e-5)) - law.cdf(x * (1 - 1e-5))) / (2e-5 * x)
    assert_allclose(slope, law.density(x), rtol=1e-5)


def test_a_narrow_band_inside_a_wide_one_is_not_smoothed_away():
    counts = np.array([4, 4e6])
    law = spectrum(centred([[counts.sum() / 4, 0], [0, 1.1]], counts))
    x = np.linspace(0.3, 2.2, 4000)
    narrow = np.abs(x - 1.1) < 8e-4
    truth = marchenko_pastur_density(x, 1 / 4) / 2
    centre = 1.1 * counts[1] / counts.sum()
    x_near = np.clip(x / centre, *marchenko_pastur_edges(1 / counts[1]))
    truth += marchenko_pastur_density(x_near, 1 / counts[1]) / centre / 2
    assert truth[narrow].min() > 100
    assert_allclose(law.density(x), truth, rtol=1e-8)


def test_a_hard_edge_set_by_a_small_class_takes_few_steps(rng):
    law = spectrum(singular(rng, [9, 9], [25, 3], 0))
    assert law.support[0, 0] == 0
    assert law.report.iterations < 2000


def assert_same_law(ours, theirs, scale=1.0):
    x = np.linspace(0, 1.1 * theirs.support.max(), 30)
    assert ours.atom == pytest.approx(theirs.atom)
    assert_allclose(ours.support / scale, theirs.support, rtol=1e-9)
    assert_allclose(ours.density(scale * x) * scale, theirs.density(x), rtol=1e-8)
    assert_allclose(ours.cdf(scale * x), theirs.cdf(x), atol=1e-10)
    assert theirs.spikes
    for a, b in zip(ours.spikes, theirs.spikes, strict=True):
        assert a.location / scale == pytest.approx(b.location, rel=1e-10)
        assert_allclose(np.outer(a.vector, a.vector), np.outer(b.vector, b.vector), atol=1e-9)


@pytest.mark.parametrize("counts", [[30, 50.5], [3, 4], [4, 6]])
def test_every_structure_equals_its_dense_form(rng, counts):
    means, variances = 2 * rng.standard_normal((2, 10)), rng.uniform(0.2, 3, (2, 10))
    for mixture in [
        Mixture(means, [1, 3], counts),
        Mixture(means, variances, counts),
        Mixture.shared(means, rotated(rng, variances[0]), counts, [1, 2]),
    ]:
        dense = Mixture(means, [mixture.covariance(a) for a in range(2)], counts)
        assert_same_law(spectrum(mixture), spectrum(dense))
        assert_same_law(spectrum(mixture), spectrum(kept_dense(dense)))


@pytest.mark.parametrize("scale", [1e-100, 1e100])
@pytest.mark.parametrize("name", ["wide", "means outside the range"])
def test_scale_invariance(rng, name, scale):
    m = MIXTURES[name](rng)
    means = 3 * m.means
    scaled = Mixture(scale * means, scale**2 * m.covariances, m.counts)
    assert_same_law(spectrum(scaled), spectrum(Mixture(means, m.covariances, m.counts)), scale**2)


def test_a_class_with_no_samples_changes_nothing(rng):
    means, variances = 3 * rng.standard_normal((2, 8)), [np.r_[np.ones(7), 0], np.full(8, 50)]
    alone = Mixture(means[:1], variances[:1], [20])
    assert_same_law(spectrum(Mixture(means, variances, [20, 0])), spectrum(alone))


@pytest.mark.parametrize("ratio", [0.25, 1, 4])
@pytest.mark.parametrize("strength", [1e-9, 0.9999, 1.0001, 3, 1e8])
def test_one_spike(ratio, strength):
    theta, mean = strength * np.sqrt(ratio), np.full(64, 1 / 8)
    spikes = spectrum(Mixture([np.sqrt(theta) * mean], [1], [64 / ratio])).spikes
    assert len(spikes) == (strength > 1)
    for spike in spikes:
        assert spike.location == pytest.approx((1 + theta) * (theta + ratio) / theta, rel=1e-12)
        alignment = (1 - ratio / theta**2) / (1 + ratio / theta)
        assert_allclose(
            spike.alignment([1e200 * mean, (-1) ** np.arange(64)]), [alignment, 0], atol=1e-9
        )


def test_equal_spikes_are_repeated_and_orthogonal():
    spikes = spectrum(Mixture(3 * np.eye(3, 60), [1] * 3, [80] * 3)).spikes
    vectors = np.array([spike.vector for spike in spikes])
    assert_allclose([spike.location for spike in spikes], [4 * 3.25 / 3] * 3, rtol=1e-12)
    assert_allclose(vectors @ vectors.T, (1 - 0.25 / 9) / (1 + 0.25 / 3) * np.eye(3), atol=1e-10)


def test_spikes_above_between_and_below_the_bands_match_simulation():
    p = 160
    variances = np.repeat([[1, 20, 0], [0.5, 30, 0], [1.5, 10, 0]], [110, 40, 10], axis=1)
    means = np.zeros((3, p))
    means[0, 0], means[1, [1, 120]], means[2, -1] = 4, [2, 13], 0.5
    mixture = Mixture(means, variances, [500, 400, 300])
    law = spectrum(mixture)
    places, observed = [9, 119, 159], []
    for seed in range(30):
        X = mixture.sample(seed)[0]
        values, vectors = np.linalg.eigh(X.T @ X / len(X))
        cosines = np.sum(vectors[:, places].T * means[[2, 0, 1]], axis=1) ** 2
        observed.append([values[places], cosines / np.sum(means[[2, 0, 1]] ** 2, axis=1)])
    locations, alignments = np.mean(observed, axis=0)
    assert law.atom == pytest.approx(9 / p)
    assert_allclose([spike.location for spike in law.spikes], locations, rtol=0.015)
    predicted = [spike.alignment(means[a]) for spike, a in zip(law.spikes, [2, 0, 1], strict=True)]
    assert_allclose(predicted, alignments, atol=0.01)


def test_spikes_carry_mass_once_the_means_are_folded_into_the_covariances():
    mixture = Mixture(8 * np.eye(4, 16), np.ones(4), [200] * 4)
    folded = centred([np.eye(16) + np.outer(m, m) for m in mixture.means], mixture.counts)
    X, x = mixture.sample(0)[0], np.array([0.5, 5, 50])
    shares = (np.linalg.eigvalsh(X.T @ X / len(X)) <= x[:, None]).mean(axis=1)
    assert_allclose(spectrum(mixture).cdf(x) - shares, [0, 4 / 16, 0])
    assert_allclose(spectrum(folded).cdf(x), shares)


def test_classes_with_no_spread():
    law = spectrum(Mixture(np.eye(2, 4) * 2, [0, 0], [1, 3]))
    assert law.support.shape == (0, 2)
    assert_allclose([spike.location for spike in law.spikes], [1, 3])
    assert_allclose(law.cdf([-1, 0, 2, 4]), [0, 0.5, 0.75, 1])
    assert_allclose(law.quantile([0.5, 0.6, 1]), [0, 1, 3])
    nothing = spectrum(centred([0], [5], 3))
    assert (nothing.atom, nothing.cdf(0), nothing.density(1), nothing.quantile(1)) == (1, 1, 0, 0)


def test_eigenvalues_lost_in_round_off_are_reported(rng):
    variances = np.repeat([1e-13, 1], 5)
    assert spectrum(centred([variances], [100])).atom == 0
    with pytest.warns(AccuracyWarning, match="share 0.5 .* round-off"):
        assert spectrum(centred([rotated(rng, variances)], [100])).atom == 0.5


def test_coordinates_in_tiny_units_are_reported(rng):
    units = np.repeat([1e-10, 1], 3)
    covariance = rotated(rng, np.arange(1, 7)) * np.outer(units, units)
    with pytest.warns(AccuracyWarning, match="share 0.5 .* round-off"):
        spectrum(centred([covariance], [100]))


def test_spikes_beside_a_large_common_mean():
    def mixture(offset):
        return Mixture([[offset, 2, 0, 0], [offset, -2, 0, 0]], [1, 1], [8, 8])

    assert spectrum(mixture(1e4)).spikes[0].location == pytest.approx(5 * 4.25 / 4, rel=1e-7)
    with pytest.warns(AccuracyWarning, match="means are so large"):
        spectrum(mixture(1e9))


def test_moments_from_too_few_samples_are_refused(rng):
    mixture = Mixture.from_samples(rng.standard_normal((40, 8)), np.zeros(40))
    with pytest.raises(ValueError, match=r"estimated from 40 samples.*as_population"):
        spectrum(mixture)
    assert spectrum(mixture.as_population()).cdf(1e3) == pytest.approx(1)


def test_shapes_order_and_ends():
    law = spectrum(centred([[1, 1, 30, 30]], [40]))
    x = np.array([[30, -1, 1], [np.inf, 1, 8]])
    assert_allclose(law.density(x), [[law.density(value) for value in row] for row in x])
    assert_array_equal(law.cdf([-np.inf, 0, 8, np.inf]), [0, 0, 0.5, 1])
    assert_array_equal(law.density(law.support), 0)
    assert_array_equal(law.quantile([1, 0, 0.5]), law.support.ravel()[[3, 0, 1]])
    assert isinstance(law.cdf(1), float)
    assert law.quantile([]).shape == (0,)


def test_bad_arguments_are_refused_by_name():
    law = spectrum(Mixture([[3, 0]], [1], [9]))
    with pytest.raises(ValueError, match=r"x\[1\]"):
        law.density([1, np.nan])
    with pytest.raises(ValueError, match=r"q\[0\] is 1.5"):
        law.quantile(1.5)
    for direction in [0, 0], [1, np.nan], [1, 2, 3]:
        with pytest.raises(ValueError, match="direction"):
            law.spikes[0].alignment(direction)
    with pytest.raises(ValueError, match="must be a Mixture"):
        spectrum(np.eye(3))


def test_the_result_is_immutable_picklable_and_shared_between_threads(rng):
    law, x = spectrum(Mixture([[3, 0, 0]], [1], [9])), np.linspace(0, 3, 50)
    copy = pickle.loads(pickle.dumps(law))
    assert repr(copy) == repr(law)
    assert "spikes: 10.37" in repr(law)
    assert not copy.support.flags.writeable and not copy.spikes[0].vector.flags.writeable
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(copy.density, [x] * 8)), [law.density(x)] * 8)

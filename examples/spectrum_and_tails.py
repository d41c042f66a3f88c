"""The spectrum of a two-class mixture over sampled eigenvalues, and a tail under its bound."""

import numpy as np
from _common import options, panels, save

import rmtfast

args = options(__doc__)
n, p, draws = (400, 40, 3) if args.small else (2400, 240, 20)
means = np.outer([-3, 3], np.eye(p)[-1])
variances = np.repeat([[0.5, 3.0], [1.5, 5.0]], p // 2, axis=1)
mixture = rmtfast.Mixture(means, variances, [n / 2, n / 2])
samples = (mixture.sample(seed)[0] for seed in range(draws))
eigenvalues = [np.linalg.eigvalsh(X.T @ X / n) for X in samples]

# The norm of a ReLU layer's output is a Lipschitz function of its Gaussian input.
inputs = np.random.default_rng(0).standard_normal((5000 * draws, 64))
layer = rmtfast.RandomFeatures(64, "relu", "orthogonal", random_state=0).fit(inputs)
norms = np.linalg.norm(layer.transform(inputs), axis=1)
bound = rmtfast.concentration.gaussian().layers([layer.weights_])

figure, (left, right) = panels(1, 2)
law = rmtfast.spectrum(mixture)
rmtfast.plot.spectrum(law, eigenvalues, ax=left).set_title(f"XᵀX/n, n = {n}, p = {p}")
rmtfast.plot.tails(bound, norms - norms.mean(), ax=right).set_title("norm of a ReLU layer")
print(law, bound, sep="\n")
save(figure, args.output)

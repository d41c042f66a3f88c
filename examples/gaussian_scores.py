"""The paper's Figure 2: a random network on N(0, I) against N(0, 2I), which no plane separates.

ReLU turns the difference in scale into one in mean. An odd activation such as erf cannot, and all
its scores are centred on zero. The theory uses only the inputs' law; the markers are real fits.
"""

from types import SimpleNamespace

import numpy as np
from _common import options, panels, save

import rmtfast

args = options(__doc__)
n, p, trials = (512, 32, 3) if args.small else (4096, 256, 10)
inputs = rmtfast.Mixture(np.zeros((2, p)), [1.0, 2.0], [n / 2, n / 2])
z = np.geomspace(1e-4, 1e4, 49)


def measure(layer, z):
    """The mean and covariance of held-out scores in each class, over fits on real features."""
    scores = []
    for trial in range(trials):
        (train, y), (test, truth) = inputs.sample(2 * trial), inputs.sample(2 * trial + 1)
        X = layer.transform(train)
        coef = rmtfast.ridge_path(X, np.eye(2)[y], z, fit_intercept=False).coef(z)
        scores.append([layer.transform(test[truth == a]) @ coef for a in (0, 1)])
    scores = np.concatenate(scores, axis=2).swapaxes(0, 1)  # z, class, sample, output
    centred = scores - scores.mean(axis=2, keepdims=True)
    covariance = centred.mT @ centred / scores.shape[2]
    return SimpleNamespace(z=z, score_mean=scores.mean(axis=2), score_cov=covariance)


figure, axes = panels(1, 2)
for activation, ax in zip(["relu", "erf"], axes, strict=True):
    layer = rmtfast.RandomFeatures(p, activation, "orthogonal", random_state=0).fit(inputs.means)
    theory = rmtfast.ridge_theory(layer.mixture(inputs), z, fixed_counts=True)
    measured = measure(layer, z[::3])
    rmtfast.plot.scores(theory, measured, ax=ax).set_title(f"{activation}, n = {n}, p = {p}")
    gap = np.abs(theory.score_mean[::3] - measured.score_mean).max()
    print(f"{activation}: mean scores are within {gap:.4f} of the theory")
save(figure, args.output)

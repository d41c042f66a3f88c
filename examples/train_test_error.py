"""The talk's training and test error of ridge regression on a random layer, against z.

Real images, even digits against odd, behave as if their features were Gaussian: the theory needs
only their class means and covariances. Those come from far more images than there are features,
so the plug-in bias is small.
"""

from types import SimpleNamespace

import numpy as np
from _common import load_images, options, panels, save

import rmtfast

args = options(__doc__, images=True)
images, labels = load_images(args.data)
p = min(len(images) // 40, 256)
n, trials = 2 * p, 10 if args.small else 100
X = rmtfast.RandomFeatures(p, "relu", random_state=0).fit_transform(images)
y = np.where(labels % 2, 1.0, -1.0)
z = np.geomspace(1e-4, 1e2, 49)

mixture = rmtfast.Mixture.from_samples(X, y, counts=[n * np.mean(y < 0), n * np.mean(y > 0)])
# The trials draw their training and test rows from X, so it is their population.
theory = rmtfast.ridge_theory(mixture.as_population(), z, targets=[[-1], [1]])

rng, errors = np.random.default_rng(0), []
for _ in range(trials):
    train, test = np.split(rng.permutation(len(X))[: n + 1000], [n])
    path = rmtfast.ridge_path(X[train], y[train], z[::3], fit_intercept=False)
    errors.append([path.train_mse, ((path.coef(path.z) @ X[test].T - y[test]) ** 2).mean(axis=1)])
mean, noise = np.mean(errors, axis=0), np.std(errors, axis=0) / np.sqrt(trials)
measured = SimpleNamespace(
    z=z[::3],
    train_mse=mean[0],
    test_mse=mean[1],
    standard_error=SimpleNamespace(train_mse=noise[0], test_mse=noise[1]),
)

figure, ax = panels(1, 1)
rmtfast.plot.errors(theory, measured, metric="loss", ax=ax).set_title(f"relu, n = {n}, p = {p}")
gap = np.abs(theory.test_mse[::3] / measured.test_mse - 1).max()
print(f"the theory's test error is within {gap:.1%} of the measured one")
save(figure, args.output)

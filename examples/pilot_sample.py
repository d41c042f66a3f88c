"""What one sample tells: the best z, the law of the scores, and what more data would buy."""

import numpy as np
from _common import load_images, options, panels, save

import rmtfast

args = options(__doc__, images=True)
images, labels = load_images(args.data)
n, p = (300, 64) if args.small else (min(len(images), 2000), 512)
rows = np.random.default_rng(0).permutation(len(images))[:n]
X = rmtfast.RandomFeatures(p, "relu", random_state=0).fit_transform(images[rows])
y = np.where(labels[rows] % 2, "odd", "even")
signs = np.where(y == "odd", 1.0, -1.0)

ridge = rmtfast.ridge_path(X, signs)
logistic = rmtfast.robust_path(X, y, np.geomspace(1e-4, 1, 13))
forecast = rmtfast.forecast(X, y, [n // 2, n, 2 * n, 4 * n, 8 * n])
print(rmtfast.concentration.diagnose(X, y), forecast, sep="\n\n")

figure, axes = panels(2, 2)
rmtfast.plot.path(ridge, ax=axes[0, 0]).set_title(f"ridge, n = {n}, p = {p}")
rmtfast.plot.path(logistic, ax=axes[0, 1]).set_title("logistic regression")
scores = ridge.loo_scores(ridge.best_z)
rmtfast.plot.histogram(scores, y, ax=axes[1, 0]).set_title("leave-one-out ridge scores")
rmtfast.plot.learning_curve(forecast, ax=axes[1, 1]).set_title("more data")
save(figure, args.output)

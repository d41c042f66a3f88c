"""The paper's Figure 1: scores of a random network on the digits 3 and 8, and the plug-in bias.

The theory wants population moments. Given the training set's own, it takes their noise for signal
and predicts scores that are too good. Leave-one-out, from the same samples, has no such bias.
"""

import numpy as np
from _common import load_images, options, panels, save

import rmtfast

args = options(__doc__, images=True)
images, labels = load_images(args.data)
rng = np.random.default_rng(0)
# Threes and eights alternate, so that the training and held-out parts are both balanced.
by_class = [rng.permutation(np.flatnonzero(labels == digit)) for digit in (3, 8)]
rows = np.ravel(list(zip(*by_class, strict=False)))
images, y = images[rows], (labels[rows] == 8).astype(int)
n = min(len(y) // 2, 2048)
p = 64 if args.small else min(784, 5 * n // 6)
z = np.geomspace(1e-4, 1e4, 9 if args.small else 17)

figure, axes = panels(2, 2, sharex=True, sharey="row")
for activation, (upper, lower) in zip(["relu", "erf"], axes.T, strict=True):
    X = rmtfast.RandomFeatures(p, activation, "orthogonal", random_state=0).fit_transform(images)
    # The figure shows the bias of taking these rows for the population.
    theory = rmtfast.ridge_theory(rmtfast.Mixture.from_samples(X[:n], y[:n]).as_population(), z)
    rmtfast.plot.scores(theory, ax=upper)
    lower.plot(z, theory.error_rate, color="black", label="plug-in theory")

    path = rmtfast.ridge_path(X[:n], np.eye(2)[y[:n]], z, fit_intercept=False)
    measurements = [
        ("leave-one-out", path.loo_scores(z), y[:n], "o", 0.89, "#009E73"),
        ("held out", X[n:] @ path.coef(z), y[n:], "x", 1.12, "#CC79A7"),
    ]
    for name, scores, truth, marker, offset, colour in measurements:
        threes, error = scores[:, truth == 0], (scores.argmax(axis=2) != truth).mean(axis=1)
        style = {"marker": marker, "markersize": 4, "color": colour, "linewidth": 0.9}
        for output in threes.T:
            bars = upper.errorbar(offset * z, output.mean(0), output.std(0), ls="none", **style)
        bars.set_label(name)
        noise = np.sqrt(error * (1 - error) / len(truth))
        lower.errorbar(offset * z, error, noise, label=name, **style)
        print(f"{activation}, z = {z[0]:g}: {name} error {error[0]:.1%}")
    print(f"{activation}, z = {z[0]:g}: plug-in theory {theory.error_rate[0]:.1%}")

    upper.get_legend().remove()
    upper.set(title=f"{activation}, n = {n}, p = {p}", xlabel="", ylabel="score of a 3 ± s.d.")
    lower.set(xlabel="regulariser $z$", ylabel="error rate ± standard error")
    lower.legend(loc="upper center", fontsize="small", edgecolor="none")

names = ["output “3”, plug-in theory", "output “8”, plug-in theory", "leave-one-out", "held out"]
handles = upper.get_legend_handles_labels()[0]
figure.legend(handles, names, loc="outside upper center", ncols=4, frameon=False)
save(figure, args.output)

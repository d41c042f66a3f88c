"""The error of a random network against its width: the theory, beside real networks."""

import numpy as np
from _common import load_images, options, panels, save

import rmtfast

args = options(__doc__, images=True)
images, labels = load_images(args.data)
n = 150 if args.small else min(len(images), 1000)
rows = np.random.default_rng(0).permutation(len(images))[:n]
S, y = images[rows], labels[rows]

widths = np.geomspace(n / 15, 4 * n, 19).astype(int)
theory = rmtfast.forecast_width(S, y, widths, layer=rmtfast.RandomFeatures(1))
print(theory)

drawn = widths[::3]
layers = [rmtfast.RandomFeatures(width, random_state=width) for width in drawn]
paths = [rmtfast.ridge_path(layer.fit_transform(S), y, classify=True) for layer in layers]

figure, axes = panels(1, 2)
measured = {"loss": "best_loss", "error_rate": "best_error_rate"}
for ax, (metric, field) in zip(axes, measured.items(), strict=True):
    ax.plot(drawn, [getattr(path, field) for path in paths], "ko", label="real networks")
    rmtfast.plot.width_curve(theory, metric=metric, ax=ax).set_title(f"ReLU, n = {n}")
save(figure, args.output)

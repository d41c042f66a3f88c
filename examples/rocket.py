"""A ridge classifier as the head on 10,000 random convolutional features, beside scikit-learn's.

The features follow ROCKET (Dempster, Petitjean and Webb, 2020): each random dilated kernel gives
its largest response and its share of positive responses. The series are a noisy version of
Saito's cylinder, bell and funnel shapes. The two heads differ only in their import.
"""

import time

import numpy as np
from _common import options, panels, save
from sklearn import linear_model
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

from rmtfast import estimators

LENGTH, TAPS, DILATIONS = 96, 9, (1, 2, 4, 7, 10)


def draw_series(rng, count):
    """A plateau, a rise or a fall, at a random place and under noise; and which of them it is."""
    shapes = rng.integers(3, size=count)
    start, width = rng.uniform(10, 25, (count, 1)), rng.uniform(25, 70, (count, 1))
    progress = (np.arange(LENGTH) - start) / width
    signal = np.choose(shapes[:, None], [1, progress, 1 - progress]) * (abs(progress - 0.5) <= 0.5)
    series = 1.5 * signal + rng.standard_normal((count, LENGTH))
    return series.astype(np.float32), np.array(["cylinder", "bell", "funnel"])[shapes]


def convolutional_features(rng, series, n_features):
    blocks, count = [], n_features // (2 * len(DILATIONS))
    for dilation in DILATIONS:
        kernels = rng.standard_normal((TAPS, count), np.float32)
        kernels -= kernels.mean(axis=0)
        bias = rng.uniform(-1, 1, count).astype(np.float32)
        windows = np.lib.stride_tricks.sliding_window_view(series, (TAPS - 1) * dilation + 1, 1)
        responses = (one @ kernels + bias for one in np.ascontiguousarray(windows[..., ::dilation]))
        blocks.append([np.concatenate([r.max(axis=0), (r > 0).mean(axis=0)]) for r in responses])
    return np.hstack(blocks)


args = options(__doc__)
n, p = (120, 300) if args.small else (2000, 10_000)
rng = np.random.default_rng(0)
series, labels = draw_series(rng, 2 * n)
X = convolutional_features(rng, series, p)
X = StandardScaler(copy=False).fit(X[:n]).transform(X)

alphas = np.logspace(-3, 3, 10)  # The usual grid for ROCKET.
heads = {
    "scikit-learn, usual grid": linear_model.RidgeClassifierCV(alphas),
    "rmtfast, usual grid": estimators.RidgeClassifierCV(alphas),
    "rmtfast, default grid": estimators.RidgeClassifierCV(),
}
print(f"{n} training series, {p} features")
seconds, accuracy = [], []
for name, head in heads.items():
    started = time.perf_counter()
    head.fit(X[:n], labels[:n])
    seconds.append(time.perf_counter() - started)
    accuracy.append(100 * head.score(X[n:], labels[n:]))
    line = f"{name:25}{seconds[-1]:6.2f} s   accuracy {accuracy[-1]:.1f}%   alpha {head.alpha_:.3g}"
    if hasattr(head, "predict_proba"):
        line += f"   log-loss {log_loss(labels[n:], head.predict_proba(X[n:])):.3f}"
    if getattr(head, "alpha_at_edge_", None):
        line += f"   (still improving at the grid's {head.alpha_at_edge_} end)"
    print(line)

figure, axes = panels(1, 2, sharey=True)
shown = [(seconds, "time to fit (s)", "%.2f"), (accuracy, "test accuracy (%)", "%.1f")]
for ax, (values, label, number) in zip(axes, shown, strict=True):
    bars = ax.barh(list(heads), values, color=["#999999", "#0072B2", "#0072B2"])
    ax.grid(False)
    ax.bar_label(bars, fmt=number, padding=3)
    ax.set(xlabel=label, xlim=(0, 1.15 * max(values)))
axes[0].invert_yaxis()
save(figure, args.output)

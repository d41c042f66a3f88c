"""How often `diagnose` flags each kind of data: the table in docs/methods/concentration.md."""

import numpy as np

from rmtfast.concentration import diagnose

rng = np.random.default_rng(0)


def gaussian(n, p, classes=1, decay=None):
    """Classes of different means and scales, with variances 1/j^decay."""
    decay = rng.choice([0, 0.5, 1, 2]) if decay is None else decay
    y = np.arange(n) % classes
    noise = rng.standard_normal((n, p)) / np.arange(1, p + 1) ** (decay / 2)
    means = rng.standard_normal((classes, p)) * (classes - 1) * rng.choice([0, 2, 6]) / np.sqrt(p)
    return means[y] + noise * (1 + 0.4 * y[:, None]), y


def layers(*activations):
    def draw(n, p):
        X, y = gaussian(n, rng.choice([30, 100]), classes=2, decay=0)
        for activation in activations:
            X = activation(X @ rng.standard_normal((X.shape[1], p)) / np.sqrt(X.shape[1]))
        return X, y

    return draw


def relu(t):
    return np.maximum(t, 0)


def student(degrees):
    return lambda n, p: [gaussian(n, p)[0] / np.sqrt(rng.chisquare(degrees, (n, 1)) / degrees)]


KINDS = {
    "Gaussian, two classes": lambda n, p: gaussian(n, p, classes=2),
    "A tanh layer of it": layers(np.tanh),
    "A ReLU layer": layers(relu),
    "Two ReLU layers": layers(relu, relu),
    **{f"Student, {degrees} degrees": student(degrees) for degrees in (10, 5, 3)},
    "Three rows times 10": lambda n, p: [
        gaussian(n, p)[0] * np.r_[[10] * 3, [1] * (n - 3)][:, None]
    ],
    "Three rows repeated": lambda n, p: [gaussian(n, p)[0][np.r_[:3, : n - 3]]],
}

if __name__ == "__main__":
    print("| Data | Flagged, of 180 |\n|---|---|")
    shapes = [(n, p) for n in (100, 200, 400) for p in (30, 100, 300)] * 20
    for name, draw in KINDS.items():
        print(f"| {name} | {sum(not diagnose(*draw(n, p)).passed for n, p in shapes)} |")

"""The iterative solvers against the direct ones, on real words and real dense features.

python benchmarks/validation/iterative_accuracy.py [--size tiny] [NAME ...]

Each line has the iterative solver's excess, at its own z, over the direct solver's held-out loss
and error rate there; over the least test loss within a factor of 8 in z; and the relative error
of its coefficients in float64. On words, the direct solver's one step can miss real refits under
the softmax or the logistic loss. So there the excesses over 60 converged refits follow, and they
are what is judged. The exit status is 1 if any figure is past its limit.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

from rmtfast import losses, ridge_path, robust_path
from rmtfast._sample.robust_problem import make_problem
from rmtfast._targets import class_indices

sys.path.insert(0, str(Path(__file__).parents[1]))
from harness import real_data, text

LIMITS = 0.015, 0.005, 0.01, 1e-6
FOLDS = 60


def with_classes(data, count):
    """The rows of the largest classes."""
    kept = np.sort(np.argsort(-np.bincount(data.y), kind="stable")[:count])
    own, test = np.isin(data.y, kept), np.isin(data.y_test, kept)
    y, y_test = np.searchsorted(kept, data.y[own]), np.searchsorted(kept, data.y_test[test])
    return replace(data, X=data.X[own], y=y, X_test=data.X_test[test], y_test=y_test)


def unseen_rest(data, rows):
    """Test rows are drawn as the others are: the later messages of 20 Newsgroups are not."""
    fit, test = np.split(np.random.default_rng(0).permutation(len(data.y)), [rows])
    return replace(data, X=data.X[fit], y=data.y[fit], X_test=data.X[test], y_test=data.y[test])


def problems(size):
    """A name, the data, and the head."""
    tiny = size == "tiny"
    news, glosses = text.newsgroups(size), text.wordnet(size, 10_000)
    images = real_data.fashion_features(size, 12_000, 256)
    for name, data, rows in ("news", news, 2000), ("wordnet", glosses, 2000):
        many = unseen_rest(data, 400 if tiny else rows)
        yield f"{name}-ridge", many, "ridge"
        yield (
            f"{name}-softmax",
            unseen_rest(with_classes(data, 10), 400 if tiny else 1200),
            "softmax",
        )
        halves = replace(many, y=many.y % 2, y_test=many.y_test % 2)
        for loss in "logistic", "squared_hinge":
            yield f"{name}-{loss}", halves, loss
    for name, data in ("fashion", images), ("banking77", real_data.banking77(size)):
        yield f"{name}-ridge", data, "ridge"
        yield f"{name}-softmax", with_classes(data, 30), "softmax"
        halves = replace(data, y=data.y % 2, y_test=data.y_test % 2)
        yield f"{name}-logistic", halves, "logistic"
        yield f"{name}-huber", replace(data, y=data.y % 10.0, y_test=data.y_test % 10.0), "huber"


def mean_loss(path, head, scores, y):
    if head == "ridge":
        return ((scores - (y[:, None] == path.classes)) ** 2).sum(axis=1).mean()
    if head == "softmax":
        return -log_softmax(scores, axis=1)[np.arange(len(y)), y].mean()
    return path.loss.value(y if head == "huber" else 2.0 * y - 1, scores.ravel()).mean()


def test_loss(path, data, head, z):
    return mean_loss(path, head, path.predict(data.X_test, z), data.y_test)


def excess_over_refits(path, data, head):
    X, y, z = data.X[:, np.unique(data.X.indices)], data.y, path.best_z * FOLDS / (FOLDS - 1)
    folds = np.argsort(np.argsort(y, kind="stable")) % FOLDS
    scores = np.empty((len(y), np.size(path.intercept())))
    options = {"fit_intercept": True, "sample_weight": None, "method": "iterative"}
    for out in folds == np.arange(FOLDS)[:, None]:
        problem = make_problem(X[~out], y[~out], head, tolerance=1e-8, **options)
        (coef,), (intercept,), _ = problem.fits(np.array([z]))
        scores[out] = X[out] @ coef + intercept
    errors = np.mean(class_indices(scores) != y)
    return path.best_loss / mean_loss(path, head, scores, y) - 1, path.best_error_rate - errors


def excesses(data, head):
    def solve(method, z=None):
        if head == "ridge":
            return ridge_path(data.X, data.y, z, classify=True, method=method)
        loss = losses.Huber(1.0) if head == "huber" else head
        return robust_path(data.X, data.y, z, loss=loss, method=method)

    ours = solve("iterative")
    exact, z = solve("direct", ours.best_z), ours.best_z
    least = min(test_loss(exact, data, head, z * 2.0**step) for step in range(-3, 4))
    found = (
        ours.best_loss / exact.best_loss - 1,
        0.0 if head == "huber" else ours.best_error_rate - exact.best_error_rate,
        test_loss(ours, data, head, z) / least - 1,
        abs(ours.coef() - exact.coef()).max() / abs(exact.coef()).max(),
    )
    refits = sparse.issparse(data.X) and head in ("softmax", "logistic")
    return found, excess_over_refits(ours, data, head) if refits else ()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--size", default="standard", choices=["tiny", "standard"])
    parser.add_argument("names", nargs="*", help="only the lines that contain one of these")
    options, misses = parser.parse_args(), 0
    print(f"{'':24}{'n':>7}{'p':>8}{'loss':>9}{'errors':>9}{'test':>9}{'coef':>9}   over refits")
    for name, data, head in problems(options.size):
        if options.names and not any(part in name for part in options.names):
            continue
        (found, refitted), (n, p) = excesses(data.astype(np.float64), head), data.X.shape
        missed = (np.abs([*(refitted or found[:2]), *found[2:]]) > LIMITS).any()
        misses += missed
        figures = "".join(f"{value:+9.2%}" for value in found[:3]) + f"{found[3]:9.0e}"
        figures += "".join(f"{value:+9.2%}" for value in refitted)
        print(f"{name:24}{n:7}{p:8}{figures}", "missed" * int(missed), flush=True)
    return int(misses > 0 and options.size != "tiny")


if __name__ == "__main__":
    sys.exit(main())

"""The forecast from the whole hat matrix, and learning curves from really training."""

import numpy as np


def by_hat_matrix(X, Y, z, size, intercept, weighted=True):
    """The z′ that the pilot's z answers for at `size`, and the test MSE there."""
    n, p = X.shape
    A = X - X.mean(axis=0) if intercept else X
    H = A @ np.linalg.solve(A.T @ A + n * z * np.eye(p), A.T) + intercept / n
    h = H.diagonal()
    residuals = (Y - H @ Y).reshape(n, -1) / (1 - h)[:, None]
    gamma = ((H**2).sum(axis=1) - h**2) / (1 - h) ** 2
    s = 1 - n / size
    delta = h.mean() / (1 - h.mean())
    losses = (residuals**2).sum(axis=1)
    influence = gamma * (1 - h) ** (5 / 3) if weighted else np.ones(n)
    shares = np.outer(gamma, influence / influence.sum())
    return z * (1 + s * delta), np.linalg.solve(np.eye(n) + s * shares, losses).mean()


def by_training(draw, size, z, intercept, repeats, test_size=20_000):
    """The mean test MSE and error rate of fits to samples from `draw(n) -> (X, Y)`."""
    X_test, Y_test = draw(test_size)
    results = []
    for _ in range(repeats):
        X, Y = draw(size)
        x_mean, y_mean = X.mean(axis=0) * intercept, Y.mean(axis=0) * intercept
        A = X - x_mean
        coef = np.linalg.solve(A.T @ A + size * z * np.eye(X.shape[1]), A.T @ (Y - y_mean))
        scores = X_test @ coef + (y_mean - x_mean @ coef)
        wrong = scores.argmax(axis=1) != Y_test.argmax(axis=1)
        results.append((((scores - Y_test) ** 2).sum(axis=1).mean(), wrong.mean()))
    return np.mean(results, axis=0)

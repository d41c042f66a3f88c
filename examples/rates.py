"""How fast the resolvent and the logistic fit settle on their theory as n grows, with p = n/2.

Left, the three statements of the paper's Theorem 1. Right, the talk's two: a projection of β
concentrates, and a training score is ξ of its leave-one-out score. Each slope is fitted.
"""

import numpy as np
from _common import options, panels, save

import rmtfast

args = options(__doc__)
sizes, trials = ([16, 32, 64, 128], 30) if args.small else ([32, 64, 128, 256, 512], 200)
z = 0.1


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def resolvent_gaps(n, p):
    variances = np.repeat([[1.0, 3.0], [2.0, 0.5]], p // 2, axis=1)
    mixture = rmtfast.Mixture(np.zeros((2, p)), variances, [n / 2, n / 2])
    equivalent = np.diag(rmtfast.deterministic_equivalent(mixture, z).matrix(z))
    draws = (rmtfast.Resolvent(mixture.sample(seed)[0], z) for seed in range(trials))
    gaps = np.array([np.diag(Q.matrix()) - equivalent for Q in draws])
    # By symmetry E Q is diagonal, and constant on each half. Averaging there removes the Monte
    # Carlo noise, which would swamp the norm of the plain mean of Q.
    bias = np.abs(gaps.reshape(trials, 2, -1).mean(axis=(0, 2))).max()
    return {"uᵀ(Q − Q̄)u": rms(gaps), "tr(Q − Q̄)/p": rms(gaps.mean(axis=1)), "‖EQ − Q̄‖": bias}


def logistic_coef(X, y, z):
    """With no intercept, as in the theory."""
    return rmtfast.robust_path(X, y, z, fit_intercept=False).coef(z)


def logistic_gaps(n, p):
    mean = np.eye(p)[0]
    mixture = rmtfast.Mixture([-mean, mean], [1.0, 1.0], [n / 2, n / 2])
    kappa = rmtfast.robust_theory(mixture, z).kappa[0]
    coefs, gaps = [], []
    for seed in range(trials):
        X, classes = mixture.sample(seed)
        y = 2.0 * classes - 1
        coefs.append(logistic_coef(X, y, z))
        z_without = z * n / (n - 1)  # Leaving a sample out keeps n·z.
        left_out = X[0] @ logistic_coef(X[1:], y[1:], z_without)
        gaps.append(X[0] @ coefs[-1] - rmtfast.xi(left_out, kappa, y=y[0]))
    return {"uᵀ(β − Eβ)": rms(np.std(coefs, axis=0)), r"$x_i^T β − ξ(x_i^T β_{-i})$": rms(gaps)}


figure, axes = panels(1, 2)
styles = [("o-", "#0072B2"), ("s--", "#D55E00"), ("^-.", "#009E73")]
for measure, title, ax in zip(
    [resolvent_gaps, logistic_gaps], ["resolvent", "logistic regression"], axes, strict=True
):
    table = [measure(n, n // 2) for n in sizes]
    for name, (style, colour) in zip(table[0], styles, strict=False):
        gaps = [row[name] for row in table]
        slope = np.polyfit(np.log(sizes), np.log(gaps), 1)[0]
        ax.loglog(sizes, gaps, style, color=colour, label=f"{name}: slope {slope:.2f}")
        print(f"{name}: slope {slope:.2f}")
    ax.set_xticks(sizes, sizes)
    ax.set_xticks([], minor=True)
    ax.set(title=title, xlabel="samples $n$", ylabel="root-mean-square size")
    ax.legend(fontsize="small", edgecolor="none")
save(figure, args.output)

"""The talk's last figure, after Mai, Liao and Couillet: the error of logistic regression against z.

With x ~ N(yμ, 2I) the strongest regularisation is best. With one noisy direction it is not.
"""

import numpy as np
from _common import options, panels, save

import rmtfast

args = options(__doc__)
n, p, trials = 512, 128, 4 if args.small else 200
mean = np.r_[1.0, 1.0, np.zeros(p - 2)]
variances = {"Σ = 2I": np.full(p, 2.0), "Σ = diag(1, 5, 1, …)": np.r_[1.0, 5.0, np.ones(p - 2)]}
z = 2.0 ** np.linspace(-7, 7, 57)  # The talk's λ is 2z.

figure, axes = panels(1, 2, sharey=True)
for (title, variance), ax in zip(variances.items(), axes, strict=True):
    mixture = rmtfast.Mixture([-mean, mean], [variance, variance], [n / 2, n / 2])
    theory = rmtfast.robust_theory(mixture, z, loss="logistic")
    simulation = rmtfast.simulate(mixture, z[::4], trials=trials, loss="logistic")
    rmtfast.plot.errors(theory, simulation, training=False, ax=ax).set_title(title)
    ax.legend(loc="upper center", fontsize="small", edgecolor="none")
    best = theory.error_rate.argmin()
    print(f"{title}: the least error is {theory.error_rate[best]:.4f}, at z = {z[best]:.3g}")
axes[0].set_ylim(top=0.23)
save(figure, args.output)

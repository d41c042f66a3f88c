"""The ways in which a careful user would run a peer."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from joblib import Parallel, cpu_count, delayed
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from .baseline import Work


def on_threads(threads: int, work: Work) -> Work:
    """The same work, with BLAS and OpenMP held to so many threads."""

    def limited() -> Any:
        with threadpool_limits(threads):
            return work()

    return limited


def at_its_best(fit: Callable[..., Any], solvers: Sequence[str]) -> dict[str, Work]:
    """Contenders for `fastest`: `fit(solver=…, n_jobs=…)` for each solver and use of the cores.

    A slow contender is stopped once it has lost, so name the likely winner first. The worker
    processes are started here, outside the timing.
    """
    cores = cpu_count()
    Parallel(cores)(delayed(LogisticRegression)() for _ in range(4 * cores))
    in_processes, in_one = {}, {}
    for solver in solvers:
        alone = partial(fit, solver=solver, n_jobs=None)
        in_processes[f"{solver}, n_jobs={cores}"] = partial(fit, solver=solver, n_jobs=cores)
        in_one[f"{solver}, one thread"] = on_threads(1, alone)
        in_one[f"{solver}, default threads"] = alone
    return in_processes | in_one

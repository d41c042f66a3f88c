"""A simulation's trials, spread over the workers."""

from typing import Any

import dask
import distributed
from numpy.typing import ArrayLike

from .._runtime import Progress, reporting
from .._simulate import Simulation, SimulationPlan, plan_simulation
from .._theory.mixture import Mixture
from ._cluster import compute, current_client, one_blas_thread

_MOST_TASKS = 256


def simulate(
    mixture: Mixture,
    z: ArrayLike | None = None,
    *,
    trials: int,
    client: distributed.Client | None = None,
    progress: Progress = None,
    **options: Any,
) -> Simulation:
    """`rmtfast.simulate`, with its other options. A seed gives one result on any cluster.

    Parameters
    ----------
    mixture, z, trials, progress, **options
        As for `rmtfast.simulate`.
    client : distributed.Client, optional
        By default, the current one.
    """
    plan = plan_simulation(mixture, z, trials=trials, **options)
    shared, count = dask.delayed(plan, traverse=False), min(plan.trials, _MOST_TASKS)
    tasks = [dask.delayed(_run)(shared, first, count) for first in range(count)]
    with reporting(progress) as listener:
        parts = compute(tasks, current_client(client), "simulating", listener)
    return plan.summarise({trial: outcome for part in parts for trial, outcome in part.items()})


def _run(plan: SimulationPlan, first: int, step: int) -> Any:
    with one_blas_thread():
        return plan.run(range(first, plan.trials, step))

"""The facts that every result of one run shares."""

from pathlib import Path
from typing import Any

import numpy as np
from pytest_benchmark.plugin import get_cpu_info
from pytest_benchmark.utils import get_commit_info
from scipy.linalg.blas import dgemm
from threadpoolctl import threadpool_info

from .measure import first_run, pause

_DGEMM_ORDER = 2048
_DGEMM_ROUNDS = 6


def describe_machine() -> dict[str, Any]:
    """Commit, CPU, and the BLAS that rmtfast calls (SciPy's), with its threads and DGEMM rate."""
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    pools.sort(key=lambda pool: not Path(pool["filepath"]).parent.name.startswith("scipy"))
    blas = pools[0] if pools else {}
    parts = [blas.get(key) for key in ("internal_api", "version", "architecture")]
    commit = get_commit_info()
    return {
        "commit": commit["id"][:12] + ("+" if commit["dirty"] else ""),
        "cpu": get_cpu_info().get("brand_raw", "unknown"),
        "blas": " ".join(filter(None, parts)) or "unknown",
        "threads": blas.get("num_threads"),
        "dgemm_gflops": _dgemm_gflops(),
    }


def _dgemm_gflops() -> float:
    """A ceiling, so the best round and not the median."""
    a = np.random.default_rng(0).standard_normal((_DGEMM_ORDER, _DGEMM_ORDER)).T
    out = np.zeros_like(a)
    pause()
    runs = [first_run(lambda: dgemm(1.0, a, a, c=out, overwrite_c=1)) for _ in range(_DGEMM_ROUNDS)]
    return 2 * _DGEMM_ORDER**3 / min(run.seconds for run in runs) / 1e9

"""Our function and its baselines, checked against each other and timed in one run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from pytest_benchmark.fixture import BenchmarkFixture

from .baseline import Baseline, Check, Work
from .measure import FirstRun, Overdue, first_run, median_seconds, pause, time_limit
from .real_data import Split

FORMAT_VERSION = 1


@dataclass(frozen=True)
class SideBySide:
    """The `side_by_side` fixture. With no `machine`, everything runs once and nothing is timed."""

    benchmark: BenchmarkFixture
    size: str
    machine: Mapping[str, Any] | None

    def __call__(
        self,
        ours: Work,
        baselines: Mapping[str, Baseline] | None = None,
        *,
        check: Check | None = None,
        data: Split | None = None,
        test_loss: Callable[[Any], float] | None = None,
        n: int | None = None,
        p: int | None = None,
        flops: float | None = None,
        slow: bool = False,
        series: str | None = None,
        **extra_info: Any,
    ) -> Any:
        """Check `ours` against each baseline, time them all, and return our answer.

            from harness import Baseline, agree, fastest

            def test_ridge_path(side_by_side, sized):
                n, p = sized(tiny=(64, 16), standard=(8192, 2048))
                X, Y = ...
                side_by_side(
                    lambda: ridge_path(X, Y, z).loo_mse,
                    {
                        "RidgeCV": Baseline(lambda: ridge_cv(X, Y, z), target=40, slow=True),
                        "NumPy": fastest({"eigh": by_eigh, "svd": by_svd}, target=1.3),
                    },
                    check=agree(rtol=1e-8), n=n, p=p, flops=3 * n * p**2,
                )

        check: `check(our_answer, their_answer)` raises, or returns False, if they differ.
        data: the real data that are fitted. They give n and p, and their name is shown.
        test_loss: of an answer, ours or theirs. It is shown beside each time, and is not timed.
        flops: of one call of `ours`, for GFLOP/s and the share of the DGEMM rate.
        slow: run `ours` only once.
        series: benchmarks that share it form one curve of throughput against n and p in the
            dashboard. By default, the cases of one test function do.
        Other keywords are stored in `extra_info` as given. Call this once in a test.
        """
        baselines = baselines or {}
        if data is not None:
            n, p = data.X.shape
        first = self._timed_once(ours) if slow and self.machine else self._first_run(ours)
        our_loss = test_loss and float(test_loss(first.answer))
        compared = {
            name: self._compare(name, baseline, baseline.check or check, first.answer, test_loss)
            for name, baseline in baselines.items()
        }
        if self.machine is None:
            self.benchmark.pedantic(lambda: None)  # marks the fixture as used
            return first.answer

        if not slow:
            pause()
            rounds, calls = first.plan()
            self.benchmark.pedantic(ours, rounds=rounds, iterations=calls)
        seconds = self.benchmark.stats["median"]
        for name, record in compared.items():
            record["ratio"] = baselines[name].scale * record["seconds"] / seconds
        gflops = None if flops is None else flops / seconds / 1e9
        self.benchmark.extra_info.update(
            **self.machine,
            format_version=FORMAT_VERSION,
            size=self.size,
            series=series or self.benchmark.name.partition("[")[0].removeprefix("test_"),
            data=data and data.name,
            test_loss=our_loss,
            n=None if n is None else int(n),
            p=None if p is None else int(p),
            seconds=seconds,
            gflops=gflops,
            dgemm_share=None if gflops is None else gflops / self.machine["dgemm_gflops"],
            peak_bytes=first.peak_bytes,
            baselines=compared,
            **extra_info,
        )
        return first.answer

    def _timed_once(self, work: Work) -> FirstRun:
        """Cold, as a slow baseline is."""
        pause()
        return self.benchmark.pedantic(first_run, (work,), rounds=1, iterations=1)

    def _first_run(self, work: Work) -> FirstRun:
        if self.machine is None:
            return FirstRun(work(), 0.0, None)
        pause()
        return first_run(work)

    def _compare(
        self,
        name: str,
        baseline: Baseline,
        check: Check | None,
        answer: Any,
        test_loss: Callable[[Any], float] | None,
    ) -> dict[str, Any]:
        if check is None:
            raise TypeError(f"baseline {name!r} needs a check that it gives our answer")
        contenders = baseline.run if isinstance(baseline.run, Mapping) else {name: baseline.run}
        seconds, peaks, losses = {}, {}, {}
        for contender, work in contenders.items():
            # A slow contender is stopped once it can no longer be the fastest.
            racing = baseline.slow and seconds and self.machine is not None
            try:
                with time_limit(min(seconds.values()) + 2 if racing else None):
                    first = self._first_run(work)
            except Overdue:
                continue
            try:
                verdict = check(answer, first.answer)
                assert verdict is None or np.all(verdict)
            except AssertionError as error:
                raise AssertionError(f"{contender} gives another answer. {error}") from error
            once = baseline.slow or self.machine is None
            seconds[contender] = first.seconds if once else median_seconds(work, first)
            peaks[contender] = first.peak_bytes
            losses[contender] = test_loss and float(test_loss(first.answer))
        winner = min(seconds, key=seconds.__getitem__)
        return {
            "seconds": seconds[winner],
            "peak_bytes": peaks[winner],
            "test_loss": losses[winner],
            "target": baseline.target,
            "scale": baseline.scale,
            "contenders": seconds,
        }

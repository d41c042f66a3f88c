"""How much of each large kernel's work one core does while the other waits.

python benchmarks/serial_share.py [KERNEL...] [--runs N]

It needs two otherwise idle cores and Linux's `perf`. Both our threads and BLAS's spin while they
wait, so processor time cannot show this. A sample counts as work unless it is in such a wait. With
W seconds of work in T of wall time, the share is (2T − W)/W: serial code, and uneven tasks too.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import bench_threads
import rmtfast
from bench_ridge_path import ours, sparse_problem
from harness import real_data
from harness.measure import pause

SAMPLES_PER_SECOND = 2000
WAITING = re.compile(r"sched_yield|vdso|clock_gettime|steady_clock|blas_thread_server|async_wait")


def sparse_ridge_path(rng, shrink):
    return ours(*sparse_problem(10_000 // shrink, 2300 // shrink, 0.005))


def analyze(rng, shrink):
    data = real_data.fashion_features("standard", 7000 // shrink, 1800 // shrink)
    return lambda: rmtfast.analyze(data.X, data.y, loss="squared", features=0)


def features(rng, shrink):
    X = rng.standard_normal((32_768 // shrink, 256))
    layer = rmtfast.RandomFeatures(2048 // shrink, random_state=0).fit(X)
    return lambda: layer.transform(X)


KERNELS = {
    kernel.__name__: kernel
    for kernel in [*bench_threads.TARGETS, sparse_ridge_path, analyze, features]
}


def print_spans(name, runs):
    """Each run's start and end, on the clock that perf is told to use."""
    work = KERNELS[name](np.random.default_rng(0), 1)
    with threadpool_limits(2):
        for _ in range(runs):
            pause()
            start = time.monotonic()
            work()
            print(start, time.monotonic())


def working_times(record):
    """The time of each sample that is no wait. Of the kernel's code, only page faults are work."""
    command = ["perf", "script", "-i", record, "-F", "time,ip,sym,dso"]
    samples = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for sample in samples.strip().split("\n\n"):
        stamp, _, stack = sample.partition(":")
        leaf = stack.strip().partition("\n")[0]
        if "page_fault" in stack or not ("kernel.kallsyms" in leaf or WAITING.search(leaf)):
            yield float(stamp)


def serial_shares(name, runs):
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder, "perf.data")
        command = ["perf", "record", "-q", "-g", "-k", "CLOCK_MONOTONIC", "-o", record]
        command += ["-e", "cpu-clock", "-F", f"{SAMPLES_PER_SECOND}", sys.executable, __file__]
        command += [name, "--runs", f"{runs}", "--recorded"]
        spans = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        times = np.fromiter(working_times(record), float)
    for start, end in np.loadtxt(spans.splitlines(), ndmin=2):
        work = np.count_nonzero((start <= times) & (times <= end)) / SAMPLES_PER_SECOND
        yield 2 * (end - start) / work - 1


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help=", ".join(KERNELS))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--recorded", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.kernels) - set(KERNELS):
        parser.error(f"KERNEL must be one of {', '.join(KERNELS)}, but is {unknown.pop()}")
    if args.recorded:
        return print_spans(args.kernels[0], args.runs)
    for name in args.kernels or KERNELS:
        shares = list(serial_shares(name, args.runs))
        print(f"{name}: {statistics.median(shares):.1%} ({min(shares):.1%} to {max(shares):.1%})")


if __name__ == "__main__":
    main()

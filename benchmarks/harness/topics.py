"""The headings under which the dashboard and the summary show the benchmarks."""

# Each topic's benchmarks, as "file" or "file:start of the name". The longest match decides.
TOPICS = {
    "The whole job": ("analyze", "out_of_core:analyze", "estimators:ridge_classifier_against"),
    "Ridge path": ("ridge_path", "out_of_core"),
    "Estimators": ("estimators",),
    "Many outputs": ("ridge_outputs",),
    "Kernels": ("ridge_outputs:kernel",),
    "Large n and p": ("iterative_ridge", "iterative_convex"),
    "On a cluster": ("dask",),
    "Softmax": ("softmax",),
    "Other losses": ("robust_path",),
    "Forecasts in size": ("forecast",),
    "Forecasts in width": ("forecast:forecast_width",),
    "Random features": ("features",),
    "Resolvent": ("resolvent",),
    "Theory": ("theory", "robust_theory", "spectrum"),
    "Threads": ("threads",),
}


def topic_of(file: str, name: str) -> str:
    """A file that no topic lists is a topic of its own."""
    matches = {
        len(start): topic
        for topic, patterns in TOPICS.items()
        for own_file, _, start in (pattern.partition(":") for pattern in patterns)
        if own_file == file and name.startswith(start)
    }
    return matches[max(matches)] if matches else file

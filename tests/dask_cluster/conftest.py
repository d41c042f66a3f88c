import pytest


@pytest.fixture(scope="module")
def client():
    """Two worker processes on this machine."""
    dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "allowed_failures": 10},
    )
    # On a busy machine, a killed worker takes longer to come back than the cluster would wait.
    patience = dask.config.set({"distributed.deploy.lost-worker-timeout": "10 minutes"})
    with patience, cluster, distributed.Client(cluster) as client:
        yield client

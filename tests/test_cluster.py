"""Everything that takes n_jobs gives the same result on a real Dask cluster."""

import pickle

import dask.array as da
import joblib
import numpy as np
import pytest
from dask.distributed import Client, LocalCluster, get_task_stream
from joblib.parallel import ThreadingBackend
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from distopt_sklearn import EMGMM, EvolutionaryGMM, FamilyMixture, MixtureDiscretizer, MixtureSelector, SubgroupScreen
from distopt_sklearn.datasets import make_mixture
from distopt_sklearn.inference import bootstrap, goodness_of_fit

X = make_mixture(300, means=[0, 4, 9], random_state=0)[0]
rng = np.random.default_rng(0)
WIDE = rng.normal(size=(60, 1100)) + 5 * (rng.random((60, 1100)) < 0.4)
ROUNDING = 1e-9  # as docs/wide-tables.md states
JOBS = {
    "table": lambda n_jobs: EMGMM(2, n_init=64, n_jobs=n_jobs, random_state=0).fit(WIDE[:, :3]).means_,
    "families": lambda n_jobs: FamilyMixture(n_init=96, n_jobs=n_jobs, random_state=0).fit(WIDE[:, :3]).weights_,
    "evolution": lambda n_jobs: EvolutionaryGMM(3, n_init=64, n_jobs=n_jobs, random_state=0).fit(X).means_,
    "em": lambda n_jobs: EMGMM(3, n_init=64, n_jobs=n_jobs, random_state=0).fit(X).means_,
    "bootstrap": lambda n_jobs: bootstrap(EvolutionaryGMM(3, random_state=0), X, n_jobs=n_jobs, random_state=0).stds,
    "goodness": lambda n_jobs: (
        goodness_of_fit(EMGMM(3, random_state=0), X, n_resamples=70, n_jobs=n_jobs, random_state=0).null_distribution
    ),
    "selector": lambda n_jobs: MixtureSelector(None, 3, "bic", n_jobs=n_jobs, random_state=0).fit(X).means_,
    "screen": lambda n_jobs: SubgroupScreen(n_jobs=n_jobs).fit(WIDE).results_["adjusted_pvalue"],
    "discretizer": lambda n_jobs: MixtureDiscretizer(n_jobs=n_jobs, random_state=0).fit(WIDE[:, :200]).boundaries_,
    "search": lambda n_jobs: (
        GridSearchCV(EvolutionaryGMM(random_state=0), {"n_components": [2, 3]}, n_jobs=n_jobs)
        .fit(X)
        .cv_results_["mean_test_score"]
    ),
}


@pytest.fixture(scope="module")
def client():
    local = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with local, Client(local) as client:
        yield client


@pytest.mark.parametrize("name", JOBS)
def test_a_cluster_gives_the_serial_result(client, name):
    with joblib.parallel_config(backend="dask"), get_task_stream(client) as stream:
        remote = JOBS[name](-1)
    assert len(stream.data) >= 2
    assert_allclose(remote, JOBS[name](1), rtol=ROUNDING)


@pytest.mark.parametrize("setting", [{"backend": "multiprocessing"}, {"require": "sharedmem"}], ids=str)
@pytest.mark.parametrize("name", JOBS)
def test_any_joblib_setting_gives_the_serial_result(name, setting):
    with joblib.parallel_config(**setting):
        shared = JOBS[name](2)
    assert_allclose(shared, JOBS[name](1), rtol=ROUNDING)


@pytest.mark.parametrize("name", ["screen", "table", "families"])
def test_the_number_of_blas_threads_changes_nothing(name):
    with threadpool_limits(1):
        single = JOBS[name](1)
    with threadpool_limits(2):
        assert_allclose(JOBS[name](1), single, rtol=ROUNDING)


@pytest.mark.parametrize("Estimator", [SubgroupScreen, MixtureDiscretizer])
def test_each_task_carries_only_its_own_columns(Estimator):
    sizes = []

    class Weighing(ThreadingBackend):
        def submit(self, func, callback=None):
            sizes.append(len(pickle.dumps(func.items)))
            return self._get_pool().apply_async(func, callback=callback, error_callback=callback)

        apply_async = submit  # joblib's name for it before 1.5

    with joblib.parallel_config(backend=Weighing()):
        Estimator(n_jobs=2).fit(WIDE)
    assert len(sizes) >= 2
    assert sum(sizes) < 1.1 * WIDE.nbytes


def test_a_column_too_long_for_memory_is_fitted_by_its_histogram(client):
    draws = da.random.default_rng(0)
    column = draws.normal(size=2_000_000, chunks=250_000) + 4 * (draws.random(2_000_000, chunks=250_000) < 0.3)
    edges = np.r_[-np.inf, np.linspace(-4, 8, 200), np.inf]
    model = EvolutionaryGMM(random_state=0).fit_histogram(da.histogram(column, edges)[0].compute(), edges)
    assert_allclose(model.boundaries_, [2 + np.log(7 / 3) / 4], atol=0.01)

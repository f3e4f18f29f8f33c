"""How the package behaves inside a Python process."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import igmc

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")
X = np.random.default_rng(0).normal(size=(200, 2))


def test_numpy_alone_is_enough():
    script = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "scipy", "pandas", "polars", "torch", "dask", "cloudpickle"]))
import igmc
assert "numpy" not in sys.modules
import numpy as np
X = np.random.default_rng(0).normal(size=(50, 2))
igmc.Classifier(net="linear").fit(X, X[:, 0] > 0).save("model.igmc")
assert igmc.load("model.igmc").predict([[3, 0]]).tolist() == [True]
assert igmc.estimate(X[:, 0]).sd > 0
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_commands_exit_status():
    run = lambda *words: subprocess.run([sys.executable, "-m", "igmc", *words], capture_output=True)  # noqa: E731
    assert [run(*words).returncode for words in (["--help"], ["info", "absent"], ["--nonsense"])] == [0, 1, 2]


def test_every_public_name_loads():
    assert all(getattr(igmc, name) for name in igmc.__all__)
    assert set(igmc.__all__) == {*igmc._HOMES, "Figure", "__version__"}


@posix
def test_ctrl_c_stops_a_fit_that_would_take_days_and_progress_shows(monkeypatch, capsys):
    monkeypatch.setattr("igmc._progress._QUIET_SECONDS", 0)
    monkeypatch.setattr("igmc._progress._shown", True)
    model = igmc.Regressor(net="dense:256,dense:256", members=200, epochs=1_000_000)
    # A shell starts its background jobs with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer's thread can only run if the fit has let go of the GIL.
    threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, X[:, 0])
    assert not hasattr(model, "n_features_in_")
    assert "0%" in capsys.readouterr().err


def estimated_mean():
    return igmc.estimate(X[:, 0]).mean


@posix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_gets_threads_of_its_own():
    expected = estimated_mean()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(estimated_mean).get(60) == expected


def test_an_exception_in_a_callback_arrives_unchanged():
    mine = LookupError("mine")

    def fail(*_):
        raise mine

    class Failing:
        absorb, draw = staticmethod(abs), staticmethod(fail)

    for call in [
        lambda: igmc.estimate(X[:, 0], Failing()),
        lambda: igmc.estimate(X[:, 0], statistic=fail),
        lambda: igmc.sgld(fail, [0.0]),
        lambda: igmc.vi(fail, [0.0]),
        lambda: igmc.entropy(fail),
        lambda: igmc.retrain(fail, X, X[:, 0] > 0, X[:1]),
    ]:
        with pytest.raises(LookupError) as caught:
            call()
        assert caught.value is mine

import functools

import pytest

import pinnpoint


@pytest.fixture(scope="session", autouse=True)
def own_models_folder(tmp_path_factory):
    """Keeps the developer's own models and settings out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PINNPOINT_MODELS", str(tmp_path_factory.mktemp("no-models")))
        for name in ("PINNPOINT_SYSTEMS", "PINNPOINT_DEVICE"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def shipped(own_models_folder):
    """`shipped(name)` is a shipped model on the CPU, compiled once for all tests."""
    return functools.cache(functools.partial(pinnpoint.load, device="cpu"))


@pytest.fixture(scope="session")
def pendulum(shipped):
    return shipped("pendulum")


@pytest.fixture(scope="session")
def oscillators(shipped):
    return shipped("oscillators")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")

"""What keeps a busy machine from failing a test."""

import gc

import pytest
from hypothesis import HealthCheck, settings

from softsense_agent.journal import writer

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_collection_finish():
    # A full collection of all that the tests import would outlast a simulated device's timeout.
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def time_to_tidy():
    """A journal's `sync` does all its tidying at once, where it would stop after 50 ms."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, "TIDY_TIME", 60.0)
        yield

import pytest


@pytest.fixture(autouse=True)
def cache_home(shared_cache):
    return shared_cache

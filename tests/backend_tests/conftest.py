import pytest

import backend


@pytest.fixture(scope="session")
def generator():
    return backend.Generator()

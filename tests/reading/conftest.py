import functools

import pytest

from tests.support.plant_files import read_files


@pytest.fixture
def read(tmp_path):
    return functools.partial(read_files, tmp_path)

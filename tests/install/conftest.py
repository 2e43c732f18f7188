import re
import sysconfig
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.support.commands import ROOT
from tests.support.wheels import edited_wheel


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """The real wheel, made to borrow its libraries from this environment, so no index is needed."""
    folder = tmp_path_factory.mktemp("wheel")
    path = Path(next(WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])))
    needs_nothing = {"METADATA": lambda text: re.sub(r"(?m)^Requires-Dist: .*\n", "", text)}
    path.write_bytes(edited_wheel(path.read_bytes(), needs_nothing))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("borrowed.pth", sysconfig.get_path("purelib"))
    return path

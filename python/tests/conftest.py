import pyarrow
import pytest
from support import FIXTURES, take_cores

import heapcore


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """The cores `before` and `after` of python_service.py, with 8,000 and 10,000 sessions."""
    return take_cores(tmp_path_factory.mktemp("service"), "python_service.py", 8000)


@pytest.fixture(scope="session")
def core(service):
    with heapcore.open(service["after"]) as opened:
        yield opened


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """The cores of pinned/shop.cpp, and as `sysroot` the folder of its binary."""
    folder = tmp_path_factory.mktemp("shop")
    (folder / "shop").write_bytes(pyarrow.input_stream(FIXTURES / "pinned/shop.zst").read())
    return {name: FIXTURES / f"pinned/{name}.core.zst" for name in ("open", "busy", "late")} | {"sysroot": folder}

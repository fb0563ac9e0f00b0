import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "hil", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("hil")


def need(present, reason):
    if not present:
        (pytest.fail if os.environ.get("CONTINGENCY_REQUIRE_DATA") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    folder = Path(__file__).parents[4] / "shared" / "data"
    need(folder.is_dir(), "the conformance files in ../shared/data are absent")
    return folder


@pytest.fixture(scope="session")
def chamber(tmp_path_factory):
    """The virtual chamber's program, built afresh from the source that the package carries."""
    from contingency_hil.wire.virtual import build_chamber

    need(any(map(shutil.which, ["c++", "g++", "clang++"])), "there is no C++ compiler")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONTINGENCY_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield build_chamber()

import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("CONTINGENCY_EXAMPLES", "150")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

DATA = Path(__file__).resolve().parents[3].parent / "shared" / "data"


def require(present, reason):
    if not present:
        (pytest.fail if os.environ.get("CONTINGENCY_REQUIRE_DATA") else pytest.skip)(reason)


@pytest.fixture
def data():
    require(DATA.is_dir(), "the real recordings are not in ../shared/data")
    return DATA


@pytest.fixture
def teensy(data):
    """The real recording, its host's summary and the values expected of them."""
    summary, expected = (
        json.loads((data / "hil" / name).read_bytes())
        for name in ("crf200_host.json", "expected.json")
    )
    return data / "hil" / "crf200.vcd", summary, expected


@pytest.fixture
def sigrok_cli():
    require(shutil.which("sigrok-cli"), "sigrok-cli is not installed")
    return shutil.which("sigrok-cli")

import pytest

from tests.support.postgres import postgres_server, postgres_url  # noqa: F401
from toten.trace.stores import open_store


@pytest.fixture(params=["sqlite", "folder", pytest.param("postgres", marks=pytest.mark.slow)])
def spec(request, tmp_path):
    """The name of an empty store that processes can share."""
    return _spec(request, tmp_path)


@pytest.fixture(params=["memory", "sqlite", "folder", pytest.param("postgres", marks=pytest.mark.slow)])
def store(request, tmp_path):
    with open_store(_spec(request, tmp_path)) as opened:
        yield opened


def _spec(request, folder):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return {"memory": ":memory:", "sqlite": f"{folder}/data/runs.db", "folder": f"{folder}/data/runs/"}[request.param]

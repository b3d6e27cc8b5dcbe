import pytest
from moto.moto_api._internal import moto_api_backend
from moto.server import DomainDispatcherApplication, create_backend_app

from benchmarks.redrive import FlakyEndpoint
from tests.deadletters.served import Served


@pytest.fixture(autouse=True)
def no_endpoint(dummy_account, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")


@pytest.fixture(scope="session")
def moto_server():
    with FlakyEndpoint(DomainDispatcherApplication(create_backend_app)) as server:
        yield server


@pytest.fixture
def moto(moto_server):
    moto_api_backend.reset()
    moto_server.reset()
    return moto_server


@pytest.fixture(scope="session")
def engine():
    with Served() as served:
        yield served

import pytest

from tests.access.web import serving
from tests.support import EVERY_TOOLSET


@pytest.fixture
def grant(memory):
    """Makes a token, by default for ada's agent in acme."""
    return lambda **more: memory.access.create_token(**{"user": "ada", "agent": "bot", "org": "acme"} | more).token


@pytest.fixture
def site(database_url):
    with serving(rate=10_000, tools=EVERY_TOOLSET) as running:
        yield running

import pytest

from bots.slack.api import web_client
from bots.slack.credentials import identify
from bots.slack.people import People
from bots.slack.reading.reader import Reader
from tests.fakes.slack import BOT_TOKEN


@pytest.fixture
async def client(slack, stack):
    return await stack.enter_async_context(web_client(BOT_TOKEN, slack.url))


@pytest.fixture
async def reader(client):
    identity = await identify(client)
    return Reader(client, identity, People(client, identity))

"""How a connection tries again. The links and providers are scripted, with no host behind them."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from core.errors import SandboxError
from core.settings.channels import Channels
from core.settings.environment import Settings
from sandboxes.client.connection import Connection
from sandboxes.client.incidents import Incidents
from sandboxes.client.link import LinkLostError
from sandboxes.providers.base import ProviderContext
from sandboxes.remote import messages, operations, wire


class ScriptedLink:
    def __init__(self, outcome, instance_id="first"):
        self.outcome = outcome
        self.instance_id = instance_id
        self.was_called = False
        self.was_closed = False

    async def call(self, operation, request):
        self.was_called = True
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return self.outcome

    async def close(self):
        self.was_closed = True


@pytest.fixture
def connection(variables):
    context = ProviderContext(
        "console:test", Channels.parse('[defaults]\nsandbox = "local"'), Settings.parse(variables), print
    )
    return Connection(context, Incidents(), reserve_slot=nullcontext)


@pytest.fixture
def call_over(connection):
    async def call(*links):
        unused = list(links)

        async def next_link():
            return unused.pop(0)

        connection.link = next_link
        return await connection.call(operations.LATEST_OUTPUT, messages.ActionRequest("action"))

    return call


async def test_a_call_is_sent_again_when_its_link_breaks_or_goes_silent(call_over):
    broken = [ScriptedLink(LinkLostError()), ScriptedLink(TimeoutError()), ScriptedLink(LinkLostError())]
    assert await call_over(*broken, ScriptedLink(wire.Answer(0, "output"))) == "output"
    assert all(link.was_closed for link in broken)


async def test_a_call_is_given_up_after_four_attempts(call_over):
    with pytest.raises(SandboxError, match="keeps dropping"):
        await call_over(*(ScriptedLink(LinkLostError()) for _ in range(4)))


async def test_a_call_is_not_sent_again_to_a_sandbox_that_was_reset(call_over):
    after_reset = ScriptedLink(wire.Answer(0, "output"), instance_id="second")
    with pytest.raises(SandboxError, match="was reset"):
        await call_over(ScriptedLink(LinkLostError()), after_reset)
    assert not after_reset.was_called


@pytest.mark.parametrize(
    ("answer", "cause"), [(wire.Answer(0, error="no room"), "no room"), (wire.Answer(0, reply=5), "malformed")]
)
async def test_a_failure_on_the_host_is_not_tried_again(call_over, answer, cause):
    with pytest.raises(SandboxError, match=f"failed: {cause}"):
        await call_over(ScriptedLink(answer))


class UnreachableProvider:
    name = "test"
    linger_seconds = None

    def __init__(self, *errors):
        self.errors = list(errors)

    async def connect(self):
        raise self.errors.pop(0)


async def test_connecting_is_tried_again_until_trying_would_not_help(connection):
    connection._link = SimpleNamespace(is_open=False)  # The host has answered before.
    connection.provider = UnreachableProvider(ConnectionRefusedError(), LinkLostError(), SandboxError("wrong key"))
    with pytest.raises(SandboxError, match=r"^wrong key$"):
        await connection.link()


@pytest.mark.parametrize(("error", "cause"), [(OSError("refused"), "refused"), (TimeoutError(), "no answer in time")])
async def test_connecting_is_given_up_at_the_deadline(connection, monkeypatch, error, cause):
    monkeypatch.setattr("sandboxes.client.connection._FIRST_CONNECT_SECONDS", -1)
    connection.provider = UnreachableProvider(error)
    with pytest.raises(SandboxError, match=f"can't be reached: {cause}[.]"):
        await connection.link()

"""Whatever happens in a thread, each API accepts the next request."""

import asyncio
import itertools
import json
import re
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from core import events
from core.agent import context, shortening
from core.agent.tokens import estimate_tokens
from core.models.anthropic.model import AnthropicModel
from core.models.chat_completions import ChatCompletionsModel
from core.models.chat_quirks import CHAT_QUIRKS
from core.models.local.model import LocalModel
from core.models.origins import OriginModel
from core.models.responses import ResponsesModel
from core.models.text import TextModel
from core.ports.model import Request
from core.settings.model_access import ModelAccess
from core.thread.state import ThreadState
from core.tools.base import unknown_outcome
from core.tools.registry import AGENT_TOOLSET
from core.values import Call, Person, Thread
from tests.fakes.anthropic import messages_problem
from tests.fakes.model import history_problem
from tests.fakes.model_servers import role_problem

ALICE = Person(id="1", name="alice")
CALLS = st.builds(
    Call,
    id=st.sampled_from(["a", "b", "c", "functions.run:0"]),
    name=st.sampled_from(["run", "done", "write_file", "", "use the shell!"]),
    arguments=st.sampled_from(['{"command": "ls"}', '{"answer": "ok"}', '{"command": "l', "", "[]", "[" * 2000]),
)


def reply(data, seen_through):
    calls, text = data.draw(st.lists(CALLS, max_size=3)), data.draw(st.sampled_from(["", " ", "words"]))
    items = [{"type": "reasoning", "id": "r"}, *[{"type": "message", "role": "assistant"}] * bool(text)]
    items += [{"type": "function_call", "call_id": call.id, "name": call.name} for call in calls]
    items *= data.draw(st.booleans())
    whole = events.Reply(seen_through=seen_through, text=text, calls=calls, items=items, is_commentary=not calls)
    return data.draw(st.sampled_from([whole, events.Reply(seen_through=seen_through, cut_off=True)]))


def moves(state, data):
    """All that people, the agent, a stop or a failure can add next."""
    task, seq = state.task, state.seq
    yield lambda: [events.Message(ref=str(seq), author=ALICE, text="hi")]
    yield lambda: [events.Intervened(by=ALICE, kind="keys", input="x", output="screen", status="fine")]
    if not task:
        if state.unread:
            yield lambda: [events.TaskStarted(question=state.unread[0].ref)]
        return
    ending = {"question": task.question.ref, "through": task.seen_through, "text": "over"}
    lost = [unknown_outcome(task.action)] if task.action else []
    yield lambda: [*lost, events.Failed(**ending)]
    yield lambda: [*lost, events.Stopped(**ending | {"through": seq})]
    if task.action:
        yield lambda: [events.ActionEnded(action=task.action.seq, ok=True, output="out\n" * 9, status="exit 0")]
    elif task.calls:
        yield lambda: [events.ActionStarted(call="a", tool="run", thought="", input="ls")]
        yield lambda: [events.CallRefused(reason="no")]
        yield lambda: [events.Answered(**ending)]
    else:
        yield from [lambda: [reply(data, seq)]] * 3
        yield lambda: [events.Message(ref=str(seq), author=ALICE, text="meanwhile"), reply(data, seq)]
        yield lambda: [reply(data, seq), events.Failed(**ending | {"through": seq})]
        yield lambda: [events.Reply(seen_through=seq, text="words"), events.Answered(**ending | {"through": seq})]
        yield lambda: [events.Nudged(text="again?")]
        yield lambda: filter(None, [shortening.next_cut(state.events)])


class SentError(Exception):
    pass


def body_of(api, request):
    async def post(path, body):
        raise SentError(json.loads(json.dumps(body)))

    server = SimpleNamespace(post=post, access=ModelAccess("model", URL("http://localhost")))
    with pytest.raises(SentError) as sent:
        asyncio.run(api(server).reply(request))
    return sent.value.args[0]


def as_a_spare(server):
    return OriginModel(AnthropicModel(server), ModelAccess("claude", server.access.url, named_api="anthropic"))


def mended_for_every_quirk(body):
    for quirk in CHAT_QUIRKS:
        body = quirk.mend(body)
        assert history_problem(body) is None
    return body


@given(st.data())
def test_any_log_gives_a_valid_request_for_every_api(data):
    state = ThreadState(Thread("t", "console:test", "t"))
    kept_up = context.History()
    for _ in range(data.draw(st.integers(10, 60))):
        for event in data.draw(st.sampled_from(list(moves(state, data))))():
            state.apply(event.model_copy(update={"seq": state.seq + 1}))
        kept_up.catch_up(state.events)
    assert kept_up.turns == context.History(state.events).turns
    assert kept_up.tokens == estimate_tokens(kept_up.turns)
    while not state.task or state.task.calls:  # On to the model's next turn.
        asked = [events.Message(ref="last", author=ALICE, text="last")] if not state.unread else []
        for event in list(moves(state, data))[2]() if state.task else asked or list(moves(state, data))[2]():
            state.apply(event.model_copy(update={"seq": state.seq + 1}))

    request = Request("prompt", context.History(state.events).turns, AGENT_TOOLSET.specs)
    assert messages_problem(body_of(as_a_spare, request)) is None
    for api in (ResponsesModel, ChatCompletionsModel, TextModel, LocalModel):
        body = body_of(api, request)
        assert history_problem(body) is None
        items = body.get("input") or body["messages"]
        assert items[-1].get("role") != "assistant"
        calls = [item for item in items if item.get("type") == "function_call"]
        calls += [{"call_id": each["id"], **each["function"]} for item in items for each in item.get("tool_calls", ())]
        assert len({call["call_id"] for call in calls}) == len(calls)
        assert all(re.fullmatch(r"[\w-]{1,64}", call["name"]) for call in calls)
        if api is ChatCompletionsModel:
            assert role_problem(mended_for_every_quirk(body)["messages"]) is None
        if api is TextModel:
            assert all(one["role"] != other["role"] for one, other in itertools.pairwise(items))
            assert (items[1]["role"], all(item["content"] for item in items)) == ("user", True)

"""A model server that speaks OpenAI's APIs and Anthropic's, plays scripts, and refuses the histories that they refuse.

A profile from model_servers.py gives it another server's ways.
"""

import asyncio
import base64
import itertools
import json
import re
from dataclasses import dataclass, field

from aiohttp import web
from yarl import URL

from tests.fakes.anthropic import Anthropic, messages_problem
from tests.fakes.model_servers import OpenAI
from tests.fakes.server import LoopbackServer


@dataclass
class Says:
    calls: list = field(default_factory=list)
    text: str = ""
    cut_off: bool = False
    stop_reason: str | None = None  # Only the Messages API heeds this.

    def __add__(self, other):
        return Says(self.calls + other.calls, self.text + other.text)


def call(name, arguments):
    return Says([(name, arguments if isinstance(arguments, str) else json.dumps(arguments))])


def run(command, **more):
    return call("run", {"command": str(command), **more})


def keys(keys, wait=10, **more):
    return call("keys", {"keys": keys, "wait": wait, **more})


def done(answer):
    return call("done", {"answer": answer})


def error(status, message="no", headers=None, **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status, headers=headers)


class Held:
    """A reply that comes only when the test lets it."""

    def __init__(self, reply=None):
        self.reply = reply
        self.asked = asyncio.Event()
        self.release = asyncio.Event()
        self.abandoned = False


DROP = object()  # The connection breaks in the middle of the reply.
PADDING = object()  # The headers come, and then only spaces, as from a gateway that waits.


_FACTS = re.compile(r"^\[Facts for the next task:\n.*?\]$\n*", re.DOTALL | re.MULTILINE)


def _text_of(content):
    return content if isinstance(content, str) else "\n\n".join(part["text"] for part in content if "text" in part)


@dataclass
class Seen:
    """One request, whichever API it came through."""

    body: dict
    headers: dict
    url: URL

    @property
    def items(self):
        return self.body.get("input") or self.body["messages"]

    @property
    def said(self):
        """The text of each user's message, without the facts that a task opens with."""
        texts = [_text_of(item["content"]) for item in self.items if item.get("role") == "user"]
        return [rest for text in texts if (rest := _FACTS.sub("", text))]

    @property
    def facts(self):
        """Those of the latest task."""
        texts = [_text_of(item["content"]) for item in self.items if item.get("role") == "user"]
        return _FACTS.findall("\n".join(texts))[-1]

    @property
    def pictures(self):
        """The bytes of each picture, in OpenAI's APIs."""
        return [base64.b64decode(data) for data in re.findall(r'"data:image/\w+;base64,([^"]+)"', self.text)]

    @property
    def is_for_anthropic(self):
        return self.url.path.endswith("/messages")

    @property
    def results(self):
        if self.is_for_anthropic:
            blocks = [block for message in self.items for block in message["content"]]
            return [_text_of(block["content"]) for block in blocks if block["type"] == "tool_result"]
        outputs = (item for item in self.items if "tool_call_id" in item or "output" in item)
        return [item.get("output", item.get("content")) for item in outputs]

    @property
    def prompt(self):
        """The system prompt, in the Responses API."""
        return self.body["instructions"]

    @property
    def text(self):
        return json.dumps(self.items, ensure_ascii=False)


class FakeModel(LoopbackServer):
    def __init__(self):
        self.requests = []
        self.refusals = []
        self.profile = OpenAI()
        self.anthropic = Anthropic()
        self.summaries = []  # These answer the requests for one. With none left, such a request is refused.
        self.asked_to_summarise = []
        self.context_limit = None
        self.count_tokens = lambda seen: 100
        self._scripts = {}
        self._ids = itertools.count()

    def routes(self):
        paths = [f"/{{base:(v1|openai/.+)}}/{api}" for api in ("responses", "chat/completions")]
        return [web.post(path, self._answer) for path in [*paths, "/v1/messages"]]

    @property
    def url(self):
        return f"{self.origin}/v1"

    def script(self, *replies, about=""):
        """Adds replies, which go in order to the conversations in which someone said `about`."""
        self._scripts.setdefault(about, []).extend(replies)

    def put_back(self, reply):
        self._scripts[""].insert(0, reply)

    async def _answer(self, request):
        seen = Seen(await request.json(), dict(request.headers), request.url)
        wants_summary = "will be replaced by a summary" in "".join(seen.said[-1:])
        (self.asked_to_summarise if wants_summary else self.requests).append(seen)
        profile = self.anthropic if seen.is_for_anthropic else self.profile
        if problem := (messages_problem if seen.is_for_anthropic else history_problem)(seen.body):
            self.refusals.append(problem)
            return error(400, problem)
        if (refusal := profile.refusal(seen)) is not None:
            return refusal
        if self.context_limit and len(seen.text) > self.context_limit:
            return profile.overflow()
        reply = (self.summaries or [error(400)]).pop(0) if wants_summary else self._next_reply(seen)
        if callable(reply):
            reply = reply(seen)
        if isinstance(reply, Held):
            reply = await _await_release(reply)
        if reply is DROP:
            response = web.StreamResponse(headers={"Content-Type": "application/json", "Content-Length": "999"})
            await response.prepare(request)
            await response.write(b'{"output": [{"type": "function_call", "argu')
            request.transport.abort()
            return response
        if reply is PADDING:
            await _pad_for_ever(request)
        if isinstance(reply, web.Response):
            return reply
        if seen.is_for_anthropic:
            return self.anthropic.answer(reply, seen)
        if "input" in seen.body:
            return web.json_response(self._response(reply, self.count_tokens(seen)))
        completion = self._completion(reply, self.count_tokens(seen))
        self.profile.dress(completion["choices"][0]["message"])
        return web.json_response(completion)

    def _next_reply(self, seen):
        if seen.said[-1].endswith("Answer with the word bye."):  # So the follow-up of `doctor` needs no script.
            return Says(text="bye")
        scripts = (replies for about, replies in self._scripts.items() if replies and about in "\n".join(seen.said))
        return next(scripts, [error(400, "The test's script has run out.")]).pop(0)

    def _response(self, says, counted):
        reasoning = {"type": "reasoning", "id": f"rs_{next(self._ids)}", "summary": [], "encrypted_content": "x"}
        output = [{**reasoning, "status": None}]
        if says.text:
            content = [{"type": "output_text", "text": says.text, "annotations": []}]
            message = {"type": "message", "id": f"msg_{next(self._ids)}", "role": "assistant", "content": content}
            output.append({**message, "status": "completed", "phase": "commentary" if says.calls else "final_answer"})
        for name, arguments in says.calls:
            ids = {"id": f"fc_{next(self._ids)}", "call_id": f"call_{next(self._ids)}"}
            output.append({"type": "function_call", **ids, "name": name, "arguments": arguments})
        usage = {"input_tokens": counted, "output_tokens": 10, "input_tokens_details": {"cached_tokens": 60}}
        return {"status": "incomplete" if says.cut_off else "completed", "output": output, "usage": usage}

    def _completion(self, says, counted):
        calls = [
            {"id": f"call_{next(self._ids)}", "type": "function", "function": {"name": name, "arguments": arguments}}
            for name, arguments in says.calls
        ]
        message = {"role": "assistant", "content": says.text or None, "tool_calls": calls or None}
        choice = {"index": 0, "message": message, "finish_reason": "length" if says.cut_off else "stop"}
        return {"choices": [choice], "usage": {"prompt_tokens": counted, "completion_tokens": 10}}


async def _await_release(held):
    held.asked.set()
    try:
        await held.release.wait()
    except asyncio.CancelledError:
        held.abandoned = True
        raise
    return held.reply


async def _pad_for_ever(request):
    response = web.StreamResponse(headers={"Content-Type": "application/json"})
    await response.prepare(request)
    while True:
        await response.write(b" ")
        await asyncio.sleep(0.05)


def history_problem(body):
    if "temperature" in body and body["model"].startswith("gpt-"):
        return "Unsupported parameter: 'temperature'."
    if "input" in body and body.get("store") is not False:
        return "The test's account must not store conversations."
    unanswered = set()
    items = body.get("input") or body["messages"]
    if problem := next(filter(None, map(_parts_problem, items)), None):
        return problem
    for item, following in itertools.zip_longest(items, items[1:], fillvalue={}):
        kind = item.get("type") or item["role"]
        if kind == "reasoning" and "status" in item:
            return "Unknown parameter: 'status'."
        if kind == "reasoning" and following.get("type") not in ("message", "function_call"):
            return "A thinking item was provided without its required following item."
        if kind in ("function_call_output", "tool"):
            answered = item.get("call_id") or item["tool_call_id"]
            if answered not in unanswered:
                return f"No tool call found for {answered}."
            unanswered.remove(answered)
        elif kind == "function_call":
            unanswered.add(item["call_id"])
        elif unanswered and kind in ("user", "assistant"):
            break
        for tool_call in item.get("tool_calls", ()):
            unanswered.add(tool_call["id"])
            try:
                json.loads(tool_call["function"]["arguments"])
            except ValueError:
                return "Failed to parse tool call arguments as JSON."
    return f"No tool output found for function call {min(unanswered)}." if unanswered else None


def _parts_problem(item):
    parts = item.get("content") if isinstance(item.get("content"), list) else []
    kinds = {part["type"] for part in parts}
    if item.get("type") in ("thinking", "tool_use") or kinds & {"thinking", "tool_use", "image", "document"}:
        return "Invalid value: this is a block of another API."
    if kinds & {"image_url", "input_image"} and item["role"] != "user":
        return "Image URLs are only allowed for messages with role 'user'."
    return None

"""Talks to a model that has no tool calling, in the ReAct text format over Chat Completions."""

from collections.abc import Iterator, Sequence
from importlib.resources import files

from core.events import Reply
from core.models.calls import first_argument, parse_arguments
from core.models.chat_completions import chat_endpoint
from core.models.chat_messages import join_neighbours, user_message
from core.models.react import read_react
from core.models.server import Json, Server
from core.models.thoughts import has_thinking
from core.ports.model import ANSWER_DELIVERED, Request, ToolSpec, Turn, UserTurn
from core.values import Blobs, Call

_FORMAT = files(__package__).joinpath("text.md").read_text("utf-8").strip()


class TextModel:
    """It sends no stop sequence. One would save the tokens of made-up results, but cut answers and commands too."""

    def __init__(self, server: Server) -> None:
        self._endpoint = chat_endpoint(server)
        self.name = server.access.name
        self._thinks_aloud = False

    async def reply(self, request: Request) -> Reply:
        reply = await self._endpoint.ask(request, {"model": self.name, "messages": _to_messages(request)})
        if reply.calls or reply.is_filtered:
            return reply
        if reply.cut_off and self._thinks_aloud and not has_thinking(reply.text):
            return Reply(cut_off=True, usage=reply.usage)  # It may all be reasoning whose closing tag had not come yet.
        self._thinks_aloud |= has_thinking(reply.text)
        parsed = read_react(reply.text, request.tools, is_cut_off=reply.cut_off)
        return parsed.model_copy(update={"usage": reply.usage})


def _to_messages(request: Request) -> list[Json]:
    instructions = _FORMAT.replace("{tools}", "\n".join(map(_describe_tool, request.tools)))
    history = join_neighbours(
        message for turn in request.turns for message in _format_turn(turn, request.tools, request.blobs)
    )
    return [{"role": "system", "content": f"{request.prompt}\n\n{instructions}"}, *history]


def _describe_tool(tool: ToolSpec) -> str:
    names = []
    words = tool.description.split()
    for name, field in tool.parameters["properties"].items():
        if name == "thought":  # The format has a label of its own for this argument.
            continue
        names.append(name if name in tool.parameters["required"] else f"{name}?")
        notes = [" or ".join(map(str, field.get("enum", ()))), field.get("description")]
        if any(notes):
            words.append(f"{name}: {'. '.join(filter(None, notes))}")
    return f"- {tool.name}({', '.join(names)}): {' '.join(words)}"


def _format_turn(turn: Turn, tools: Sequence[ToolSpec], blobs: Blobs) -> Iterator[Json]:
    if isinstance(turn, UserTurn):
        yield user_message(f"Question: {turn}" if turn.author else turn.text, turn.visuals, blobs)
        return
    if not turn.reply.calls:
        yield {"role": "assistant", "content": f"Final answer: {turn.reply.text}"}
    thought = f"Thought: {turn.reply.text}\n" if turn.reply.text else ""
    for call, result in zip(turn.reply.calls, turn.results, strict=True):
        tool = next((tool for tool in tools if tool.name == call.name), None)
        tool_input = _format_input(call, tool) if tool else call.arguments
        if tool and tool.ends_task and result == ANSWER_DELIVERED:
            yield {"role": "assistant", "content": f"{thought}Final answer: {tool_input}"}
        else:
            yield {"role": "assistant", "content": f"{thought}Action: {call.name}\nInput: {tool_input}"}
            visual = turn.visuals_by_call.get(call.id)
            yield user_message(f"Observation: {result}", [visual] if visual else [], blobs)


def _format_input(call: Call, tool: ToolSpec) -> str:
    """Returns plain text if the call has only the tool's first argument, and otherwise the call's JSON."""
    arguments = parse_arguments(call.arguments)
    name = first_argument(tool)
    return str(arguments[name]) if list(arguments) == [name] else call.arguments

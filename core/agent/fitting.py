"""Makes a thread's history fit the model's context. Each change is logged, so the history stays the same after it."""

import json

from core.agent import shortening
from core.agent.context import latest_cut, shown_sizes
from core.agent.runtime import Runtime
from core.agent.summarising import summarise
from core.agent.telling import tell_message, whole_text
from core.agent.tokens import estimate_tokens, tokens_of
from core.agent.uploads import upload_path
from core.errors import SandboxError
from core.events import FileReceived, HistoryShortened, Message, Reply
from core.ports.model import Model, Request, Turn

_MIN_HISTORY_TOKENS = 500
_MAX_SHOWN = 8000  # A message that was too long keeps this many characters at most,
_MIN_SHOWN = 1000  # and this many at least.
_FILE_NAME = "message.txt"


async def fitted_turns(runtime: Runtime, max_tokens: int, summariser: Model | None) -> list[Turn]:
    """Returns the history, cut to the limit in the settings."""
    state = runtime.state
    for message in list(state.unread):
        is_too_long = estimate_tokens(tell_message(message)) > max_tokens // 2
        if is_too_long and message.seq not in shown_sizes(state.events):
            await _set_aside(runtime, message, shown=min(max_tokens, _MAX_SHOWN))
    if runtime.history.tokens > max_tokens or shortening.has_too_many_pictures(runtime.history):
        await _drop_old_pictures(runtime, max_tokens)
    if summariser and shortening.is_too_long(runtime.history, max_tokens):
        await summarise(runtime, summariser, max_tokens)
    if shortening.is_too_long(runtime.history, max_tokens) and (cut := shortening.cut_to_fit(state.events, max_tokens)):
        await runtime.log.append(cut)
    return list(runtime.history.turns)


async def make_room(runtime: Runtime, refused: Request, window: int | None, summariser: Model | None) -> bool:
    """Cuts the history after the server has refused it. Returns False if nothing is left to cut."""
    tokens = estimate_tokens(refused.turns)
    if await _drop_old_pictures(runtime, max_tokens=0):
        return True
    history = runtime.history
    if sum(map(tokens_of, history.visuals.values())) > tokens // 2:
        return await _drop_last_picture(runtime)
    is_mostly_words = history.step_tokens < tokens // 2
    if is_mostly_words and tokens > _MIN_HISTORY_TOKENS and await _cut_words(runtime, tokens):
        return True
    if summariser and not window and await summarise(runtime, summariser, tokens):
        return True
    return await _cut_steps(runtime, refused, window) or await _drop_last_picture(runtime)


async def undo_cuts(runtime: Runtime, earlier: HistoryShortened) -> None:
    """No cut has helped, so the fault was not the history's. The thread needs it again once the server is mended."""
    if runtime.history.cut.seq != earlier.seq:
        await runtime.log.append(shortening.copy_of(earlier))


async def _drop_old_pictures(runtime: Runtime, max_tokens: int) -> bool:
    if not runtime.history.visuals:
        return False
    replies = (event for event in reversed(runtime.state.events) if isinstance(event, Reply))
    cut = shortening.drop_old_pictures(runtime.history, next(replies, Reply()).seen_through, max_tokens)
    if cut:
        await runtime.log.append(cut)
    return cut is not None


async def _drop_last_picture(runtime: Runtime) -> bool:
    history = runtime.history
    if not history.visuals:
        return False
    await runtime.log.append(shortening.copy_of(history.cut, pictures_before=max(history.visuals) + 1))
    return True


async def _cut_steps(runtime: Runtime, refused: Request, window: int | None) -> bool:
    """Cuts the history to half its size at once, since every try that is refused takes time."""
    events = runtime.state.events
    max_tokens = estimate_tokens(refused.turns) * 9 // 10
    room = _room_for_history(refused, window) if window else None
    if room:
        max_tokens = min(max_tokens, room)
    cut = shortening.cut_to_fit(events, max_tokens) or shortening.next_cut(events)
    if cut:
        await runtime.log.append(cut.model_copy(update={"room": room}))
    return cut is not None


def _room_for_history(request: Request, window: int) -> int:
    """Returns the tokens that are left of the window beside the prompt and the tools."""
    fixed_characters = len(request.prompt) + sum(len(json.dumps(tool.declaration)) for tool in request.tools)
    return max(window - fixed_characters // 4, _MIN_HISTORY_TOKENS)


async def _cut_words(runtime: Runtime, history_tokens: int) -> bool:
    """A message that stands out goes first, since a file keeps it. Old tasks go before an ordinary message does."""
    events = runtime.state.events
    sizes = shown_sizes(events)
    first_shown = latest_cut(events).forgotten_before
    messages = [event for event in events if isinstance(event, Message) and event.seq >= first_shown]
    lengths = {message.seq: sizes.get(message.seq) or len(whole_text(message)) for message in messages}
    longest = max(messages, key=lambda message: lengths[message.seq])
    length = lengths[longest.seq]
    can_be_cut = length > _MIN_SHOWN
    stands_out = estimate_tokens(tell_message(longest, length)) > history_tokens // 4

    forgetting = shortening.forget_older_tasks(events)
    if can_be_cut and (stands_out or not forgetting):
        await _set_aside(runtime, longest, shown=min(length // 4, _MAX_SHOWN))
    elif forgetting:
        await runtime.log.append(forgetting)
    return can_be_cut or forgetting is not None


async def _set_aside(runtime: Runtime, message: Message, shown: int) -> None:
    """Saves the message's text in the sandbox. From then on, the model gets a part of it and the path."""
    path = None
    problem = None
    try:
        path = await runtime.sandbox.write_file(upload_path(runtime, _FILE_NAME), whole_text(message).encode())
    except SandboxError as error:
        problem = str(error)
    shown = max(shown, _MIN_SHOWN)
    await runtime.log.append(
        FileReceived(message=message.seq, name=_FILE_NAME, path=path, problem=problem, shown=shown)
    )

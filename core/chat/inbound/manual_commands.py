"""`!run` and its like. Each becomes a tool's call, once the chat client's help is undone."""

import json
import re
from dataclasses import asdict

from core.chat.inbound.request import CommandRequest
from core.events import Event, Message, Notice
from core.terminal.notation import from_names
from core.tools.base import Action
from core.tools.inventory import Inventory
from core.tools.keys import Keys
from core.tools.processes import Kill, Ps
from core.tools.reset import Reset
from core.tools.run import Run
from core.tools.share_file import ShareFile
from core.tools.undo import Undo
from core.values import Call

KILL_USAGE = "Say which one by its number in !ps, as in: !kill 3"

_KEYS_SECONDS = 2
_SCREEN_SECONDS = 0.3
_STRAIGHTENED = str.maketrans({**dict.fromkeys("‘’‚‛", "'"), **dict.fromkeys("“”„‟", '"'), "\u00a0": " ", "…": "..."})
_DASHES_OF_AN_OPTION = re.compile(r"(?<!\S)[—–](?=[A-Za-z]|\s|$)")
# Slack has no language marks, so any other first line is a command.
_CODE_BLOCK = re.compile(r"(?is)```(?:(?:bash|sh|shell|shellscript|zsh|console|text|txt|plaintext)? *\n)?(.*?)\n?```")
_OTHER_LANGUAGE = re.compile(
    r"(?i)```(python3?|py|javascript|js|node|typescript|ts|ruby|perl|php|go|rust|java|c|cpp|sql|json|ya?ml|toml) *\n"
)
_INLINE_CODE = re.compile(r"`([^`]+)`|`` ?(.+?) ?``")
_NOT_SHELL = "!run takes shell commands, and that block is marked {language}, so I ran nothing. Ask me to run it."


async def run(request: CommandRequest) -> Event:
    if marked := _OTHER_LANGUAGE.match(request.argument):  # Bash would misread such a block.
        return Notice(text=_NOT_SHELL.format(language=marked[1]))
    return _message_calling(Run, request, command=as_typed(request.argument))


async def keys(request: CommandRequest) -> Event:
    return _message_calling(Keys, request, keys=from_names(as_typed(request.argument)), wait=_KEYS_SECONDS)


async def screen(request: CommandRequest) -> Event:
    return _message_calling(Keys, request, call_id="screen", keys="", wait=_SCREEN_SECONDS)


async def get(request: CommandRequest) -> Event:
    path = as_typed(request.argument).strip()
    if len(path) > 2 and path[0] == path[-1] and path[0] in "'\"":
        path = path[1:-1]
    return _message_calling(ShareFile, request, path=path)


async def reset(request: CommandRequest) -> Event:
    return _message_calling(Reset, request)


async def undo(request: CommandRequest) -> Event:
    state = await request.thread_state()
    if state.task or state.unread:
        return Notice(text="A task is still running here. Wait for it or send !stop, and then send !undo again.")
    # A task that took no step, such as one for thanks, is not what people mean.
    task = next((task for task in reversed(state.tasks.values()) if task.has_acted), None)
    if not task:
        return Notice(text="Restored nothing, since no task has worked here. Send !undo in the thread of the task.")
    if not task.may_have_written:
        return Notice(text="Restored nothing, since the last task here only looked.")
    return _message_calling(Undo, request, task=asdict(task.id), lasting_actions=task.lasting_actions)


async def tools(request: CommandRequest) -> Event:
    return _message_calling(Inventory, request)


async def ps(request: CommandRequest) -> Event:
    return _message_calling(Ps, request, hidden=await _hidden_threads(request))


async def kill(request: CommandRequest) -> Event:
    number = re.fullmatch(r"(?:job )?[#%]?([0-9]{1,9})\.?", as_typed(request.argument).strip(), re.IGNORECASE)
    if not number:
        return Notice(text=KILL_USAGE)
    return _message_calling(Kill, request, number=int(number[1]), hidden=await _hidden_threads(request))


async def _hidden_threads(request: CommandRequest) -> list[str]:
    here = await request.thread()
    return await request.logs.database.run(lambda db: db.threads.private_ids(here.channel, but_for=here))


def as_typed(text: str) -> str:
    """Takes off code formatting, and undoes the curly quotes and long dashes that chat clients put in."""
    if code := _CODE_BLOCK.fullmatch(text) or _INLINE_CODE.fullmatch(text):
        text = code[code.lastindex or 0]
    return _DASHES_OF_AN_OPTION.sub("--", text.translate(_STRAIGHTENED))


def _message_calling(tool: type[Action], request: CommandRequest, call_id: str = "", **arguments: object) -> Message:
    call = Call(id=call_id or tool.name, name=tool.name, arguments=json.dumps(arguments))
    return Message(ref=request.message.ref, author=request.author, text=request.message.text, call=call)

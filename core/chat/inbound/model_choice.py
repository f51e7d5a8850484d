"""`!model`."""

from core.chat.inbound.request import CommandRequest
from core.events import Event, ModelChosen, Notice
from core.text.cutting import clip
from core.thread.lineup import lineup


async def model(request: CommandRequest) -> Event:
    labels = request.channels[request.channel].model
    if not labels:
        return Notice(
            text=f"This channel has one model, {request.model_name}. For a choice, add [models] tables to "
            "shellhand.toml, and list them under `model`."
        )
    wanted = request.argument.strip("`*_\"'").casefold()
    if not wanted:
        return Notice(text=await _list_models(request))
    by_id = {request.channels.named.models[label].name.casefold(): label for label in reversed(labels)}
    by_label = {label.casefold(): label for label in labels}
    if label := by_label.get(wanted) or by_id.get(wanted):
        return ModelChosen(by=request.author, model=label)
    return Notice(text=f"This channel has no model {clip(wanted, 80)}.\n{await _list_models(request)}")


async def describe_models(request: CommandRequest) -> list[str]:
    """Returns the thread's models, in the order in which they are tried."""
    state = await request.thread_state()
    settings = request.channels[request.channel]
    if not settings.model:
        return [request.model_name]
    return [f"{label} ({request.channels.named.models[label].name})" for label in lineup(state, settings)]


async def _list_models(request: CommandRequest) -> str:
    first, *spares = await describe_models(request)
    lines = [f"This thread uses {first}."]
    if spares:
        lines += [f"If that fails: {', then '.join(spares)}.", "`!model NAME` picks one for this thread."]
    return "\n".join(lines)

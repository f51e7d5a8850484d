"""Answers what people ask about an open card. The card's task must wait, so a thread of its own does that."""

from collections.abc import Sequence

from core.agent.digest import digest
from core.agent.runtime import Runtime
from core.events import Answered, Aside, AsideAnswered, AsideOpened, Message
from core.reports.looks import card_for
from core.store.transaction import Transaction
from core.text.cutting import clip
from core.thread.approval import Approval
from core.thread.bus import Signal
from core.thread.slots import ADMITTED
from core.thread.state import ThreadState
from core.values import ASIDE_PREFIX, Quote

_MAX_QUOTES = 20
_MAX_QUOTE_LENGTH = 4000


async def open_aside(runtime: Runtime, approval: Approval) -> None:
    logs = runtime.services.logs
    state = runtime.state
    remark = approval.new_remarks[-1]
    aside = Aside(model=state.chosen_model, steps=state.chosen_steps)
    earlier = (*_background(state, approval, remark), *remark.earlier)
    question = remark.model_copy(update={"earlier": earlier, "aside": aside})

    def hand_over(db: Transaction) -> None:
        db.lock(runtime.thread.channel)
        thread = db.threads.create_child(runtime.thread, ASIDE_PREFIX)
        logs.record(db, thread, question)
        logs.record(db, runtime.thread, AsideOpened(thread_id=thread.id, through=remark.seq))
        logs.bus.publish(db, Signal(thread, ADMITTED))

    await logs.database.run(hand_over)
    await runtime.log.catch_up()


async def report_aside(runtime: Runtime) -> None:
    """Tells the card's task what was said in its name, so that it does not answer a second time."""
    task = runtime.state.last_task
    if not task or not task.ending:
        return
    conversation = await runtime.services.logs.open(runtime.thread.main)
    reports = [event for event in conversation.state.events if isinstance(event, AsideAnswered)]
    if all(report.thread_id != runtime.thread.id for report in reports):
        text = task.ending.text if isinstance(task.ending, Answered) else ""
        await conversation.append(AsideAnswered(thread_id=runtime.thread.id, text=text, spend=task.ending.spend))


def _background(state: ThreadState, approval: Approval, remark: Message) -> Sequence[Quote]:
    quotes = []
    for event in state.events:
        if isinstance(event, Message) and event.seq < remark.seq:
            quotes.append(Quote(author=event.author.name, text=event.text))
        elif isinstance(event, Answered | AsideAnswered) and event.text:
            quotes.append(Quote(author="You", text=event.text))
    quotes = quotes[-_MAX_QUOTES:]
    if state.task and state.task.last_result:
        quotes.append(Quote(author="Your steps so far", text=digest(state.events, before=approval.id)))
    card = card_for(approval.request, None)
    quotes.append(Quote(author="Your open card", text=f"{approval.request.thought}\n{card.facts}\n{card.command}"))
    return [Quote(author=quote.author, text=clip(quote.text, _MAX_QUOTE_LENGTH)) for quote in quotes]

"""The agent: think, act and observe, until the task is done.

The agent remembers nothing but the thread's log. Each move is chosen from that log, and carrying the move out appends
to it. So starting, steering and going on after a restart are all this one loop.
"""

from datetime import UTC, datetime

from core.agent import moves
from core.agent.acting import act
from core.agent.asides import open_aside
from core.agent.checkout import check_out
from core.agent.failures import giving_up_on_faults, report_damage
from core.agent.jobs import note_ended_jobs, seconds_to_next_check
from core.agent.lifecycle import end_work, rest, start_task
from core.agent.manual import finish_manual_command
from core.agent.observing import observe
from core.agent.questions import resume
from core.agent.runtime import Runtime, Services
from core.agent.stopping import stop
from core.agent.thinking import think
from core.agent.uploads import save_file
from core.values import Thread


async def drive(services: Services, thread: Thread) -> float | None:
    """Works until there is nothing to do. With a card, a question, a job or a later run, returns when to look again."""
    runtime = await Runtime.open(services, thread)
    while True:
        async with giving_up_on_faults(runtime):
            return await _work(runtime)


async def _work(runtime: Runtime) -> float | None:
    services = runtime.services
    while True:
        match moves.next_move(runtime.state, runtime.settings, datetime.now(UTC)):
            case moves.Start(question):
                if not await start_task(runtime, question):
                    return None  # Too many tasks are running. The thread is woken when there is room.
            case moves.CheckOut(task):
                await check_out(runtime, task)
            case moves.Think(task):
                await think(runtime, task)  # Ask the model what to do next.
            case moves.Act(task):
                await act(runtime, task)  # Pass its call through the risk gate, and log it as started.
            case moves.Observe(task):
                await observe(runtime, task)  # Have it performed, and log the result.
            case moves.SaveFile(task):
                await save_file(runtime, task)
            case moves.FinishManualCommand(task):
                await finish_manual_command(runtime, task)
            case moves.Decide(decision):
                await runtime.log.append(decision)
            case moves.OpenAside(approval):
                await open_aside(runtime, approval)
            case moves.Suspend(seconds):
                await runtime.release_slot()
                if not await note_ended_jobs(runtime):
                    return min(seconds, seconds_to_next_check(runtime.state))
            case moves.Resume(closing):
                if not await resume(runtime, closing):
                    return None
            case moves.Stop(request):
                await stop(services.logs, runtime.log, request, runtime.sandbox, services.search)
            case moves.ReportDamage(seqs):
                await report_damage(runtime, seqs)
            case moves.Wait(seconds):
                if not await note_ended_jobs(runtime):
                    return min(seconds, seconds_to_next_check(runtime.state))
            case moves.WatchJobs(seconds):
                await end_work(runtime)
                if not await note_ended_jobs(runtime):
                    return min(seconds, seconds_to_next_check(runtime.state))
            case moves.FollowUp(message):
                await runtime.log.append(message)
            case moves.Rest() as move:
                await rest(runtime, move)
                return move.wake_in

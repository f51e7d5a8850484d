"""Says what standing work there is."""

from core.settings.standing_tables import TriggerTable
from core.standing.runs import MAX_FAILURES
from core.store.schedules import Schedule


def next_run_of(schedule: Schedule) -> str:
    if schedule.is_paused:
        has_failed = schedule.failures >= MAX_FAILURES
        return f"paused after {schedule.failures} failures" if has_failed else f"paused, since {schedule.obstacle}"
    skipped = f" (the last was skipped: {schedule.obstacle})" if schedule.obstacle else ""
    return f"next {schedule.rule.local(schedule.due_at)}{skipped}"


def source_of(schedule: Schedule) -> str:
    return f"from {schedule.owner.name}" if schedule.owner else f"{schedule.label}, in shellhand.toml"


def describe_trigger(label: str, table: TriggerTable, public_url: str = "/") -> str:
    source = f"posts of the bot {table.bot}" if table.bot else f"POST {public_url}hooks/{label}"
    return f"{source} with {' and '.join(map(repr, table.match))}" if table.match else source

import time

import pytest

from core.settings.environment import Settings
from core.store.opening import open_database
from core.store.tables import schedules
from tests.support import until


@pytest.fixture
def make_due(variables):
    """Moves the stored schedules' next run into the past."""

    async def move(seconds_ago=1):
        async with open_database(Settings.parse(variables)) as database:
            await until(lambda: database.run(lambda db: db.schedules.all()))
            due = schedules.update().values(next_at=int(time.time()) - seconds_ago)
            await database.run(lambda db: db.connection.execute(due))

    return move


@pytest.fixture(autouse=True)
def quick_scheduler(tune):
    tune(scheduler_sleep_seconds=0.05, storm_edit_seconds=0.05)

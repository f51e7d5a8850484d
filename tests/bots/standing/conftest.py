import pytest


@pytest.fixture(autouse=True)
def quick_scheduler(tune):
    tune(scheduler_sleep_seconds=0.05, storm_edit_seconds=0.05)

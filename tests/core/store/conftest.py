import pytest

from core.settings.environment import Settings
from core.store.opening import open_database


@pytest.fixture
def connect(variables, stack):
    """Each call opens the database as a new process would."""
    return lambda: stack.enter_async_context(open_database(Settings.parse(variables)))

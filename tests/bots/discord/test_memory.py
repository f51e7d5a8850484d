"""What the adapter remembers has a bound."""

import weakref
from types import SimpleNamespace

from bots.discord.people import People
from bots.discord.threads import Threads
from core.text.masking.masker import Masker
from core.values import Thread

MANY = 10_001


def test_people_who_wrote_long_ago_are_forgotten():
    people = People(client=None, guilds=[1])
    users = (SimpleNamespace(id=number, bot=False, display_name="ann") for number in range(MANY))
    members = [weakref.ref(people.remember(1, user)) for user in users]
    assert (members[0]() is None, members[-1]() is None) == (True, False)


def test_threads_from_long_ago_are_forgotten():
    threads = Threads(client=None, masker=Masker())
    for number in range(MANY):
        threads.expect(f"1{number}", "")
        threads.note_deleted(f"2{number}")
    assert (threads.is_expected("10"), threads.is_expected("11")) == (False, True)
    assert [threads.may_open(Thread("t", "discord:1", ref)) for ref in ("20", "21")] == [True, False]

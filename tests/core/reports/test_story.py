"""What the export and the audit trail make of quotes, files, faults and damage."""

import pytest

from core import events
from core.ports.posts import Step
from core.reports.audit import audit_trail
from core.reports.export.thread import render
from core.text.masking.masker import Masker
from core.values import Attachment, LinkedFile, Quote, SharedFile
from tests.core.script import ALICE, BOB, THREAD, Script


def exported(log, form="html"):
    return render(THREAD, [log], form, Masker(), {}).decode()


def quote(author, text, name):
    return Quote(author=author, text=text, files=[Attachment(name=name, url="", size=1)])


@pytest.fixture
def with_quotes():
    script = Script()
    script.start_task(earlier=[quote("carol", "disk <full>", "df.txt")], quotes=[quote("dave", "see this", "big.log")])
    script.add(events.FileReceived(message=1, name="df.txt", path="/root/uploads/df.txt"))
    script.add(events.FileReceived(message=1, name="big.log", problem="it is too large."))
    return script


def test_the_trail_names_who_wrote_a_quoted_file(with_quotes):
    trail = audit_trail(THREAD, with_quotes.state.events)
    assert [(entry.sent_by, entry.quoted_from, entry.file, entry.status) for entry in trail] == [
        (ALICE, "carol", "df.txt", "saved as /root/uploads/df.txt"),
        (ALICE, "dave", "big.log", "not saved: it is too large."),
    ]


def test_the_page_shows_what_came_in_and_went_out(with_quotes):
    chart = LinkedFile(path="~/chart.png", file=SharedFile(name="chart.png", copy_path="/copy"))
    text = "![Chart](~/chart.png) [data](data.csv) [docs](https://example.com)"
    with_quotes.add(events.Answered(question="question", through=1, text=text, files=[chart]))
    with_quotes.add(events.StopRequested(by=BOB))
    page = exported(with_quotes.state.events)
    came_in = ["carol", "disk &lt;full&gt;", "📎 df.txt", "dave", "see this", "could not take big.log", "bob"]
    went_out = ["<p>Chart (~/chart.png) ", "📎 ~/chart.png"]
    assert [words for words in came_in + went_out if words not in page] == []
    assert page.count("<a href=") == 1


@pytest.mark.parametrize("form", ["html", "cast"])
def test_a_step_that_cannot_be_rendered_costs_only_itself(monkeypatch, form):
    monkeypatch.setattr(Step, "headline", property(lambda step: f"{1 / int(step.action.input)}"))
    script = Script()
    script.start_task()
    script.step("0")
    script.step("4")
    text = exported(script.state.events, form)
    assert (text.count("This step could not be shown"), "0.25" in text) == (1, True)


def test_markdown_that_would_overflow_the_parser_is_shown_as_it_is():
    text = "![" * 3000 + "a" + "](b)" * 3000
    assert text in exported([events.Answered(question="1", through=1, text=text)])


def test_what_follows_a_damaged_event_is_still_listed():
    log = [
        events.Unreadable(seq=1),
        events.TaskStarted(question="lost"),
        events.Unreadable(seq=3),
        events.ApprovalDecided(approval=3, outcome="approved"),
        events.Cleared(tool="run", subject="rm -rf old", risk="risky", reason="it deletes", approval=3),
    ]
    [entry] = audit_trail(THREAD, log)
    assert (entry.asked_by.name, entry.command, entry.approval) == ("someone", "rm -rf old", "approved")
    assert "Event 3 of this thread" in exported(log)

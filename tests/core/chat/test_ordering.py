from core.chat.inbound import ordering
from core.chat.inbound.incoming import Envelope, Incoming
from core.store.inbox import InboxEntry
from core.values import Thread

CHANNEL = "slack:C1"
HERE = Thread("here", CHANNEL, "1")
ELSEWHERE = Thread("elsewhere", CHANNEL, "2")
MANUAL = Thread("manual", CHANNEL, "1", parent_id="here")


def entry(thread, sent_at, stops=None):
    return InboxEntry(CHANNEL, str(sent_at), thread.id, 1, sent_at, stops)


def stop(sent_at, in_thread=True):
    return Envelope(CHANNEL, HERE.ref if in_thread else "stop", "stop", sent_at)


def test_a_stop_sent_before_the_latest_question_is_too_late_but_a_reaction_never_is():
    question = entry(HERE, 20)
    assert [ordering.is_stop_too_late(stop(sent_at), question) for sent_at in (10, 30, 0)] == [True, False, False]


def test_a_stop_in_a_thread_also_ends_only_that_threads_manual_commands():
    others_command = Thread("other command", CHANNEL, "2", parent_id="elsewhere")
    assert ordering.others_to_stop(stop(30), HERE, [HERE, MANUAL, ELSEWHERE, others_command], []) == [MANUAL]


def test_a_stop_outside_a_thread_spares_what_began_after_it():
    entries = [entry(MANUAL, 10), entry(ELSEWHERE, 30)]
    assert ordering.others_to_stop(stop(20, in_thread=False), HERE, [MANUAL, ELSEWHERE], entries) == [MANUAL]


def test_a_stop_overtakes_a_message_only_in_its_own_thread_or_in_the_whole_channel():
    in_thread, in_channel = entry(HERE, 20, "thread"), entry(HERE, 20, "channel")
    assert ordering.overtaking_stop(MANUAL, [in_thread]) == in_thread
    assert ordering.overtaking_stop(ELSEWHERE, [in_thread]) is None
    assert ordering.overtaking_stop(ELSEWHERE, [in_channel]) == in_channel


def test_only_messages_since_the_first_question_can_have_been_missed():
    history = [Incoming(CHANNEL, HERE.ref, str(sent_at), sent_at, "U1", "hi", None) for sent_at in (5, 10, 15, 20, 25)]
    question = entry(HERE, 20)
    entries = [entry(MANUAL, 10), question]

    def missed(entries, first_question):
        return [message.sent_at for message in ordering.sent_after_joining(history, entries, first_question)]

    assert missed(entries, question) == [25]
    assert missed(entries, None) == [15, 20, 25]
    assert missed([], None) == []

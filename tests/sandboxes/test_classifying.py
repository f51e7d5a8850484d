"""Which requests wait, what their cards call them, and what is taken out of replies."""

import base64
import gzip
import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandboxes.network.credentials.checks import check_plain_http
from sandboxes.network.credentials.classifying import Received, classify
from sandboxes.network.credentials.scrubbing import Scrubber
from sandboxes.network.credentials.spool import Spool
from sandboxes.network.messages import RefusalError

OLD, NEW, NONE = "a" * 40, "b" * 40, "0" * 40
JSON = {"Content-Type": "application/json; charset=utf-8"}
PUSH = "POST /acme/shop.git/git-receive-pack"


def request(line, body=b"", headers=JSON):
    with Spool(".").new_body() as spooled:
        spooled.add(body if isinstance(body, bytes) else json.dumps(body).encode())
        pairs = [(name.encode(), value.encode()) for name, value in headers.items()]
        return classify(Received("example.com", *line.split(), pairs, spooled))


def packets(*lines):
    return "".join(f"{len(line) + 4:04x}{line}" for line in lines).encode() + b"0000"


@pytest.mark.parametrize(
    ("line", "body"),
    [
        ("GET /orders?search=mutation", b""),
        ("HEAD /", b""),
        ("GET /acme/shop.git/info/refs?service=git-receive-pack", b""),
        ("POST /acme/shop.git/git-upload-pack", packets("command=fetch\n")),
        ("POST /acme/shop/git-upload-pack", packets(f"want {OLD} thin-pack\n")),
        (PUSH, b"0000"),
        ("POST /acme/shop.git/info/lfs/objects/batch", {"operation": "download", "objects": []}),
        ("POST /graphql", {"query": "fragment f on User { login } query { viewer { ...f } }"}),
        ("POST /api/graphql", [{"query": '{ search(text: "mutation { a }") }', "variables": {}}]),
    ],
)
def test_these_only_read(line, body):
    assert not request(line, body).is_write


def test_a_compressed_fetch_only_reads():
    body = gzip.compress(packets("command=fetch\n"))
    assert not request("POST /a.git/git-upload-pack", body, {"Content-Encoding": "gzip"}).is_write


@pytest.mark.parametrize(
    ("line", "body", "summary"),
    [
        ("DELETE /orders/7", b"", None),
        ("PURGE /cache", b"", None),
        ("get /orders", b"", None),
        ("GET /orders/7?_method=delete", b"", "GET or DELETE /orders/7?_method=delete"),
        ("GET /graphql?query=%6Dutation%7Ba%7D", b"", None),
        (PUSH, packets(f"{OLD} {NEW} refs/heads/fix-tax\0 report-status"), "push to acme/shop, branch fix-tax"),
        (PUSH, packets(f"{OLD} {NONE} refs/heads/main\0"), "delete the branch main of acme/shop"),
        (
            PUSH,
            packets(
                f"shallow {OLD}", f"{NONE} {NEW} refs/tags/v1\0", f"{OLD} {NONE} refs/heads/a", f"{OLD} {NEW} refs/x"
            ),
            "delete the branch a of acme/shop; push to acme/shop, tag v1, ref refs/x",
        ),
        (PUSH, packets(f"{OLD} {NEW} refs/heads/a\0", "push-cert"), None),
        (PUSH, packets(f"{OLD} {NEW} refs/heads/a\0")[:-4], None),
        (PUSH, b"0000" + packets(f"{OLD} {NEW} refs/heads/a\0"), None),
        ("POST /repos/acme/shop/issues/git-upload-pack", {"title": "x"}, None),
        ("POST /orders/7/cancel?/git-upload-pack", b"0000", None),
        ("POST /orders/7/cancel;/git-upload-pack", b"0000", None),
        ("POST /acme/shop.git/info/lfs/objects/batch", {"operation": "upload"}, None),
        ("POST /graphql", {"query": "mutation { x: mergePullRequest { id } }"}, "GraphQL mutation mergePullRequest"),
        ("POST /graphql", {"query": "query A { a } mutation B { b c }", "operationName": "A"}, "GraphQL mutation b, c"),
        ("POST /graphql", [{"query": "{ a }"}, {"query": "mutation { b }"}], "GraphQL mutation b"),
        ("POST /graphql", {"query": "mutation { a ...f } fragment f on Mutation { b }"}, None),
        ("POST /graphql", {"query": "{ a"}, None),
        ("POST /graphql", {"query": "{" * 5000}, None),
        ("POST /graphql", {"query": "{ a }", "extensions": {"persistedQuery": {}}}, None),
        ("POST /graphql", b'{"query": "mutation { a }", "query": "{ a }"}', None),
        ("POST /graphql?query=mutation%7Ba%7D", {"query": "{ a }"}, None),
        ("POST /orders", {"query": "{ a }"}, None),
    ],
)
def test_these_may_write(line, body, summary):
    found = request(line, body)
    assert (found.is_write, found.summary) == (True, summary or line)


def test_a_card_names_both_methods_where_a_header_may_override_one():
    overridden, plain = request("DELETE /a", headers={"X-HTTP-Method-Override": "POST"}), request("DELETE /a")
    assert (overridden.summary, overridden.fingerprint == plain.fingerprint) == ("DELETE or POST /a", False)


def test_a_card_shows_the_options_of_a_push_and_says_when_a_body_is_cut():
    body = packets(f"{OLD} {NEW} refs/heads/a\0 push-options") + packets("merge_request.auto_merge")
    assert request(PUSH, body).details.endswith("\noption: merge_request.auto_merge")
    assert request("PUT /a", b"x" * 30_000).details.endswith("x\n… (this is the start of 30,000 bytes)")
    assert request("PUT /a", b"\0\1").details == "(2 bytes that are not text)"


@pytest.mark.parametrize(
    ("address", "port", "is_allowed"),
    [("10.0.0.5", 8080, True), ("10.0.0.5", 443, False), ("8.8.8.8", 8443, False), ("8.8.8.8", 80, True)],
)
def test_plain_http_carries_a_value_only_where_it_was_meant_to(address, port, is_allowed):
    try:
        check_plain_http(("api.example.com", port), [(2, 1, 6, "", (address, port))])
    except RefusalError:
        assert not is_allowed
    else:
        assert is_allowed


VALUE = "t0ken/with+signs-t0ken"


@given(st.lists(st.sampled_from([VALUE, VALUE[:5], VALUE[:-1], " ", "t"])), st.lists(st.integers(0, 200)))
def test_a_reply_is_scrubbed_alike_however_it_is_cut(parts, cuts):
    reply = "".join(parts).encode()
    edges = [0, *sorted(cuts), len(reply) + 200]
    scrubber = Scrubber((VALUE,))
    scrubbed = b"".join(scrubber.piece(reply[start:end]) for start, end in pairwise(edges))
    assert scrubbed + scrubber.rest() == reply.replace(VALUE.encode(), b"[secret]".ljust(len(VALUE), b"*"))


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_value_is_found_in_basic_authentication_for_any_user(user):
    login = base64.b64encode(f"{user}:{VALUE}".encode())
    assert sum(a == b for a, b in zip(login, Scrubber((VALUE,)).whole(login), strict=True)) <= 9

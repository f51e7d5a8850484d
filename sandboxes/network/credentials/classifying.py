"""Says whether a request may change something, and what it is in people's words. In any doubt it is a write."""

import hashlib
import json
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from urllib.parse import parse_qsl

from core.ports.gatekeeper import Request
from core.text.wording import count
from sandboxes.network.credentials import git
from sandboxes.network.credentials.spool import Body
from sandboxes.network.credentials.swap import Headers

_MAX_READ_BYTES = 2**20
_MAX_SHOWN_BYTES = 20_000
_READING_METHODS = ("GET", "HEAD", "OPTIONS")
_OVERRIDING_HEADERS = ("x-http-method-override", "x-http-method", "x-method-override")
_SEGMENTS = r"(?:/(?!\.\.?/)(?:[\w.~@+-]|%20)+)"  # No server takes such a path for another.
_GIT_PATH = re.compile(rf"(?P<repository>{_SEGMENTS}+)/(?P<service>git-(?:upload|receive)-pack|info/lfs/objects/batch)")
_GRAPHQL_PATH = re.compile(rf"{_SEGMENTS}*/(?:graphql|gql)(?:\.json|/v\d+)?/?")


@dataclass
class Received:
    """A whole request from the sandbox."""

    host: str
    method: str
    target: str
    headers: Headers
    body: Body

    def header(self, name: str) -> str:
        return b", ".join(value for key, value in self.headers if key.lower() == name.encode()).decode("latin-1")

    @cached_property
    def start_of_body(self) -> bytes:
        start = self.body.start(_MAX_READ_BYTES)
        if self.header("content-encoding").lower() == "gzip":  # git compresses a long request.
            with suppress(zlib.error):
                return zlib.decompressobj(wbits=31).decompress(start, _MAX_READ_BYTES)
        return start

    @cached_property
    def json(self) -> object:
        """None, unless every server would read the body as just this."""
        is_plain_json = "json" in self.header("content-type").partition(";")[0] and not self.header("content-encoding")
        if not is_plain_json or self.body.size > _MAX_READ_BYTES:
            return None
        try:
            return json.loads(self.start_of_body.decode(), object_pairs_hook=_without_repeats)
        except (ValueError, RecursionError):
            return None

    @cached_property
    def push(self) -> git.Push | None:
        is_push = self.method == "POST" and _GIT_PATH.fullmatch(self.target) and self.target.endswith("receive-pack")
        return git.parse_push(self.start_of_body) if is_push else None


def classify(received: Received) -> Request:
    read = Request(received.host, received.method, received.target, f"{received.method} {received.target}")
    fingerprint = _fingerprint(read, received.body.digest)
    write = replace(read, is_write=True, details=_describe_body(received), fingerprint=fingerprint)
    if method := _overriding_method(received):
        either = replace(read, method=f"{received.method} or {method}")  # Only the server knows which one counts.
        summary = f"{either.method} {received.target}"
        return replace(
            write, method=either.method, summary=summary, fingerprint=_fingerprint(either, received.body.digest)
        )
    if received.method in _READING_METHODS:
        return write if _hides_a_mutation(received) else read
    if received.method == "POST" and (found := _GIT_PATH.fullmatch(received.target)):
        return _classify_git(received, found["repository"][1:].removesuffix(".git"), found["service"], read) or write
    if received.method == "POST" and _GRAPHQL_PATH.fullmatch(received.target):
        return _classify_graphql(received, read, write)
    return write


def _classify_git(received: Received, repository: str, service: str, read: Request) -> Request | None:
    if service == "git-upload-pack":
        return replace(read, summary=f"fetch from {repository}") if git.is_fetch(received.start_of_body) else None
    if service != "git-receive-pack":
        is_download = isinstance(received.json, dict) and received.json.get("operation") == "download"
        return replace(read, summary=f"fetch large files from {repository}") if is_download else None
    if received.start_of_body == git.FLUSH and received.body.size == len(git.FLUSH):  # git probes before a large push.
        return read
    if not (push := received.push):
        return None
    return replace(
        read,
        summary=git.describe_push(push, repository),
        is_write=True,
        details=push.details,
        fingerprint=_fingerprint(read, received.body.digest),
        repository=repository,
        refs=push.refs,
    )


def _classify_graphql(received: Received, read: Request, write: Request) -> Request:
    from sandboxes.network.credentials.graphql_operations import mutations_in  # Its library is slow to load.

    mutations = mutations_in(received.json)
    if mutations is None:
        return write
    if not mutations:
        return replace(read, summary="GraphQL query")
    return replace(write, summary=f"GraphQL mutation {', '.join(mutations)}", mutations=mutations)


def _overriding_method(received: Received) -> str | None:
    named = [received.header(name) for name in _OVERRIDING_HEADERS]
    named += [value for name, value in _parameters(received) if name == "_method"]
    return next((method.upper()[:20] for method in named if method and method.upper() not in _READING_METHODS), None)


def _hides_a_mutation(received: Received) -> bool:
    """Some GraphQL servers take a mutation with GET."""
    texts = [value for name, value in _parameters(received) if name == "query"]
    texts.append(received.start_of_body.decode(errors="replace"))
    path = received.target.partition("?")[0].lower()
    return ("graphql" in path or "gql" in path) and any("mutation" in text or "\\u" in text for text in texts)


def _parameters(received: Received) -> list[tuple[str, str]]:
    return parse_qsl(received.target.partition("?")[2])


def _describe_body(received: Received) -> str:
    size = received.body.size
    start = received.body.start(_MAX_SHOWN_BYTES)
    if b"\0" in start or received.header("content-encoding"):
        return f"({count(size, 'byte')} that are not text)"
    text = start.decode(errors="replace").strip()
    return f"{text}\n… (this is the start of {count(size, 'byte')})" if size > len(start) else text


def _fingerprint(request: Request, body_digest: str) -> str:
    return hashlib.sha256(f"{request.host} {request.method} {request.target} {body_digest}".encode()).hexdigest()


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """Of two values for one key, a server may take the other."""
    if len(dict(pairs)) != len(pairs):
        raise ValueError("a key is repeated")
    return dict(pairs)

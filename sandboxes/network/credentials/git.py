"""Reads git's requests over HTTP, and refuses a push in words that git shows."""

import re
from dataclasses import dataclass

from core.ports.gatekeeper import RefUpdate

PUSH_RESULT_TYPE = b"application/x-git-receive-pack-result"
FLUSH = b"0000"
_UPDATE = re.compile(rb"([0-9a-f]{40,64}) ([0-9a-f]{40,64}) ([^\s\0]+)(?:\0(.*))?\n?")
_FETCH = re.compile(rb"[0-9a-f]{4}(?:want [0-9a-f]{40}|command=(?:fetch|ls-refs|object-info|bundle-uri))")
_LENGTH = re.compile(rb"[0-9a-f]{4}")
_MAX_PACKET_BYTES = 1000


@dataclass(frozen=True)
class Push:
    refs: tuple[RefUpdate, ...]
    details: str
    capabilities: tuple[bytes, ...]


def is_fetch(body: bytes) -> bool:
    return body == FLUSH or bool(_FETCH.match(body))


def parse_push(body: bytes) -> Push | None:
    """Returns None unless all that comes before the pack is understood, which a signed push is not."""
    packets, rest = _packets(body)
    updates = [_UPDATE.fullmatch(packet) for packet in packets if not packet.startswith(b"shallow ")]
    found = [update for update in updates if update]
    if not found or len(found) != len(updates):
        return None
    capabilities = tuple((found[0][4] or b"").split())
    lines = [f"{_text(update[3])}: {_commit(update[1])} → {_commit(update[2])}" for update in found]
    if b"push-options" in capabilities:  # On GitLab, one of these can merge the branch.
        lines += [f"option: {_text(option)}" for option in _packets(rest)[0]]
    refs = tuple(RefUpdate(_text(update[3]), is_deletion=_is_nothing(update[2])) for update in found)
    return Push(refs, "\n".join(lines), capabilities)


def describe_push(push: Push, repository: str) -> str:
    """Names every ref."""
    updated = [_describe_ref(ref) for ref in push.refs if not ref.is_deletion]
    deleted = [f"the {_describe_ref(ref)}" for ref in push.refs if ref.is_deletion]
    parts = [f"delete {', '.join(deleted)} of {repository}"] if deleted else []
    if updated:
        parts.append(f"push to {repository}, {', '.join(updated)}")
    return "; ".join(parts)


def rejection(push: Push, reason: bytes) -> bytes:
    """After an HTTP error, git would drop the reason and end with "Everything up-to-date"."""
    lines = [b"unpack ok\n", *(b"ng %s %s\n" % (ref.name.encode(), reason) for ref in push.refs)]
    report = b"".join(map(_packet, lines)) + FLUSH
    if not any(capability.startswith(b"side-band") for capability in push.capabilities):
        return report
    size = _MAX_PACKET_BYTES - len(FLUSH) - 1
    return b"".join(_packet(b"\1" + report[start : start + size]) for start in range(0, len(report), size)) + FLUSH


def _packets(data: bytes) -> tuple[list[bytes], bytes]:
    """Returns the packets up to the first flush, and what follows it. With no flush, there are none."""
    packets: list[bytes] = []
    position = 0
    while header := _LENGTH.match(data, position):
        length = int(header[0], 16)
        if length == 0:
            return packets, data[header.end() :]
        if length <= len(FLUSH):
            break
        packets.append(data[header.end() : position + length])
        position += length
    return [], b""


def _packet(data: bytes) -> bytes:
    return b"%04x%s" % (len(data) + len(FLUSH), data)


def _describe_ref(ref: RefUpdate) -> str:
    for prefix, kind in (("refs/heads/", "branch"), ("refs/tags/", "tag")):
        if ref.name.startswith(prefix):
            return f"{kind} {ref.name.removeprefix(prefix)}"
    return f"ref {ref.name}"


def _commit(object_id: bytes) -> str:
    return "nothing" if _is_nothing(object_id) else object_id[:12].decode()


def _is_nothing(object_id: bytes) -> bool:
    return not object_id.strip(b"0")


def _text(data: bytes) -> str:
    return data.decode(errors="replace")

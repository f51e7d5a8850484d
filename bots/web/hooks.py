"""`POST /hooks/NAME`, which hands a delivery to its trigger."""

import asyncio
import hmac
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import parse_qs

import structlog
from aiohttp import web

from core.errors import StoreError
from core.settings.channels import Channels
from core.settings.environment import Settings
from core.standing.alerts import Alert
from core.standing.triggers import Outcome, Triggers
from core.text.cutting import clip
from core.values import Quote

logger = structlog.get_logger()

MAX_BYTES = 5_000_000
_READING_SECONDS = 10
_SIGNATURE = "X-Hub-Signature-256"
_DELIVERY_IDS = ("X-GitHub-Delivery", "Idempotency-Key")
_STATUSES = {
    Outcome.STARTED: HTTPStatus.ACCEPTED,
    Outcome.FOLDED: HTTPStatus.ACCEPTED,
    Outcome.FLOODED: HTTPStatus.TOO_MANY_REQUESTS,
}


@dataclass(frozen=True)
class Hooks:
    settings: Settings
    channels: Channels
    triggers: Triggers

    @property
    def is_open(self) -> bool:
        """Whether `PORT` is likely to be reached from outside."""
        has_address = self.settings.shellhand_public_url or self.settings.shellhand_preview_url
        return bool(has_address or self.channels.named.webhook_variables)

    async def answer(self, request: web.Request) -> web.Response:
        label = request.match_info["name"]
        table = self.channels.named.triggers.get(label)
        secret = self.settings.variable(table.secret_env) if table and table.secret_env else None
        if not table or not secret:
            raise web.HTTPNotFound(text="There is no such webhook.")
        body, is_signed = await _authentic_body(request, secret.encode())
        if request.headers.get("X-GitHub-Event") == "ping":
            return web.json_response({"outcome": Outcome.IGNORED})
        alert = await asyncio.to_thread(self._as_alert, label, request, body, is_signed)
        try:
            outcome = await self.triggers.take(label, table, alert)
        except StoreError:
            raise web.HTTPServiceUnavailable(text="It could not be stored. Send it again.") from None
        logger.info("webhook", trigger=label, outcome=str(outcome))
        return web.json_response({"outcome": outcome}, status=_STATUSES.get(outcome, HTTPStatus.OK))

    def _as_alert(self, label: str, request: web.Request, body: bytes, is_signed: bool) -> Alert:
        text = body.decode(errors="replace")
        if request.content_type == "application/x-www-form-urlencoded" and text.startswith("payload="):
            text = parse_qs(text).get("payload", [""])[0]
        event = _header(request, "X-GitHub-Event")
        author = f"The webhook {label} (GitHub's event {event})" if event else f"The webhook {label}"
        quote = Quote(author=author, text=self.settings.masker.hide_tokens(text) or "(no body)")
        key = next(filter(None, (_header(request, name) for name in _DELIVERY_IDS)), None)
        return Alert(quote, key, event=event, is_signed=is_signed)


async def _authentic_body(request: web.Request, secret: bytes) -> tuple[bytes, bool]:
    """Also returns whether it was signed. With a wrong token, the body is not read at all."""
    scheme, _, token = _raw_header(request, "Authorization").partition(b" ")
    if scheme.lower() == b"bearer" and hmac.compare_digest(token.strip(), secret):
        return await _read(request), False
    if signature := _raw_header(request, _SIGNATURE):
        body = await _read(request)
        if hmac.compare_digest(signature, b"sha256=" + hmac.new(secret, body, "sha256").hexdigest().encode()):
            return body, True
    text = f"Send the webhook's secret as a Bearer token, or sign the body with it in {_SIGNATURE}."
    raise web.HTTPUnauthorized(text=text, headers={"WWW-Authenticate": "Bearer"})


async def _read(request: web.Request) -> bytes:
    if (request.content_length or 0) > MAX_BYTES:
        raise web.HTTPRequestEntityTooLarge(MAX_BYTES, request.content_length or 0)
    try:
        async with asyncio.timeout(_READING_SECONDS):
            return await request.clone(client_max_size=MAX_BYTES + 1).read()
    except TimeoutError:
        raise web.HTTPRequestTimeout from None
    except (web.RequestPayloadError, ConnectionError):
        raise web.HTTPBadRequest(text="The body could not be read.") from None


def _raw_header(request: web.Request, name: str) -> bytes:
    return request.headers.get(name, "").encode(errors="surrogateescape")


def _header(request: web.Request, name: str) -> str:
    return clip(_raw_header(request, name).decode("ascii", "replace"), 200)

"""Reads a sandbox's requests to the host of a credential, and has each admitted before it is sent."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import closing, suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import h11

from core.errors import SettingsError
from core.ports.gatekeeper import Gatekeeper, NotSentError, Permit, Request
from core.ports.sandbox import Sender, SocketPorts
from core.settings.network import Address
from sandboxes.network.credentials import checks, swap
from sandboxes.network.credentials.classifying import Received, classify
from sandboxes.network.credentials.peer import BROKEN, Peer, Wire
from sandboxes.network.credentials.replies import refuse, relay_response
from sandboxes.network.credentials.scrubbing import Scrubber
from sandboxes.network.credentials.server_end import Dial, ServerEnd
from sandboxes.network.credentials.spool import Body, Spool
from sandboxes.network.credentials.vault import Vault
from sandboxes.network.messages import RefusalError
from sandboxes.network.policy import Route
from sandboxes.network.relaying import CHUNK_BYTES, Reader, Writer

_TLS_HANDSHAKE = b"\x16"
_IDLE_SECONDS = 300
_QUICK_BODY_BYTES = 2**14  # A longer query takes long enough to parse to hold up other threads.


@dataclass(frozen=True)
class Caller:
    """A connection from the sandbox."""

    reader: Reader
    writer: Writer
    ports: SocketPorts | None


class Interceptor:
    def __init__(
        self, vault: Vault, gatekeeper: Gatekeeper | None, folder: Path, report: Callable[[str], None]
    ) -> None:
        self.vault = vault
        self.gatekeeper = gatekeeper
        self.spool = Spool(folder)
        self.report = report

    async def serve(self, caller: Caller, head: bytes, address: Address, route: Route, dial: Dial) -> None:
        """`head` is what has been read of the first request already."""
        if not self.gatekeeper:
            raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, "only a running bot can use credentials")
        sender = asyncio.create_task(self.gatekeeper.find_sender(self.vault.channel, caller.ports))
        try:
            async with asyncio.timeout(_IDLE_SECONDS):
                first = head or await caller.reader.read(CHUNK_BYTES)
            has_tls = first.startswith(_TLS_HANDSHAKE)
            client = Peer(Wire(caller.reader, caller.writer, first), h11.SERVER)
            with suppress(*BROKEN), closing(ServerEnd(address[0], dial, has_tls)) as server:
                if has_tls:
                    await client.start_tls(self.vault.authority.server_context(address[0]))
                await _Session(self, self.gatekeeper, sender, client, server, address, route, has_tls).run()
                await client.say_goodbye()
        finally:
            sender.cancel()


@dataclass
class _Session:
    """The requests on one connection."""

    owner: Interceptor
    gatekeeper: Gatekeeper
    sender: asyncio.Task[Sender]
    client: Peer
    server: ServerEnd
    address: Address
    route: Route
    has_tls: bool

    async def run(self) -> None:
        while True:
            async with asyncio.timeout(_IDLE_SECONDS):
                head = await self.client.receive()
            if not isinstance(head, h11.Request):
                return
            with self.owner.spool.new_body() as body:
                await self._serve(head, body)
            if not self.client.start_next_request():
                return

    async def _serve(self, head: h11.Request, body: Body) -> None:
        host = checks.name_of(self.address)
        received = Received(host, head.method.decode(), head.target.decode(), head.headers.raw_items(), body)
        try:
            checks.check_request(head, self.address, self.has_tls)
            if not self.has_tls:
                checks.check_plain_http(self.address, self.route)
            await self._read_body(received)
            await self._while_client_waits(self._pass_on(received))
        except RefusalError as refusal:
            if not refusal.is_reported:  # Many programs show only the status.
                self.owner.report(f"blocked: {refusal}")
            await refuse(self.client, refusal, received.push)

    async def _read_body(self, received: Received) -> None:
        self.owner.spool.check_room_for(int(received.header("content-length") or 0))
        if self.client.http.they_are_waiting_for_100_continue:
            await self.client.send(h11.InformationalResponse(status_code=HTTPStatus.CONTINUE, headers=[]))
        while isinstance(event := await self.client.receive(), h11.Data):
            received.body.add(event.data)

    async def _while_client_waits(self, work: Coroutine[None, None, None]) -> None:
        working = asyncio.create_task(work)
        watching = asyncio.create_task(self.client.until_gone())
        try:
            done, _ = await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        finally:
            working.cancel()
            watching.cancel()
            await asyncio.gather(working, watching, return_exceptions=True)
        if working not in done:
            raise ConnectionError
        working.result()

    async def _pass_on(self, received: Received) -> None:
        is_quick = received.body.size <= _QUICK_BODY_BYTES
        request = classify(received) if is_quick else await asyncio.to_thread(classify, received)
        vault = self.owner.vault
        labels = list(vault.tables_for(self.address))
        used = [label for label in labels if swap.holds(received.headers, vault.placeholder(label).encode())]
        # With no placeholder, it may still have a session that a credential has opened.
        permit = await self._admit(request, used or labels)
        try:
            headers = swap.swapped(received.headers, await self._values(used, request))
            scrubber = Scrubber(vault.known_values())
            response, server = await self.server.send(received, headers, request.is_write)
        except RefusalError as refusal:
            await permit.settle(str(refusal))
            raise
        if used and response.status_code == HTTPStatus.UNAUTHORIZED:
            vault.note_rejection()
        await permit.settle(response.status_code)
        await relay_response(response, server, self.client, scrubber)

    async def _admit(self, request: Request, labels: list[str]) -> Permit:
        try:
            sender = await asyncio.shield(self.sender)
            return await self.gatekeeper.admit(self.owner.vault.channel, labels, request, sender)
        except NotSentError as error:
            refusal = RefusalError(HTTPStatus.FORBIDDEN, f"not sent ({request.summary}): {error}")
            refusal.is_reported = error.had_card
            raise refusal from None

    async def _values(self, labels: list[str], request: Request) -> dict[bytes, bytes]:
        """Goes by the settings of this moment, since a hold may have taken long."""
        vault = self.owner.vault
        tables = vault.tables_for(self.address)
        try:
            return {
                vault.placeholder(label).encode(): (await vault.value(label, tables[label], request.target)).encode()
                for label in labels
                if label in tables
            }
        except SettingsError as error:
            raise RefusalError(HTTPStatus.BAD_GATEWAY, str(error).removesuffix(".")) from None

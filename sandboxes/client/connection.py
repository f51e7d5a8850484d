"""Keeps a link to the sandbox that a channel's settings name, and makes a new link whenever it breaks."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

import asyncssh
import structlog
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from core.errors import SandboxError
from sandboxes.client.bootstrap import Bootstrap
from sandboxes.client.incidents import Incidents
from sandboxes.client.link import Link, LinkLostError
from sandboxes.network.credentials.variables import credential_variables
from sandboxes.providers.base import ManagedProvider, Provider, ProviderContext, folder_name
from sandboxes.providers.guest_setup import CERTIFICATE_VARIABLES
from sandboxes.providers.registry import kind_of, provider_for
from sandboxes.remote import operations, wire
from sandboxes.remote.operations import Operation, Reply, Request

log = structlog.get_logger()

# Holds a place under the cap on running sandboxes, while a provider may be starting its sandbox.
ReserveSlot = Callable[[Provider], AbstractAsyncContextManager[None]]

_MAX_CALL_ATTEMPTS = 4
_REPLY_GRACE_SECONDS = 30  # A reply that is this late is not coming.
_FIRST_CONNECT_SECONDS = 1
_RECONNECT_SECONDS = 60  # A host that has answered before gets long enough for its sshd to restart.
_SAVED_SHARE_OF_DISK = 0.1  # Long outputs and the copies of shared files may take this much of `disk_mb`.
_CONNECT_ERRORS = (OSError, asyncssh.Error, LinkLostError)


class Connection:
    def __init__(self, context: ProviderContext, incidents: Incidents, reserve_slot: ReserveSlot) -> None:
        self._context = context
        self._incidents = incidents
        self._reserve_slot = reserve_slot
        self.used_at = 0.0
        self._link: Link | None = None
        self._link_lock = asyncio.Lock()
        self._idle_stop_lock = asyncio.Lock()
        self._open_calls = 0
        # These two are the settings that the link was made with.
        self._link_variables: tuple[dict[str, str], dict[str, str]] = ({}, {})
        self._link_accepts_pod_network = False
        self._choose_provider()

    @property
    def ready_link(self) -> Link | None:
        """The link, if it is open and is what the settings ask for."""
        if not self._link or not self._link.is_open or self._settings_name_another_sandbox():
            return None
        return None if self._is_link_outdated() else self._link

    async def follow_settings(self) -> None:
        """Applies changed settings. Call this only before new work, because a stop must go to where the work is."""
        if self._settings_name_another_sandbox() and await self._may_leave_sandbox():
            async with self._link_lock:
                if self._settings_name_another_sandbox() and not self._open_calls:
                    await self._switch_sandbox()
        if self._link and self._is_link_outdated():
            await self._link.close()  # Calls that are running join their actions again over the next link.

    async def remove(self) -> None:
        """Deletes the sandbox, if shellhand made it."""
        async with self._link_lock:
            await self._close_link()
            if isinstance(self.provider, ManagedProvider):
                await self.provider.remove()

    async def stop_if_idle(self) -> bool:
        """Returns False, and leaves the sandbox running, if something is running in it."""
        assert isinstance(self.provider, ManagedProvider)
        async with self._idle_stop_lock:
            if self._open_calls:
                return False
            is_idle = await self._request(operations.PREPARE_IDLE_STOP, None, seconds=0)
            if not is_idle:
                return False
            async with self._link_lock:
                await self._close_link()
                await self.provider.stop()
        return True

    async def close(self) -> None:
        """Leaves the sandbox, and whatever runs in it, as it is."""
        await self._close_link()
        await self.provider.close()

    async def call(self, operation: Operation[Request, Reply], request: Request, seconds: float = 0) -> Reply:
        """Has the host carry out an operation. `seconds` is how long the operation itself may take."""
        async with self._idle_stop_lock:  # No call may start between finding the sandbox idle and stopping it.
            self._open_calls += 1
        try:
            return await self._request(operation, request, seconds)
        finally:
            self._open_calls -= 1

    async def step(
        self, operation: Operation[Request, Reply], request: Request, seconds: float
    ) -> tuple[Reply, list[str]]:
        """Works like `call`, for what may start programs. It also returns the incidents that came meanwhile."""
        with self._incidents.collect() as incidents:
            self.provider.note_step()
            return await self.call(operation, request, seconds), incidents

    async def link(self) -> Link:
        """Returns an open link. This starts the sandbox if need be."""
        # The time spent waiting for the lock counts, so that queued callers don't each try for the whole time.
        deadline = time.monotonic() + (_RECONNECT_SECONDS if self._link else _FIRST_CONNECT_SECONDS)
        async with self._link_lock:
            while not (self._link and self._link.is_open):
                await self._connect_until(deadline)
            return self._link

    async def start_program(self, name: str) -> asyncssh.SSHClientProcess[bytes]:
        """Starts another of the remote package's programs, on an SSH channel of its own."""
        link = await self.link()
        try:
            async with asyncio.timeout(_REPLY_GRACE_SECONDS):
                return await link.start_program(
                    Bootstrap(self.provider.name, self._channel_setup(), lambda _: None, name)
                )
        except _CONNECT_ERRORS as error:
            raise SandboxError(f"The connection to the sandbox ({self.provider.name}) was lost.") from error

    async def _request(self, operation: Operation[Request, Reply], request: Request, seconds: float) -> Reply:
        try:
            answer = await self._send_until_answered(operation.name, request, seconds)
        except LinkLostError as error:
            raise SandboxError(f"The connection to the sandbox ({self.provider.name}) keeps dropping.") from error
        for incident in answer.incidents:
            self._incidents.add(incident)
        if answer.error is not None:
            raise SandboxError(f"The sandbox ({self.provider.name}) failed: {answer.error}")
        try:
            return wire.decode(operation.reply_type, answer.reply)
        except ValueError as error:
            raise SandboxError(f"The sandbox ({self.provider.name}) failed: {error}") from error

    async def _send_until_answered(self, operation: str, request: object, seconds: float) -> wire.Answer:
        """Sending again is safe, because the host's receipts turn a second request into a wait for the first."""
        first_link: Link | None = None

        async def send() -> wire.Answer:
            nonlocal first_link
            link = await self.link()
            self.used_at = time.monotonic()
            first_link = first_link or link
            if link.instance_id != first_link.instance_id:  # The reset has deleted the receipts.
                raise SandboxError("The sandbox was reset while this was running.")
            try:
                async with asyncio.timeout(seconds + _REPLY_GRACE_SECONDS):
                    return await link.call(operation, request)
            except (LinkLostError, TimeoutError) as error:
                log.warning("sandbox connection lost", channel=self._context.channel)
                await link.close()
                raise LinkLostError from error

        retrying = AsyncRetrying(
            retry=retry_if_exception_type(LinkLostError), stop=stop_after_attempt(_MAX_CALL_ATTEMPTS), reraise=True
        )
        return await retrying(send)

    async def _connect_until(self, deadline: float) -> None:
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(_CONNECT_ERRORS),
            wait=wait_exponential(multiplier=0.1, max=5),
            stop=lambda _: time.monotonic() > deadline,
            reraise=True,
        )
        try:
            await retrying(self._connect)
        except _CONNECT_ERRORS as error:
            self._link = None
            cause = str(error) or "no answer in time"
            raise SandboxError(
                f"The sandbox ({self.provider.name}) can't be reached: {cause}. "
                "Check that the host is up and its sshd is running."
            ) from error

    async def _connect(self) -> None:
        self._link_accepts_pod_network = self._context.rules.accept_pod_network
        async with self._reserve_slot(self.provider):
            ssh = await self.provider.connect()
        self._link_variables = self._variables()
        bootstrap = Bootstrap(self.provider.name, self._channel_setup(), self._incidents.add)
        async with asyncio.timeout(_REPLY_GRACE_SECONDS):
            self._link = await Link.start(ssh, bootstrap)
        self._link.close_when_unused(lambda: self.provider.linger_seconds)

    def _channel_setup(self) -> wire.ChannelSetup:
        max_saved_bytes = int(self._context.rules.disk_mb * 2**20 * _SAVED_SHARE_OF_DISK)
        setup = wire.ChannelSetup(folder_name(self._context.channel), *self._link_variables, max_saved_bytes)
        vault = self._context.vault
        if not vault.tables or isinstance(self.provider, ManagedProvider):
            return setup
        return setup._replace(authority=vault.authority.certificate.decode(), trust_variables=CERTIFICATE_VARIABLES)

    async def _close_link(self) -> None:
        if self._link:
            await self._link.close()

    def _variables(self) -> tuple[dict[str, str], dict[str, str]]:
        """Returns those of `env`, and then those for the credentials."""
        shared = {name: self._context.settings.variable(name) or "" for name in self._context.rules.env}
        return shared, self.provider.variables() | credential_variables(self._context.vault)

    def _is_link_outdated(self) -> bool:
        needs_network_check = self._link_accepts_pod_network and not self._context.rules.accept_pod_network
        return needs_network_check or self._link_variables != self._variables()

    def _choose_provider(self) -> None:
        self._provider_rules = self._context.rules
        self.provider = provider_for(self._context, kind_of(self._provider_rules, self._context.settings))

    def _settings_name_another_sandbox(self) -> bool:
        new = self._context.rules
        old = self._provider_rules
        return (new.sandbox, new.ssh_key, new.known_hosts) != (old.sandbox, old.ssh_key, old.known_hosts)

    async def _may_leave_sandbox(self) -> bool:
        """A sandbox that shellhand made is kept for as long as it runs."""
        if not isinstance(self.provider, ManagedProvider):
            return True
        if self._provider_rules.is_plain != self._context.rules.is_plain:
            return True  # A channel that seemed private had only a stand-in for its sandbox.
        if self._link and self._link.is_open:
            return False
        try:
            return not await self.provider.is_running()
        except SandboxError:  # The settings may have been changed just because it can't be reached.
            return True

    async def _switch_sandbox(self) -> None:
        old_name = self.provider.name
        was_used = self._link is not None
        await self.close()
        self._link = None
        self._choose_provider()
        if was_used and self.provider.name != old_name:
            self._incidents.add(f"this ran on {self.provider.name}; the earlier files and programs are on {old_name}")

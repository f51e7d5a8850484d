"""The proxy of a team's own host, which is there only for the hosts of credentials."""

import base64
import hmac
from contextlib import closing
from http import HTTPStatus

import asyncssh

from sandboxes.network.credentials.interception import Caller
from sandboxes.network.messages import ProxyRequest, RefusalError
from sandboxes.network.proxy import EgressProxy
from sandboxes.network.relaying import copy, relay


class TeamHostProxy(EgressProxy):
    connection: asyncssh.SSHClientConnection  # The provider sets this before it offers the proxy.

    async def _forward(self, request: ProxyRequest, caller: Caller, greeting: bytes) -> None:
        if not hmac.compare_digest(request.login, base64.b64encode(self._interceptor.vault.proxy_login.encode())):
            raise RefusalError(HTTPStatus.PROXY_AUTHENTICATION_REQUIRED, "it needs the login in $HTTPS_PROXY")
        await super()._forward(request, caller, greeting)

    async def _pass_unread(self, request: ProxyRequest, caller: Caller, greeting: bytes) -> None:
        """All other traffic leaves from the host itself, which so neither loses its network nor gains the bot's."""
        try:
            far_reader, far_writer = await self.connection.open_connection(request.host, request.port)
        except asyncssh.ChannelOpenError as error:
            reason = f"this host could not connect to {request.host}:{request.port} ({error.reason})"
            raise RefusalError(HTTPStatus.BAD_GATEWAY, reason) from None
        with closing(far_writer):
            caller.writer.write(greeting)
            if not request.is_tunnel:
                far_writer.write(request.head_for_host())
            await relay(copy(caller.reader, far_writer), copy(far_reader, caller.writer))

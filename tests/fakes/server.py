from aiohttp import web


class LoopbackServer:
    """An HTTP server on a free loopback port, for use with `async with`."""

    host = "127.0.0.1"
    tls = None

    def routes(self):
        raise NotImplementedError

    async def __aenter__(self):
        app = web.Application(client_max_size=2**28)
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, self.host, 0, ssl_context=self.tls).start()
        self.port = self._runner.addresses[0][1]
        self.origin = f"http://{self.host}:{self.port}"
        return self

    async def listen_on_socket_file(self, path):
        await web.UnixSite(self._runner, path).start()

    async def __aexit__(self, *_):
        await self._runner.cleanup()

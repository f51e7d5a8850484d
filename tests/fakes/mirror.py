import asyncio
import subprocess

from aiohttp import web

from sandboxes.network import mirrors
from tests.fakes.server import LoopbackServer


class Site(LoopbackServer):
    """Serves a folder's files, redirects a request that has `?to=URL`, and counts requests."""

    host = "127.0.0.2"  # The sandbox keeps 127.0.0.1 for its own servers, and sends this address to the proxy.

    def __init__(self, folder):
        self.folder = folder
        self.hits = 0

    def routes(self):
        return [web.get("/{name:.*}", self._file)]

    async def _file(self, request):
        self.hits += 1
        if "to" in request.query:
            raise web.HTTPFound(request.query["to"])
        return web.FileResponse(self.folder / request.match_info["name"])


async def serve_as_the_hosts_mirror(folder, stack, monkeypatch):
    """Makes a Debian repository of the folder's packages, and sets the host's apt to use it."""
    index = """for deb in *.deb; do
        dpkg-deb -f "$deb"; stat -c 'Filename: %n\nSize: %s' "$deb"
        sha256sum <"$deb" | sed 's/^/SHA256: /; s/ *-$//'; echo
    done > Packages"""
    await asyncio.to_thread(subprocess.check_call, index, shell=True, cwd=folder)
    site = await stack.enter_async_context(Site(folder))
    (folder / "sources.list").write_text(f"deb [trusted=yes] {site.origin}/ ./\n")
    (folder / "apt.conf").write_text(f'Dir::Etc "{folder}";')
    monkeypatch.setenv("APT_CONFIG", str(folder / "apt.conf"))
    mirrors.endpoints.cache_clear()
    stack.callback(mirrors.endpoints.cache_clear)
    return site

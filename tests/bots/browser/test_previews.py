"""What passes between a browser and a web server in the sandbox."""

import asyncio

import aiohttp
import pytest

from tests.browsers import PreviewPage
from tests.fakes.team_host import TeamHost

pytestmark = pytest.mark.real_sandbox


async def test_the_app_is_at_localhost_for_all_it_knows_and_stays_in_its_origin(serve, slack, preview, caplog):
    await serve()
    page = await preview(slack)
    local = f"localhost:{page.app_port}"
    headers = {"Origin": page.origin, "Cookie": f"a=1; {page.cookie}; b=2", "X-Forwarded-Access-Token": "login"}
    seen = await (await page.request("/a%2Fb//c?d=%20e", "POST", headers, data=b"x" * 5_000_000)).json(
        content_type=None
    )
    assert (seen["path"], seen["size"]) == ("/a%2Fb//c?d=%20e", 5_000_000)
    sent = {name: seen["headers"].get(name) for name in ("Host", "Origin", "Cookie", "X-Forwarded-Access-Token")}
    assert list(sent.values()) == [local, f"http://{local}", "a=1; b=2", None]

    wanted = [
        ("Location", f"http://{local}/login?next=1"),
        ("Set-Cookie", "session=1; Domain=localhost; Path=/"),
        ("Set-Cookie", "shellhand-preview=mine"),
        ("Set-Cookie", "theme=dark"),
        ("X-Accel-Redirect", "/internal"),
        ("Referrer-Policy", "unsafe-url"),
    ]
    response = await page.request("/", params=wanted)
    assert (response.status, response.headers["Location"]) == (302, f"{page.origin}/login?next=1")
    assert response.headers.getall("Set-Cookie") == ["session=1; Path=/", "theme=dark"]
    assert response.headers.getall("Referrer-Policy") == ["same-origin"]
    assert not {"X-Accel-Redirect", "Content-Type"} & set(response.headers)

    cookies = [{"Cookie": f"{page.cookie}; large={'x' * size}"} for size in (20_000, 70_000)]
    assert [(await page.request("/", headers=each)).status for each in cookies] == [200, 400]
    assert "aiohttp.server" not in {record.name for record in caplog.records}

    for path in ("/metrics", "/healthz", "/terminal/socket"):  # The bot's own routes are not on this host.
        assert (await (await page.request(path)).json(content_type=None))["path"] == path
    for headers in ({"Origin": "http://other.localhost"}, {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"}):
        assert (await page.request("/", headers=headers)).status == 403

    assert await (await page.request("/stream")).content.readany()
    with pytest.raises(aiohttp.ClientPayloadError):
        await (await page.request("/half")).read()
    assert {each.status for each in await asyncio.gather(*(page.request(f"/{n}") for n in range(150)))} == {200}


@pytest.mark.slow
async def test_a_server_on_ipv6_is_found_and_a_port_with_none_says_so(serve, slack, preview, stack):
    await serve()
    await preview(slack, host="::1")
    page = await stack.enter_async_context(PreviewPage(await slack.link("!preview 3000")))
    await page.open()
    response = await page.request("/")
    assert (response.status, "Nothing is listening on port 3000" in await response.text()) == (502, True)


@pytest.mark.slow
async def test_a_host_that_refuses_to_forward_is_named_as_the_cause(serve, slack, port, stack, image, tmp_path):
    host = await stack.enter_async_context(TeamHost(image, tmp_path, key_options="no-port-forwarding"))
    await serve(host.toml())
    page = await stack.enter_async_context(PreviewPage(await slack.link("!preview 3000")))
    await page.open()
    assert "AllowTcpForwarding" in await (await page.request("/")).text()

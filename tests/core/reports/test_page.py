import pytest
from playwright.async_api import expect

from core import events
from core.reports.export.thread import render
from core.text.masking.masker import Masker
from core.values import Attachment, Frame, Person, Thread
from tests.fakes.mirror import Site

pytestmark = pytest.mark.slow


@pytest.fixture
async def tab(browser):
    return await browser.new_page(viewport={"width": 1400, "height": 900})


async def test_the_player_steps_through_a_real_terminals_screens(tab, shellhand, image, tmp_path):
    lines = [r"!keys clear; printf '\\e[31mred\\e[0m 日本|\\nabcdefgh|\\n'\n", r"!keys vim\n", "!run rm -rf /etc"]
    await shellhand("chat", stdin="\n".join(lines).encode())
    await shellhand("export", "console:main", "-o", "thread.html")
    await tab.goto((tmp_path / "thread.html").as_uri())
    display = tab.locator("#display")

    await expect(display.get_by_text("red", exact=True)).to_have_css("color", "rgb(232, 98, 98)")
    ends = [await display.locator(".screen > div").nth(row).locator("span").last.bounding_box() for row in (0, 1)]
    assert ends[0]["x"] + ends[0]["width"] == pytest.approx(ends[1]["x"] + ends[1]["width"], abs=1)
    await tab.get_by_label("Next screen").click()
    await expect(display).to_contain_text("Vi IMproved")
    await tab.keyboard.press("ArrowLeft")
    await expect(tab.locator("#count")).to_have_text("1 / 2")
    await tab.get_by_text("Play", exact=True).click()
    await expect(tab.locator("#caption")).to_have_text("⌨ vim⟨Enter⟩")
    await expect(tab.locator(".card")).to_contain_text("Denied by")


async def test_hostile_text_stays_text_and_nothing_is_loaded(tab, tmp_path, stack):
    site = await stack.enter_async_context(Site(tmp_path))
    evil = f"</title></template></pre></script>\"'><img src={site.origin} onerror=alert(1)><script>alert(2)</script>"
    person, ending = Person(id="U1", name=evil), {"question": "1", "through": 1}
    card = dict.fromkeys(("tool", "thought", "subject", "reason", "sandbox", "fingerprint"), evil)
    card |= {"risk": "risky", "approvers": None, "needed": 1, "expires_at": 0, "part": 0, "concerns": ()}
    screen = Frame(ansi=evil[:110], cursor=None, is_full_screen=True)
    log = [
        events.Message(ref="1", author=person, text=evil, files=[Attachment(name=evil, url=evil, size=1)]),
        events.ApprovalRequested(seq=2, **card),
        events.ApprovalDecided(approval=2, outcome="approved", by=[person]),
        events.ActionStarted(seq=4, call="a", tool="keys", thought=evil, input=evil),
        events.ActionEnded(action=4, ok=True, output=evil, status=evil, screen=screen),
        events.Failed(**ending, text=evil, so_far=evil),
        events.Answered(**ending, text=f"{evil}\n\n![x]({site.origin}/x) [y](javascript:alert(3)) {{{{ 6 * 7 }}}}"),
    ]
    (page := tmp_path / "page.html").write_bytes(render(Thread("t", evil, "1"), [log], "html", Masker(), {}))
    seen = []
    for kind in ("request", "dialog", "pageerror", "console"):
        tab.on(kind, lambda what: seen.append(getattr(what, "url", what)))
    await tab.goto(page.as_uri())

    await expect(tab.locator("#display")).to_contain_text("</template></pre>")
    assert (await tab.locator("main").inner_text()).count(evil) >= 12
    assert await tab.locator("img, [onerror], a[href^=javascript], main script").count() == 0
    assert (seen, site.hits) == ([page.as_uri()], 0)


async def test_a_wide_table_scrolls_and_breaks_no_word(tab, tmp_path):
    row = "|1,234,567,890.12" * 8
    answer = events.Answered(question="1", through=1, text=f"{row}\n{'|--:' * 8}\n{row}")
    (page := tmp_path / "page.html").write_bytes(render(Thread("t", "c", "1"), [[answer]], "html", Masker(), {}))
    await tab.goto(page.as_uri())
    count_lines = (
        "cell => { const text = new Range(); text.selectNodeContents(cell); return text.getClientRects().length }"
    )
    assert await tab.locator("td").first.evaluate(count_lines) == 1
    await tab.locator("td").last.scroll_into_view_if_needed()
    assert await tab.locator("table").evaluate("table => table.scrollLeft") > 0

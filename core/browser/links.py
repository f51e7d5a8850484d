"""Makes private links, and ties each to the first browser that opens it."""

import hashlib
import secrets
import time

from core.errors import ShellhandError
from core.events import LinkOpened, LinkRequested
from core.settings.browser_addresses import BrowserAddresses, new_site
from core.store.links import PrivateLink
from core.store.transaction import Transaction
from core.thread.log import ThreadLogs
from core.values import Thread

UNOPENED_SECONDS = 15 * 60
OPEN_SECONDS = 8 * 3600

_ASK_AGAIN = "For a new link, send the same command in the channel again."


class KeptOutError(ShellhandError):
    """Its text tells the person why."""

    def __init__(self, reason: str, advice: str = "") -> None:
        super().__init__(reason)
        self.advice = advice


class NoSuchLinkError(KeptOutError):
    def __init__(self) -> None:
        super().__init__("This link has expired, or is not whole.", _ASK_AGAIN)


class InAnotherBrowserError(KeptOutError):
    def __init__(self) -> None:
        super().__init__("This link was opened in another browser, and works only there.", _ASK_AGAIN)


def new_secret() -> str:
    return f"shl_{secrets.token_hex(20)}"  # The masker knows this form.


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def make_link(db: Transaction, thread: Thread, request: LinkRequested, addresses: BrowserAddresses) -> str:
    token = new_secret()
    link = PrivateLink(
        digest=digest_of(token),
        channel=thread.channel,
        thread_id=thread.id,
        person=request.by,
        port=request.port,
        site=new_site() if request.port else None,
        expires_at=time.time() + UNOPENED_SECONDS,
    )
    db.lock(thread.channel)
    db.links.delete_expired(thread.channel)
    db.links.add(link)
    return addresses.link(link.site, token)


def claim(db: Transaction, logs: ThreadLogs, link: PrivateLink, browser: str) -> PrivateLink:
    """Returns the link as it is now, which may be another browser's."""
    db.lock(link.channel)
    link = db.links.get(link.digest) or link
    if link.browser:
        return link
    if thread := db.threads.by_id(link.thread_id):
        logs.record(db, thread, LinkOpened(by=link.person, port=link.port))
    return db.links.change(link, browser=digest_of(browser), expires_at=time.time() + OPEN_SECONDS)

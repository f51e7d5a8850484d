// Keeps the socket to the bot open, until the link is refused.
const SILENCE_MS = 25_000;
const LONGEST_PAUSE_MS = 4000;

export class Connection {
  #handlers;
  #greeting = { token: takeToken(), browser: browserSecret() };
  #socket = null;
  #silence = null;
  #failures = 0;

  constructor(handlers) {
    this.#handlers = handlers;
    // A new link differs only after the #, so the browser would not load the page again by itself.
    addEventListener("hashchange", () => location.reload());
  }

  open() {
    const origin = document.documentElement.dataset.origin;
    if (location.origin !== origin) {
      return this.#handlers.onRefusal({ title: `This page works only at ${origin}.`, advice: "SHELLHAND_PUBLIC_URL sets that." });
    }
    this.#socket = new WebSocket(new URL("terminal/socket", location.href).href.replace("http", "ws"));
    this.#socket.onopen = () => this.send(this.#greeting);
    this.#socket.onmessage = (event) => this.#receive(JSON.parse(event.data));
    this.#socket.onclose = () => this.#reopen();
    this.#expectNews();
  }

  send(message) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  #receive(message) {
    if (message.refusal) {
      this.#close();
      return this.#handlers.onRefusal(message.refusal);
    }
    this.#failures = 0;
    this.#expectNews();
    this.#handlers.onMessage(message);
    this.send({ type: "drawn" });
  }

  #expectNews() {
    clearTimeout(this.#silence);
    this.#silence = setTimeout(() => this.#reopen(), SILENCE_MS);
  }

  #reopen() {
    this.#close();
    const hint = this.#failures > 5 ? " The bot may be down, or a proxy may be blocking WebSockets." : "";
    this.#handlers.onLoss(`No connection. Trying again…${hint}`);
    setTimeout(() => this.open(), Math.min(250 * 2 ** this.#failures++, LONGEST_PAUSE_MS));
  }

  #close() {
    clearTimeout(this.#silence);
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
  }
}

// The token leaves the address bar, so that a shared screen doesn't show it. The tab keeps it for a reload.
function takeToken() {
  if (location.hash.length > 1) sessionStorage.token = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  return sessionStorage.token ?? "";
}

// Unlike a cookie, this is never sent to, or set by, another port or another host of the domain.
function browserSecret() {
  localStorage.shellhandBrowser ??= crypto.getRandomValues(new Uint32Array(6)).join("-");
  return localStorage.shellhandBrowser;
}

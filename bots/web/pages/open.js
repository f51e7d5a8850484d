// Trades the link's token for a cookie. A link unfurler gets this page too, but neither has the token nor posts it.
async function open() {
  const response = await fetch(location.pathname, { method: "POST", body: location.hash.slice(1) });
  if (response.ok) return location.replace("/");
  const notice = new DOMParser().parseFromString(await response.text(), "text/html").querySelector(".notice");
  if (notice) document.querySelector(".notice").replaceWith(notice); // A proxy's own error page has none.
  if (response.status >= 500) setTimeout(keepTrying, 2000);
}

function keepTrying() {
  open().catch(() => setTimeout(keepTrying, 2000));
}

keepTrying();

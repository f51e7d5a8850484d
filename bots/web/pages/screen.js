// Draws the rows that the bot sends. tmux has done the terminal's work already.
const rows = document.getElementById("rows");
const cursor = document.getElementById("cursor");
const scroller = document.getElementById("scroller");

export function drawRow(number, pieces) {
  while (rows.children.length <= number) rows.append(document.createElement("div"));
  const spans = pieces.map(([text, css, columns]) => {
    const span = document.createElement("span");
    span.textContent = text;
    span.style.cssText = css;
    if (columns) span.style.width = `${columns}ch`;
    return span;
  });
  rows.children[number].replaceChildren(...spans);
}

export function drawCursor(position) {
  cursor.hidden = !position;
  if (!position) return;
  cursor.style.setProperty("--row", position[0]);
  cursor.style.setProperty("--column", position[1]);
  followCursor();
}

// On a small screen, only a part of the terminal is in view. A watcher may have scrolled sideways to read.
function followCursor() {
  const { offsetTop, offsetLeft, offsetHeight: margin } = cursor;
  scroller.scrollTop = within(scroller.scrollTop, offsetTop + 3 * margin - scroller.clientHeight, offsetTop - margin);
  if (!document.body.classList.contains("typing")) return;
  scroller.scrollLeft = within(scroller.scrollLeft, offsetLeft + 3 * margin - scroller.clientWidth, offsetLeft - 12 * margin);
}

function within(value, lowest, highest) {
  return Math.max(lowest, Math.min(value, highest));
}

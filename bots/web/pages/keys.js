// Turns keys into the bytes that a terminal sends. A hidden text field takes them, so that phones and IMEs work.
const MAX_PASTE = 100_000;
const ESC = "\x1b";
const HAND_BACK = "\x1d"; // This is Ctrl+].
const PLAIN = { Enter: "\r", Tab: "\t", Escape: ESC, Backspace: "\x7f" };
const ARROWS = { ArrowUp: "A", ArrowDown: "B", ArrowRight: "C", ArrowLeft: "D" };
const FIRST_FUNCTION_KEYS = { F1: "P", F2: "Q", F3: "R", F4: "S" };
const NUMBERED = { Home: 1, Insert: 2, Delete: 3, End: 4, PageUp: 5, PageDown: 6, F5: 15, F6: 17, F7: 18, F8: 19, F9: 20, F10: 21 };
const IS_APPLE = /Mac|iP/.test(navigator.platform);

export function listenForKeys({ send, warn }) {
  const field = document.getElementById("keys");
  let isCtrlDown = false;
  const flush = () => {
    if (field.value) send("typed", field.value.replaceAll("\n", "\r"));
    field.value = "";
  };

  field.onkeydown = (event) => {
    const { ctrlKey, altKey, shiftKey, metaKey } = event;
    const press = { key: latinKey(event), ctrlKey, altKey, shiftKey, metaKey };
    if (event.isComposing || isForTheBrowser(press)) return;
    const keys = bytesFor(press);
    if (!keys) return;
    event.preventDefault();
    // As in `shellhand attach`. Tab is the terminal's, so this is the way out for someone with no mouse.
    if (keys === HAND_BACK) send("hand_back");
    else send("typed", keys);
  };
  field.oninput = (event) => event.isComposing || flush();
  field.addEventListener("compositionend", flush);
  field.onbeforeinput = (event) => {
    // A phone's Backspace comes only as this.
    if (event.inputType === "deleteContentBackward" && !field.value) send("typed", PLAIN.Backspace);
  };
  document.onpaste = (event) => {
    if (field.disabled) return;
    event.preventDefault();
    // An escape in the text could end the paste early, and have the rest run as typed keys.
    const text = event.clipboardData.getData("text/plain").replaceAll("\r\n", "\n").replaceAll(ESC, "");
    if (text.length > MAX_PASTE) warn(`Nothing was pasted, since that is over ${MAX_PASTE.toLocaleString("en")} characters.`);
    else send("paste", text);
    field.focus();
  };

  // A selection stays, so that it can be copied.
  document.getElementById("frame").onclick = () => getSelection().type === "Range" || field.focus();
  document.onkeydown = (event) => {
    isCtrlDown = event.ctrlKey;
    const mayCopy = (event.ctrlKey || event.metaKey) && getSelection().type === "Range";
    if (event.target === field || field.disabled || mayCopy) return;
    field.focus();
    field.onkeydown(event);
  };
  document.onkeyup = (event) => (isCtrlDown = event.ctrlKey);
  // No page can keep Ctrl+W for itself, and in a terminal people press it to delete a word.
  addEventListener("beforeunload", (event) => isCtrlDown && !field.disabled && event.preventDefault());
  for (const button of document.querySelectorAll("#key-bar button")) {
    button.onpointerdown = (event) => event.preventDefault(); // The phone's keyboard stays open.
    button.onclick = () => send("typed", bytesFor({ key: button.dataset.key, ctrlKey: "ctrl" in button.dataset }));
  }
}

// With Ctrl, a key of another alphabet or a dead key counts by its place on the keyboard.
function latinKey({ key, code, ctrlKey }) {
  if (!ctrlKey || !(key === "Dead" || key.codePointAt(0) > 127)) return key;
  return { BracketLeft: "[", BracketRight: "]" }[code] ?? code.replace("Key", "").toLowerCase();
}

function isForTheBrowser({ key, ctrlKey, metaKey, shiftKey, altKey }) {
  const pastes = (ctrlKey && !IS_APPLE && key.toLowerCase() === "v") || (shiftKey && key === "Insert");
  const isAltGr = ctrlKey && altKey;
  return metaKey || pastes || isAltGr;
}

function bytesFor({ key, ctrlKey = false, altKey = false, shiftKey = false }) {
  const modifiers = 1 + shiftKey + 2 * altKey + 4 * ctrlKey;
  if (key in ARROWS) return modifiers > 1 ? `${ESC}[1;${modifiers}${ARROWS[key]}` : `${ESC}[${ARROWS[key]}`;
  if (key in FIRST_FUNCTION_KEYS) return `${ESC}O${FIRST_FUNCTION_KEYS[key]}`;
  if (key in NUMBERED) return `${ESC}[${NUMBERED[key]}~`;
  if (key === "Tab" && shiftKey) return `${ESC}[Z`;
  if (key in PLAIN) return (altKey ? ESC : "") + PLAIN[key];
  if (ctrlKey && /^[ @a-z[\\\]^_]$/i.test(key)) return String.fromCharCode(key.toUpperCase().charCodeAt(0) & 31);
  // On a Mac, Option types characters of its own.
  return altKey && !IS_APPLE && key.length === 1 ? ESC + key : "";
}

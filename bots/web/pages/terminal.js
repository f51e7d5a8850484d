// Joins the page's parts. The bot sends only what has changed, so each part is drawn only if a message has it.
import { Connection } from "./connection.js";
import { listenForKeys } from "./keys.js";
import { drawCursor, drawRow } from "./screen.js";
import { drawTasks } from "./tasks.js";

const byId = (id) => document.getElementById(id);
const connection = new Connection({ onMessage: draw, onLoss: showLoss, onRefusal: showRefusal });
const send = (type, text) => connection.send({ type, text });

function draw(changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (name.startsWith("row")) drawRow(Number(name.slice(3)), value);
  }
  if ("cursor" in changes) drawCursor(changes.cursor);
  if ("problem" in changes) showProblem(changes.problem);
  if (changes.channel) byId("channel").textContent = changes.channel;
  if (changes.people) drawPeople(changes.people);
  if (changes.tasks) drawTasks(changes.tasks, (thread) => send("stop", thread));
}

function drawPeople(people) {
  const chips = [people.you, ...people.others].map((name, index) => {
    const chip = document.createElement("li");
    chip.textContent = index === 0 ? `${name} (you)` : name;
    chip.classList.toggle("typist", name === people.typist);
    return chip;
  });
  byId("people").replaceChildren(...chips);
  byId("keyboard").textContent = describeKeyboard(people);
  byId("take").hidden = people.youType || !people.youMayType;
  setTyping(people.youType);
}

function describeKeyboard({ you, youType, youMayType, typist, agentTypes }) {
  if (youType) return "You have the keyboard. What you type runs at once, with no approval.";
  if (typist === you) return "You have the keyboard on another device.";
  const holder = typist ?? (agentTypes ? "The agent" : "Nobody");
  const limit = youMayType ? "" : " You can watch. Typing is for those who can approve an action alone.";
  return `${holder} has the keyboard.${limit}`;
}

function setTyping(isTyping) {
  const wasTyping = document.body.classList.contains("typing");
  document.body.classList.toggle("typing", isTyping);
  byId("hand-back").hidden = byId("key-bar").hidden = byId("keys").disabled = !isTyping;
  if (isTyping && !wasTyping) byId("keys").focus();
}

function showProblem(text) {
  byId("problem").textContent = text ?? "";
  byId("problem").hidden = !text;
}

function showLoss(text) {
  showProblem(text);
  setTyping(false);
  byId("take").hidden = true;
  byId("keyboard").textContent = "";
}

function showRefusal({ title, advice }) {
  byId("app").remove();
  byId("refusal").hidden = false;
  byId("refusal").querySelector("h1").textContent = title;
  byId("refusal").querySelector(".advice").textContent = advice;
}

byId("take").onclick = () => send("take");
byId("hand-back").onclick = () => send("hand_back");
byId("zoom").onclick = ({ target }) => {
  target.textContent = document.body.classList.toggle("fitted") ? "Zoom" : "Fit";
};
listenForKeys({ send, warn: (text) => (byId("keyboard").textContent = text) });
connection.open();

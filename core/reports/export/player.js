const steps = [...document.querySelectorAll(".step:has(template)")];
const [display, position, count, caption, play] = ["display", "position", "count", "caption", "play"].map((id) =>
  document.getElementById(id),
);
let current = 0;
let timer = null;

function show(index, scroll = true) {
  steps[current].classList.remove("current");
  current = Math.max(0, Math.min(index, steps.length - 1));
  const step = steps[current];
  step.classList.add("current");
  display.replaceChildren(step.querySelector("template").content.cloneNode(true));
  caption.textContent = step.querySelector(".command").textContent;
  position.value = current;
  count.value = `${current + 1} / ${steps.length}`;
  if (scroll) step.scrollIntoView({ block: "nearest" });
  if (current === steps.length - 1) pause();
}

function pause() {
  clearInterval(timer);
  timer = null;
  play.textContent = "Play";
}

function start() {
  if (current === steps.length - 1) show(0);
  timer = setInterval(() => show(current + 1), 1200);
  play.textContent = "Pause";
}

position.max = steps.length - 1;
position.oninput = () => show(Number(position.value));
play.onclick = () => (timer ? pause() : start());
document.getElementById("back").onclick = () => show(current - 1);
document.getElementById("next").onclick = () => show(current + 1);
steps.forEach((step, index) => (step.onclick = () => show(index, false)));
document.onkeydown = (event) => {
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (move && event.target !== position) show(current + move);
};
show(0, false);

// Lists the tasks beside the terminal. Elements are kept between updates, so an opened output stays open.
const list = document.getElementById("tasks");
const panel = list.parentElement;

export function drawTasks(tasks, stop) {
  const wasAtTheEnd = panel.scrollTop + panel.clientHeight > panel.scrollHeight - 40;
  document.getElementById("no-tasks").hidden = tasks.length > 0;
  const articles = childrenFor(list, "task", tasks.map((task) => task.thread));
  tasks.forEach((task, index) => drawTask(articles[index], task, stop));
  if (wasAtTheEnd) panel.scrollTop = panel.scrollHeight;
}

function drawTask(article, task, stop) {
  fill(article, task, ["asker", "question", "state"]);
  // The bot has rendered this from Markdown, and escaped any HTML in that.
  article.querySelector(".ending").innerHTML = task.ending ?? "";
  article.dataset.state = task.state;
  const button = article.querySelector(".stop");
  button.hidden = task.ending !== null;
  button.onclick = () => stop(task.thread);

  const items = childrenFor(article.querySelector("ol"), "step", task.steps.map((step) => String(step.seq)));
  task.steps.forEach((step, index) => {
    fill(items[index], step, ["thought", "headline", "status", "output"]);
    items[index].dataset.ok = step.ok;
  });
}

// Leaves the parent with one child for each key, made from the template if it is new, and returns them.
function childrenFor(parent, template, keys) {
  for (const child of [...parent.children]) {
    if (!keys.includes(child.dataset.key)) child.remove();
  }
  return keys.map((key) => {
    const known = [...parent.children].find((child) => child.dataset.key === key);
    const child = known ?? parent.appendChild(document.getElementById(template).content.firstElementChild.cloneNode(true));
    child.dataset.key = key;
    return child;
  });
}

function fill(element, values, names) {
  for (const name of names) {
    const part = element.querySelector(`.${name}`);
    if (part.textContent !== (values[name] ?? "")) part.textContent = values[name];
  }
}

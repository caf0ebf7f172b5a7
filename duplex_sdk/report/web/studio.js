// Sends the designer's setting to Python, which plays the game, and shows the frames that come back.

const LEAD_SECONDS = 0.12; // frames are fetched this far ahead, so a change shows about as soon
const PAUSE_SECONDS = 0.8; // between episodes
const FOLLOW_SECONDS = 1; // between looks at characters.yaml
const MOST_RETURNS = 4;

const { scenery, rate, mostFrames, cast } = JSON.parse(one("#setup").textContent);
const screen = new Screen(one("canvas"), scenery);
const blend = new Blend();
const tab = crypto.randomUUID();

let shown = {}; // of the cast
let frames = [];
let position = 0;
let playing = true;
let restarting = true;
let waiting = false;
let looked = 0; // seconds ago, at characters.yaml
let lastOrder = Promise.resolve();

async function send(path, order) {
  const headers = { "Content-Type": "application/json" };
  const request = { method: "POST", headers, body: JSON.stringify(order), keepalive: path === "/leave" };
  const response = await fetch(path, request).catch(() => {
    throw new Error("The studio has stopped. Run `duplex studio` again.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** One order at a time, so that an old answer never follows a newer one. */
function post(path, order) {
  const answer = lastOrder.then(() => send(path, order));
  lastOrder = answer.catch(() => {});
  return answer;
}

function say(selector, text) {
  Object.assign(one(selector), { hidden: !text, textContent: text });
}

function setPlaying(value) {
  playing = value;
  one("#play").textContent = playing ? "Pause" : "Play";
}

function restart() {
  restarting = true;
  say("#error", "");
}

function showCast(cast) {
  if (cast.rows !== shown.rows) blend.follow(cast.rows);
  if (cast.marks !== shown.marks) one(".traits").innerHTML = cast.marks; // escaped by the template
  if (cast.bar !== shown.bar) say("#bar", cast.bar);
  if (cast.trouble !== shown.trouble) say("#unread", cast.trouble);
  all("#dials small").forEach((note, i) => (note.textContent = cast.dials[i]));
  shown = cast;
}

function showFigures({ return: total, seconds = 0, traits = [] }) {
  one("#return").textContent = numbers.format(total);
  one("#measured").textContent = numbers.format(Math.round(seconds));
  for (const row of all(".trait")) {
    const mean = traits[row.dataset.index];
    const at = (mean - row.dataset.low) / (row.dataset.high - row.dataset.low);
    one("output", row).textContent = traits.length ? numbers.format(mean) : "";
    const style = `--at: clamp(0, ${Number.isFinite(at) ? at : 0.5}, 1)`;
    Object.assign(one(".own", row), { hidden: !traits.length, style });
  }
}

function showContext() {
  for (const slider of all("#context input")) slider.nextElementSibling.textContent = numbers.format(slider.value);
}

function noteReturn({ return: total, changed }, description) {
  const [row, label, value] = ["li", "span", "b"].map((tag) => document.createElement(tag));
  label.textContent = label.title = changed ? "changed during play" : description;
  value.textContent = numbers.format(total);
  row.append(label, value);
  one("#returns").prepend(row);
  all("#returns li")[MOST_RETURNS]?.remove();
}

function explain(trouble) {
  one("#unseen span").textContent = trouble;
  [one("#unseen").hidden, one("canvas").hidden] = [false, true];
}

async function fetchFrames() {
  const lacking = Math.ceil(position + LEAD_SECONDS * rate * one("#speed").value + 1 - frames.length);
  if (restarting) {
    restarting = false;
    const context = Object.fromEntries(all("#context [name]").map(({ name, value }) => [name, JSON.parse(value)]));
    frames = await post("/start", { tab, seed: one("#seed").valueAsNumber, context });
    position = 0;
  } else if (playing && lacking > 0 && !frames.at(-1).over) {
    const { controls, description } = blend;
    const answer = await post("/play", { tab, controls, frames: Math.min(lacking, mostFrames) });
    frames.push(...answer.frames);
    if (answer.trouble) explain(answer.trouble);
    if (frames.at(-1).over) noteReturn(frames.at(-1), description);
  }
}

function advance(seconds) {
  const last = frames.length - 1;
  if (playing) position += seconds * rate * (position < last ? one("#speed").value : 1);
  if (!frames[last].over) position = Math.min(position, last);
  if (position > last + PAUSE_SECONDS * rate && !waiting) {
    if (!one("#keep").checked) one("#seed").stepUp();
    position = last;
    restart();
  }
  screen.colour = blend.colour;
  showFigures(screen.show(frames, position));
  for (let i = Math.floor(position) - 1; frames[i]?.picture; i--) frames[i].picture = null; // they fill memory
}

async function save(event) {
  event.preventDefault();
  const [field, button, status] = ["#save input", "#save button", "#saved"].map((selector) => one(selector));
  const { controls } = blend;
  const name = field.value.trim();
  Object.assign(status, { className: "note", textContent: `Saving ${name}…` });
  one("#problems").replaceChildren();
  button.disabled = true;
  try {
    const cast = await post("/save", { name, controls });
    const movedOn = controls !== blend.controls;
    showCast(cast);
    if (!movedOn) blend.pickByName(name);
    one("#blend").scrollTop = one("#blend").scrollHeight;
    field.value = "";
    status.textContent = `Saved ${name}. Measuring how it plays…`;
    // This order goes past the queue, so that the game plays on meanwhile.
    one("#problems").innerHTML = await send("/measure", { name }); // escaped by the template
    showCast(await post("/follow", {}));
    status.textContent = `Saved ${name}. Export again to ship it.`;
  } catch (error) {
    Object.assign(status, { className: "note bad", textContent: error.message });
  }
  button.disabled = false;
}

for (const part of all("#blend, #dials, #difficulty")) part.oninput = ({ target }) => blend.slide(target);
one("#blend").onclick = ({ target }) => target.closest("button") && blend.pick(target.closest("li"));
for (const field of all("#seed, #context [name]")) Object.assign(field, { oninput: showContext, onchange: restart });
one("#again").onclick = () => (restart(), setPlaying(true));
one("#play").onclick = () => {
  if (!one("#error").hidden) restart();
  setPlaying(!playing);
};
one("#save").onsubmit = save;
addEventListener("focus", () => (looked = Infinity)); // back from the editor
addEventListener("pagehide", () => send("/leave", { tab }).catch(() => {}));

showCast(cast);
showContext();
everyFrame(async (seconds) => {
  if (frames.length) advance(seconds);
  looked += seconds;
  if (waiting) return;
  waiting = true;
  try {
    if (looked > FOLLOW_SECONDS) {
      looked = 0;
      showCast(await post("/follow", {}));
    }
    await fetchFrames();
  } catch (error) {
    say("#error", error.message);
    setPlaying(false);
  }
  waiting = false;
});

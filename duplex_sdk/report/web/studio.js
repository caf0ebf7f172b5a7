// Sends the designer's setting to Python, which plays the game, and shows the frames that come back.

const LEAD_SECONDS = 0.12; // frames are fetched this far ahead, so a change shows about as soon
const PAUSE_SECONDS = 0.8; // between episodes
const MOST_SCORES = 4;

const { scenery, rate, mostFrames } = JSON.parse(one("#setup").textContent);
const screen = new Screen(one("canvas"), scenery);
const percent = (share) => `${Math.round(100 * share)}%`;
const valuesOf = (selector) => Object.fromEntries(all(selector).map(({ name, value }) => [name, JSON.parse(value)]));

let controls, description, measured;
let frames = [];
let position = 0;
let playing = true;
let restarting = true;
let waiting = false;
let unchanged = true; // since the episode began

async function post(path, order) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(order) };
  const response = await fetch(path, request).catch(() => {
    throw new Error("The studio has stopped. Run `duplex studio` again.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function setPlaying(value) {
  playing = value;
  one("#play").textContent = playing ? "Pause" : "Play";
}

function restart() {
  restarting = true;
  one("#error").hidden = true;
}

function readControls() {
  const blend = Object.entries(valuesOf("#blend input")).filter(([, weight]) => weight);
  const total = blend.reduce((sum, [, weight]) => sum + weight, 0);
  const [dials, difficulty] = [valuesOf("#dials input"), one("#difficulty").valueAsNumber];
  controls = { blend: Object.fromEntries(blend), dials, difficulty };
  description = [
    ...blend.map(([name, weight]) => (blend.length > 1 ? `${percent(weight / total)} ${name}` : name)),
    ...Object.entries(dials).flatMap(([name, value]) => (value ? `${name} ${value}` : [])),
    ...(difficulty < 1 ? [`difficulty ${percent(difficulty)}`] : []),
  ].join(", ");

  const heaviest = Math.max(...blend.map(([, weight]) => weight));
  for (const row of all("#blend li").reverse()) {
    const weight = one("input", row).valueAsNumber;
    one("output", row).textContent = weight ? percent(weight / total) : "";
    row.classList.toggle("playing", weight > 0);
    if (weight === heaviest) screen.colour = row.dataset.colour;
  }
  for (const slider of all(".slider input")) {
    slider.nextElementSibling.textContent = (slider.id === "difficulty" ? percent : numbers.format)(slider.value);
  }
  measured = { frames: 0, sums: [] };
  unchanged = false;
}

function pick(row) {
  for (const slider of all("#blend input")) slider.value = row.contains(slider) ? 1 : 0;
  const sliders = all("#dials input, #difficulty");
  JSON.parse(row.dataset.settings ?? "[]").forEach((value, i) => (sliders[i].value = value));
  readControls();
}

function measure(fresh) {
  for (const { traits } of fresh) measured.sums = traits.map((value, i) => value + (measured.sums[i] ?? 0));
  one("#measured").textContent = numbers.format(Math.round((measured.frames += fresh.length) / rate));
  all(".trait").forEach((row, i) => {
    const mean = measured.sums[i] / measured.frames;
    const at = (mean - row.dataset.low) / (row.dataset.high - row.dataset.low);
    one("output", row).textContent = numbers.format(mean);
    Object.assign(one(".own", row), { hidden: false, style: `--at: clamp(0, ${Number.isFinite(at) ? at : 0.5}, 1)` });
  });
}

function noteScore(score) {
  const [row, label, value] = ["li", "span", "b"].map((tag) => document.createElement(tag));
  label.textContent = label.title = unchanged ? description : "changed during play";
  value.textContent = numbers.format(score);
  row.append(label, value);
  one("#scores").prepend(row);
  all("#scores li")[MOST_SCORES]?.remove();
}

function explain(trouble) {
  one("#unseen span").textContent = trouble;
  [one("#unseen").hidden, one("canvas").hidden] = [false, true];
}

async function fetchFrames() {
  const lacking = Math.ceil(position + LEAD_SECONDS * rate * one("#speed").value + 1 - frames.length);
  if (restarting) {
    [restarting, unchanged] = [false, true];
    frames = await post("/start", { seed: one("#seed").valueAsNumber, context: valuesOf("#context [name]") });
    position = 0;
  } else if (playing && lacking > 0 && !frames.at(-1).over) {
    const answer = await post("/play", { controls, frames: Math.min(lacking, mostFrames) });
    frames.push(...answer.frames);
    measure(answer.frames);
    if (answer.trouble) explain(answer.trouble);
    if (frames.at(-1).over) noteScore(frames.at(-1).score);
  }
}

function advance(seconds) {
  const last = frames.length - 1;
  if (playing) position += seconds * rate * (position < last ? one("#speed").value : 1);
  if (!frames[last].over) position = Math.min(position, last);
  if (position > last + PAUSE_SECONDS * rate) {
    if (!one("#keep").checked) one("#seed").stepUp();
    position = last;
    restart();
  }
  one("#score").textContent = numbers.format(screen.show(frames, position).score);
  for (let i = Math.floor(position) - 1; frames[i]?.picture; i--) frames[i].picture = null; // they fill memory
}

async function save(event) {
  event.preventDefault();
  const [field, status] = [one("#save input"), one("#saved")];
  try {
    const name = field.value.trim();
    one("#blend").innerHTML = (await post("/save", { name, controls })).rows; // escaped by the template
    pick(all("#blend input").find((slider) => slider.name === name).parentNode);
    one("#blend").scrollTop = one("#blend").scrollHeight;
    Object.assign(status, { className: "note", textContent: `Saved ${name}. Export again to ship it.` });
    field.value = "";
  } catch (error) {
    Object.assign(status, { className: "note bad", textContent: error.message });
  }
}

one("aside").oninput = ({ target }) => {
  if (target.closest("#save")) return;
  if (all("#blend input").every((slider) => !slider.valueAsNumber)) target.value = target.step; // somebody has to play
  readControls();
};
one("#blend").onclick = ({ target }) => target.closest("button") && pick(target.closest("li"));
for (const field of all("#seed, #context [name]")) field.onchange = restart;
one("#again").onclick = () => (restart(), setPlaying(true));
one("#play").onclick = () => {
  if (!one("#error").hidden) restart();
  setPlaying(!playing);
};
one("#save").onsubmit = save;

readControls();
everyFrame(async (seconds) => {
  if (frames.length) advance(seconds);
  if (waiting) return;
  waiting = true;
  await fetchFrames().catch((error) => {
    Object.assign(one("#error"), { hidden: false, textContent: error.message });
    setPlaying(false);
  });
  waiting = false;
});

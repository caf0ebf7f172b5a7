// Plays the replays in step with each other, and picks one character out of the plots.

const PAUSE_SECONDS = 2; // on the last frame, before starting over

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function playReplays(section) {
  const { scenery, rate, films } = await unpack(one("#films").textContent);
  const [button, scrubber, speed] = ["#play", "#scrubber", "#speed"].map((id) => one(id));
  const last = Math.max(...films.map((frames) => frames.length)) - 1;
  const inSight = new Set();
  const watcher = new IntersectionObserver((changes) => {
    for (const { target, isIntersecting } of changes) inSight[isIntersecting ? "add" : "delete"](target);
  });
  const views = all(".replay", section).map((figure, i) => {
    watcher.observe(figure);
    return { figure, frames: films[i], screen: new Screen(one("canvas", figure), scenery, figure.dataset.colour) };
  });

  // The last frame comes first: its trails show the whole episode, in a still or on paper.
  let position = last;
  let playing;
  const setPlaying = (value) => (button.textContent = (playing = value) ? "Pause" : "Play");
  const show = (shown) => {
    scrubber.value = position;
    one("#clock").textContent = `${(Math.min(position, last) / rate).toFixed(1)} s`;
    for (const { figure, frames, screen } of shown) {
      const frame = screen.show(frames, position);
      one("output", figure).textContent = numbers.format(frame.return);
      figure.classList.toggle("over", frame.over && position < last);
    }
  };

  scrubber.max = last;
  button.onclick = () => {
    if (!playing && position >= last) position = 0;
    setPlaying(!playing);
  };
  scrubber.oninput = () => {
    setPlaying(false);
    position = scrubber.valueAsNumber;
    show(views);
  };
  setPlaying(!matchMedia("(prefers-reduced-motion)").matches);
  show(views);
  everyFrame((seconds) => {
    if (!inSight.size) return;
    if (playing) position += seconds * rate * (position < last ? speed.value : 1);
    if (position > last + PAUSE_SECONDS * rate) position = 0;
    show(views.filter(({ figure }) => inSight.has(figure)));
  });
}

/** Plots give whatever belongs to character N the id `who-N-...`. */
function pickOut(number) {
  for (const part of all("svg [id^=who-]")) {
    part.classList.toggle("faded", number !== undefined && !part.id.startsWith(`who-${number}-`));
  }
}

for (const chip of all("[data-who]")) {
  chip.onpointerenter = chip.onfocus = () => pickOut(chip.dataset.who);
  chip.onpointerleave = chip.onblur = () => pickOut();
}
if (one("#films")) playReplays(one("#replays"));

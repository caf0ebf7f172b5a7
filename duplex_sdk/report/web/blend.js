// The designer's setting. It holds personalities rather than names, so no edit to characters.yaml can swap who plays.

const GONE = "#8b95a5"; // the colour of a character that plays on after its line was deleted

const percent = (share) => `${Math.round(100 * share)}%`;
const sliderOf = (row) => one("input", row);
const weightOf = (row) => sliderOf(row).valueAsNumber;
const nameOf = (row) => sliderOf(row).name;
const alike = (row, other) => row.dataset.personality === other.dataset.personality;

class Blend {
  #moved = new Map(); // the dials and difficulty that the designer has set; the rest are the characters' own
  #alone; // the row that plays, if only one does

  get rows() {
    return all("#blend li");
  }

  /** Show the file's rows, with each weight on the character that had it. */
  follow(html) {
    const before = this.rows;
    one("#blend").innerHTML = html; // escaped by the template
    for (const old of before.filter(weightOf)) {
      const free = this.rows.filter((row) => !weightOf(row));
      const namesake = free.find((row) => nameOf(row) === nameOf(old));
      const edited = namesake && !before.some((row) => alike(row, namesake));
      const row = [namesake, ...free].find((row) => row && alike(row, old)) ?? (edited ? namesake : this.#keep(old));
      sliderOf(row).value = weightOf(old);
      if (old === this.#alone) this.#alone = row;
    }
    if (!before.length) sliderOf(this.rows[0]).value = 1;
    this.#read();
  }

  pick(row) {
    for (const other of this.rows) sliderOf(other).value = other === row ? 1 : 0;
    this.#alone = undefined;
    this.#read();
  }

  pickByName(name) {
    const row = this.rows.find((row) => nameOf(row) === name);
    if (row) this.pick(row);
  }

  slide(slider) {
    if (!slider.closest("#blend")) this.#moved.set(slider, slider.valueAsNumber);
    if (!this.rows.some(weightOf)) slider.value = slider.step; // somebody has to play
    this.#read();
  }

  #keep(row) {
    row.classList.add("gone");
    row.style.setProperty("--own", (row.dataset.colour = GONE));
    one(".who", row).removeAttribute("style");
    one(".who i", row).textContent = "–";
    return one("#blend").appendChild(row);
  }

  #read() {
    const playing = this.rows.filter(weightOf);
    const total = playing.reduce((sum, row) => sum + weightOf(row), 0);
    const alone = playing.length === 1 ? playing[0] : undefined;
    if (alone && alone !== this.#alone && "made" in alone.dataset) this.#moved.clear(); // it plays as it ships
    this.#alone = alone;

    // A personality ends in its dials, and then 1 minus its difficulty.
    const blend = playing.map((row) => ({ personality: JSON.parse(row.dataset.personality), weight: weightOf(row) }));
    const sliders = all("#dials input, #difficulty");
    const values = sliders.map((slider, i) => {
      const mean = blend.reduce((sum, part) => sum + part.weight * part.personality.at(i - sliders.length), 0) / total;
      const own = slider.id === "difficulty" ? 1 - mean : mean;
      const value = this.#moved.get(slider) ?? Number(own.toFixed(6));
      slider.value = value;
      slider.nextElementSibling.textContent = (slider.id === "difficulty" ? percent : numbers.format)(value);
      return value;
    });
    const difficulty = values.pop();
    this.controls = { blend, dials: values, difficulty };

    const called = (row) => nameOf(row) + (row.classList.contains("gone") ? " (deleted)" : "");
    this.description = [
      ...playing.map((row) => (alone ? called(row) : `${percent(weightOf(row) / total)} ${called(row)}`)),
      ...values.flatMap((value, i) => (value ? `${sliders[i].name} ${numbers.format(value)}` : [])),
      ...(difficulty < 1 ? [`difficulty ${percent(difficulty)}`] : []),
    ].join(", ");
    this.colour = playing.reduce((most, row) => (weightOf(row) > weightOf(most) ? row : most)).dataset.colour;
    for (const row of this.rows) {
      one("output", row).textContent = weightOf(row) ? percent(weightOf(row) / total) : "";
      row.classList.toggle("playing", weightOf(row) > 0);
    }
  }
}

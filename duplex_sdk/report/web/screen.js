// Draws the frames that Python made. A frame has a `picture`, or `marks` that stay and `shapes` that move.

const FAINT = "99"; // an alpha, in hexadecimal
const LEAP = 0.1; // of the view's width: anything that moves further in one frame has jumped rather than travelled

class Screen {
  constructor(canvas, scenery, colour) {
    Object.assign(this, { canvas, scenery, colour });
    this.ground = document.createElement("canvas"); // the scenery and the marks so far
    this.image = new Image();
    this.image.onload = () => this.#showPicture();
    if (scenery) canvas.style.background = scenery.ground;
  }

  /** Show an episode's frames at a position that may lie between two of them. */
  show(frames, position) {
    const index = Math.min(Math.floor(position), frames.length - 1);
    const frame = frames[index];
    if (frame.picture) {
      if (this.image.complete && this.image.src !== frame.picture) this.image.src = frame.picture;
      this.wanted = frame.picture;
    } else if (this.scenery) {
      this.#markGround(frames, index);
      const pen = this.canvas.getContext("2d");
      pen.resetTransform();
      pen.drawImage(this.ground, 0, 0);
      const next = frames[index + 1] ?? frame;
      this.#draw(pen, frame.shapes.map((shape, i) => this.#between(shape, next.shapes[i], position - index)));
    }
    return frame;
  }

  #showPicture() {
    Object.assign(this.canvas, { width: this.image.width, height: this.image.height });
    this.canvas.getContext("2d").drawImage(this.image, 0, 0);
    if (this.image.src !== this.wanted) this.image.src = this.wanted;
  }

  #markGround(frames, index) {
    const [, , viewWidth, viewHeight] = this.scenery.view;
    const width = Math.max(Math.round(this.canvas.clientWidth * devicePixelRatio), 1);
    const pen = this.ground.getContext("2d");
    if (frames !== this.frames || index < this.marked - 1 || width !== this.ground.width) {
      const size = { width, height: Math.ceil((width * viewHeight) / viewWidth) };
      for (const canvas of [this.canvas, this.ground]) Object.assign(canvas, size);
      pen.fillStyle = this.scenery.ground;
      pen.fillRect(0, 0, size.width, size.height);
      this.#draw(pen, this.scenery.strokes);
      Object.assign(this, { frames, marked: 0 });
    }
    for (; this.marked <= index; this.marked++) this.#draw(pen, frames[this.marked].marks);
  }

  #between([colour, width, points], [, nextWidth, nextPoints], share) {
    const travels = nextWidth && points.every((at, i) => Math.abs(nextPoints[i] - at) < LEAP * this.scenery.view[2]);
    return [colour, width, travels ? points.map((at, i) => at + share * (nextPoints[i] - at)) : points];
  }

  #draw(pen, strokes) {
    const [left, bottom, viewWidth, viewHeight] = this.scenery.view;
    const scale = pen.canvas.width / viewWidth;
    const own = { own: this.colour, "own-faint": this.colour + FAINT };
    pen.setTransform(scale, 0, 0, -scale, -left * scale, (bottom + viewHeight) * scale);
    pen.lineCap = pen.lineJoin = "round";
    for (const [colour, width, points] of strokes.filter(([, width]) => width)) {
      pen.strokeStyle = own[colour] ?? colour;
      pen.lineWidth = width;
      pen.beginPath();
      pen.moveTo(points[0] + width / 1000, points[1]); // browsers skip a line of no length
      for (let i = 0; i < points.length; i += 2) pen.lineTo(points[i], points[i + 1]);
      pen.stroke();
    }
  }
}

/** Call `tick` with the seconds that have passed, at the display's rate and only while the page is in sight. */
function everyFrame(tick) {
  let before = performance.now();
  requestAnimationFrame(function again(now) {
    tick(Math.min(Math.max(now - before, 0) / 1000, 0.25));
    before = now;
    requestAnimationFrame(again);
  });
}

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const numbers = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});

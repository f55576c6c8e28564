// Draws each flame graph of the page. Names reach the page only as text, never as markup.
"use strict";

const ROW_HEIGHT = 20;
const NARROWEST = 0.001; // Of the width. Zooming in shows the narrower frames.

const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: 4 });

class FlameGraph {
  constructor(section) {
    const data = JSON.parse(section.querySelector("script").textContent);
    this.unit = data.unit;
    this.mark = data.estimated ? "~" : "";
    this.frames = data.frames.map((frame) => ({ ...frame, children: [] }));
    for (const frame of this.frames.slice(1)) this.frames[frame.parent].children.push(frame);
    for (const frame of this.frames) frame.children.sort((a, b) => b.energy - a.energy);
    this.root = this.zoomed = this.frames[0];
    // A frame that was seen only briefly may have any power, and would spoil the scale.
    const large = this.frames.filter((frame) => frame.energy >= this.root.energy / 100);
    this.highest = Math.max(...large.map((frame) => frame.watts ?? 0));

    this.area = section.querySelector(".frames");
    this.details = section.querySelector(".details");
    this.search = section.querySelector("input");
    this.found = section.querySelector("output");
    section.querySelector(".highest").textContent = `${figure(this.highest)} W`;
    section.querySelector(".reset").addEventListener("click", () => this.zoom(this.root));
    this.search.addEventListener("input", () => this.draw());
    this.zoom(this.root);
  }

  amount(energy) {
    const percent = ((100 * energy) / this.root.energy).toFixed(1);
    return `${this.mark}${figure(energy)} ${this.unit} (${percent}%)`;
  }

  describe(frame) {
    const place = frame.place ? ` (${frame.place})` : "";
    const power = frame.watts === null ? "" : `, at ${this.mark}${figure(frame.watts)} W`;
    return `${frame.name}${place}: ${this.amount(frame.energy)}${power}`;
  }

  matches(frame) {
    const words = this.search.value.trim().toLowerCase();
    return words !== "" && `${frame.name} ${frame.place}`.toLowerCase().includes(words);
  }

  // A match within another counts once.
  matchedEnergy(frame) {
    if (this.matches(frame)) return frame.energy;
    return frame.children.reduce((sum, child) => sum + this.matchedEnergy(child), 0);
  }

  zoom(frame) {
    this.zoomed = frame;
    this.details.textContent = this.describe(frame);
    this.draw();
  }

  draw() {
    this.area.replaceChildren();
    this.rows = 0;
    const callers = [];
    for (let frame = this.zoomed; frame !== this.root; frame = this.frames[frame.parent]) {
      callers.unshift(this.frames[frame.parent]);
    }
    callers.forEach((caller, row) => this.addBox(caller, row, 0, 1).classList.add("around"));
    this.addTree(this.zoomed, callers.length, 0);
    this.area.style.height = `${this.rows * ROW_HEIGHT}px`;
    const searching = this.search.value.trim() !== "";
    this.area.classList.toggle("searching", searching);
    this.found.textContent = searching ? `Found: ${this.amount(this.matchedEnergy(this.root))}` : "";
  }

  addTree(frame, row, left) {
    const width = frame.energy / this.zoomed.energy;
    if (width < NARROWEST) return;
    this.addBox(frame, row, left, width);
    for (const child of frame.children) {
      this.addTree(child, row + 1, left);
      left += child.energy / this.zoomed.energy;
    }
  }

  addBox(frame, row, left, width) {
    const box = document.createElement("button");
    const heat = this.highest > 0 ? Math.min((frame.watts ?? 0) / this.highest, 1) : 0;
    box.textContent = frame.name;
    box.title = this.describe(frame);
    box.classList.toggle("match", this.matches(frame));
    Object.assign(box.style, {
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      top: `${row * ROW_HEIGHT}px`,
      background: `hsl(${52 - 44 * heat} 90% ${90 - 26 * heat}%)`,
    });
    box.addEventListener("click", () => this.zoom(frame));
    for (const event of ["mouseenter", "focus"]) {
      box.addEventListener(event, () => (this.details.textContent = box.title));
    }
    this.rows = Math.max(this.rows, row + 1);
    return this.area.appendChild(box);
  }
}

for (const section of document.querySelectorAll(".flame")) new FlameGraph(section);

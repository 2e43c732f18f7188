// A sensor's trend: the estimate in its interval, with lab results and limits.

import { svg } from "./dom.js";
import * as format from "./format.js";

const MARGIN = { left: 46, right: 6, top: 16, bottom: 20 };
const TIME_STEPS = [5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 7200, 14400].map((m) => m * 60);
const [TIME, VALUE, LOW, HIGH, DOUBTFUL] = [0, 1, 2, 3, 4];

export class Chart {
  constructor(element, sensor) {
    this.element = element;
    this.sensor = sensor;
    this.cursor = svg("g", {});
    new ResizeObserver(() => this.draw()).observe(element);
    for (const kind of ["pointermove", "pointerdown"]) {
      element.addEventListener(kind, (event) => {
        this.point(event.clientX - element.getBoundingClientRect().left);
      });
    }
    element.addEventListener("pointerleave", () => this.point(null));
  }

  show(trend, limits) {
    this.trend = trend;
    this.limits = Object.entries(limits).filter(([, limit]) => limit !== null);
    this.draw();
  }

  draw() {
    if (!this.trend) return;
    const { start, end, runs, labs } = this.trend;
    const { clientWidth: width, clientHeight: height } = this.element;
    const [left, right] = [MARGIN.left, width - MARGIN.right];
    this.points = runs.flat();
    const [least, most] = this.range();
    this.x = scale(start, end, left, right);
    this.y = scale(least, most, height - MARGIN.bottom, MARGIN.top);
    const across = (value, kind) =>
      svg("line", { class: kind, x1: left, x2: right, y1: this.y(value), y2: this.y(value) });

    const empty = !this.points.length && !labs.length;
    const levels = (empty ? [] : valueTicks(least, most)).flatMap((value) => [
      across(value, "grid"),
      label(left - 8, this.y(value) + 4, "end", `${+value.toPrecision(10)}`),
    ]);
    const times = timeTicks(start, end, (right - left) / 70)
      .filter(([time]) => this.x(time) < right - 14)
      .map(([time, text]) => label(this.x(time), height - 3, "middle", text));
    const limits = this.limits.flatMap(([side, limit]) => {
      const text = `${side} limit ${limit}`;
      if (limit > most) return label(left, 9, "start", `↑ ${text}`, "note");
      if (limit < least) return label(left, height - MARGIN.bottom - 4, "start", `↓ ${text}`, "note");
      return [across(limit, "limit"), label(left + 2, this.y(limit) - 5, "start", text, "note")];
    });
    const radius = labs.length * 12 > width ? 1.8 : 3.4;
    const dots = labs.map(([time, value]) =>
      svg("circle", { class: "lab", cx: this.x(time), cy: this.y(value), r: radius }));
    const nothing = empty && label(width / 2, height / 2, "middle", "No estimates in this period");
    const about = { role: "img", "aria-label": `Trend of ${this.sensor}` };
    const lines = runs.flatMap((run) => this.drawRun(run));
    this.element.replaceChildren(svg("svg", about, levels, times, lines, limits, dots, nothing, this.cursor));
    this.point(this.pointedAt ?? null);
  }

  // A limit far from the data is only named, or the line would be squashed flat.
  range() {
    const values = [...this.points.flatMap((p) => [p[LOW], p[HIGH]]), ...this.trend.labs.map((l) => l[1])];
    let [least, most] = values.length ? [Math.min(...values), Math.max(...values)] : [0, 1];
    const size = most - least || Math.abs(most) / 10 || 1;
    for (const [, limit] of this.limits) {
      if (limit > least - 2 * size && limit < most + 2 * size) {
        [least, most] = [Math.min(least, limit), Math.max(most, limit)];
      }
    }
    return [least - size / 20, most + size / 20];
  }

  drawRun(run) {
    const at = (point, column) => `${this.x(point[TIME]).toFixed(1)},${this.y(point[column]).toFixed(1)}`;
    const outline = [...run.map((p) => at(p, HIGH)), ...run.map((p) => at(p, LOW)).reverse()];
    const strokes = ["", ""];
    run.forEach((point, index) => {
      const before = run[Math.max(index - 1, 0)];
      strokes[point[DOUBTFUL]] += `M${at(before, VALUE)}L${at(point, VALUE)}`;
    });
    return [
      svg("polygon", { class: "band", points: outline.join(" ") }),
      svg("path", { class: "line", d: strokes[0] }),
      svg("path", { class: "line doubtful", d: strokes[1] }),
    ];
  }

  point(x) {
    this.pointedAt = x;
    this.cursor.replaceChildren();
    if (x === null || !this.trend) return;
    const distance = (entry) => Math.abs(this.x(entry[TIME]) - x);
    const nearest = (entries, within) =>
      entries.filter((each) => distance(each) < within).sort((a, b) => distance(a) - distance(b))[0];
    const lab = nearest(this.trend.labs, 4);
    const entry = lab ?? nearest(this.points, 40);
    if (!entry) return;
    const [value, low, high] = lab ? [] : format.estimate(entry[VALUE], entry[LOW], entry[HIGH]);
    const text = lab ? `lab ${lab[VALUE]}` : `${value} (${low} to ${high})`;
    const [at, { clientWidth, clientHeight }] = [this.x(entry[TIME]), this.element];
    this.cursor.append(
      svg("line", { class: "cursor", x1: at, x2: at, y1: MARGIN.top, y2: clientHeight - MARGIN.bottom }),
      label(clientWidth - MARGIN.right, 9, "end", `${format.moment(entry[TIME])} · ${text}`, "note readout"),
    );
  }
}

const scale = (from, to, first, last) => (value) => first + ((value - from) / (to - from)) * (last - first);

const label = (x, y, anchor, text, kind = "") => svg("text", { class: kind, x, y, "text-anchor": anchor }, text);

function multiples(step, least, most) {
  const first = Math.ceil(least / step);
  return Array.from({ length: Math.floor(most / step) - first + 1 }, (_, index) => (first + index) * step);
}

function valueTicks(least, most) {
  const rough = (most - least) / 5;
  const decade = 10 ** Math.floor(Math.log10(rough));
  return multiples([1, 2, 5, 10].find((each) => each * decade >= rough) * decade, least, most);
}

function timeTicks(start, end, most) {
  const step = TIME_STEPS.find((each) => (end - start) / each <= most) ?? TIME_STEPS[TIME_STEPS.length - 1];
  return multiples(step, start + format.offsetAt(start), end + format.offsetAt(end)).map((local) => {
    const time = local - format.offsetAt(local - format.offsetAt(local));
    return [time, local % 86400 ? format.clock(time) : format.day(time)];
  });
}

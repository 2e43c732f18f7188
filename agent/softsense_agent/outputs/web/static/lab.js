// The form for lab results, and the list of the latest ones.

import { ask } from "./api.js";
import { byId, fill, html } from "./dom.js";
import * as format from "./format.js";

const PATIENCE = 45000;
const FORGET_AFTER = 600000;
const form = byId("lab-form");
const fields = form.elements;

let state = null;
let onChange = null;
let touchedAt = 0;

export function startLabForm(changed) {
  onChange = changed;
  fields.sensor.addEventListener("change", showUnit);
  byId("lab-now").addEventListener("click", () => {
    if (state) fields.time.value = format.isoTime(state.now).slice(0, 16);
  });
  for (const kind of ["input", "click"]) form.addEventListener(kind, () => (touchedAt = Date.now()));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    enter();
  });
}

export function updateLabForm(latest) {
  state = latest;
  // With yesterday's time still filled in, today's result would replace yesterday's.
  if (touchedAt && Date.now() - touchedAt > FORGET_AFTER) {
    form.reset();
    say("", "");
    touchedAt = 0;
  }
  const [chosen, options] = [fields.sensor.value, state.sensors.map(({ name }) => new Option(name, name))];
  // With several sensors none is chosen beforehand, so no result goes to the wrong one unnoticed.
  fill(fields.sensor, options.length > 1 && new Option("Choose…", ""), options);
  if (options.length > 1 && fields.sensor.value !== chosen) fields.sensor.value = chosen;
  showUnit();
}

export function showLabs(labs) {
  const heads = [["", "Sampled"], ["", "Sensor"], ["number", "Result"], ["number", "Estimate"], ["", ""]];
  const rows = labs.map((lab) =>
    html(
      "tr",
      "",
      html("td", "whole", format.moment(lab.time)),
      html("td", "", lab.sensor),
      html("td", "number", `${lab.value}`),
      html("td", "number muted", format.number(lab.estimate)),
      html("td", "number", withdrawButton(lab)),
    ));
  fill(byId("labs"), labs.length && html("tr", "", heads.map((head) => html("th", ...head))), rows);
}

function withdrawButton({ sensor, time, value }) {
  const button = html("button", "quiet", "Withdraw");
  button.value = new Date(Math.round(time * 1000)).toISOString();
  button.addEventListener("click", () => {
    if (confirm(`Withdraw ${sensor} ${value}, sampled ${format.moment(time)}?`)) {
      send(sensor, { time: button.value, value: null });
    }
  });
  return button;
}

function showUnit() {
  const unit = state?.sensors.find(({ name }) => name === fields.sensor.value)?.unit;
  byId("lab-unit").textContent = unit ? `(${unit})` : "";
}

async function enter() {
  const text = fields.value.value.trim();
  if (/^[+-]?[1-9]\d{0,2},\d{3}$/.test(text)) {
    return say(`Is ${text} ${text.replace(",", "")} or ${text.replace(",", ".")}? Type one of those.`, "bad");
  }
  const value = /^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i.test(text) ? Number(text.replace(",", ".")) : NaN;
  if (!Number.isFinite(value)) return say(`“${text}” is not a number. Type the result alone, such as 12.5.`, "bad");
  const button = form.querySelector("[type=submit]");
  button.disabled = true;
  if (await send(fields.sensor.value, { time: fields.time.value, value })) fields.value.value = "";
  button.disabled = false;
}

async function send(sensor, result) {
  say("Sending…", "muted");
  try {
    const answer = await ask(`api/lab/${encodeURIComponent(sensor)}`, PATIENCE, result);
    const level = { refused: "bad", held: "uncertain" }[answer.outcome] ?? "";
    say(`${sensor} ${result.value ?? "result"} ${answer.outcome}: ${answer.detail}`, level);
    onChange();
    return answer.accepted;
  } catch (error) {
    say(`Not confirmed. ${format.sentence(error.message)}`, "bad");
    return false;
  }
}

function say(text, level) {
  Object.assign(byId("lab-answer"), { textContent: text, className: level });
}

// The tables of signals, links and events.

import { byId, fill, html } from "./dom.js";
import * as format from "./format.js";

const cell = (className, ...children) => html("td", className, ...children);

export function showSignals({ signals, status }) {
  const rows = signals.map(({ name, value, unit, quality, reason }) => {
    const until = status.out_of_service?.[name];
    const note = until ? `${reason} until ${format.moment(format.seconds(until))}` : reason;
    return html(
      "tr",
      "",
      cell("name", name, note && html("p", quality, note)),
      cell("number", format.number(value, value, 4)),
      cell("whole muted", unit),
    );
  });
  fill(byId("signals"), rows);
}

export function showLinks({ status }) {
  const { links = [], delivery, journal, outputs = {}, missed_cycles: missed } = status;
  const row = (name, fine, problem, level = "bad") =>
    html("tr", "", cell("name", name), cell(problem ? level : "", problem || fine));
  const megabytes = (bytes) => `${+(bytes / 1e6).toFixed(1)} MB`;
  fill(
    byId("links"),
    links.map((link) => row(link.name, "connected", link.problem ?? (!link.connected && "not connected"))),
    delivery && [
      row("Broker", "connected", delivery.problem ?? (!delivery.connected && "not connected")),
      row("Backlog", `${delivery.backlog} waiting for the broker`),
    ],
    journal && row("Journal", `${megabytes(journal.size)} of ${megabytes(journal.max_size)}`, journal.problem),
    journal?.dropped && row("Dropped", "", `${journal.dropped} messages were never sent`, "uncertain"),
    missed && row("Missed cycles", `${missed} since the start`),
    Object.entries(outputs).map(([name, problem]) => row(name, "", problem)),
  );
}

export function showEvents(events) {
  const rows = events.map(({ time, subject, text, by, why }) =>
    html(
      "tr",
      "",
      cell("whole muted", format.moment(time)),
      cell(
        "",
        text.includes(subject) ? text : `${subject}: ${text}`,
        (by || why) && html("p", "muted", [by, why].filter(Boolean).join(": ")),
      ),
    ));
  fill(byId("events"), rows);
}

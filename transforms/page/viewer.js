
const byId = (id) => document.getElementById(id);
const outcomes = ["refused", "declined", "skipped", "applied"];

// The records that page.cc wrote. The last is cut short if the process died while writing it.
function readRecords() {
  return [...document.querySelectorAll('script[type="application/json"]')].flatMap((script) => {
    try {
      return [JSON.parse(script.textContent)];
    } catch {
      return [];
    }
  });
}

function readDecision([outcome, reason, message, places], lines, step) {
  const quotes = new Map();
  for (let i = 0; i < places.length; i += 2) quotes.set(lines[places[i]], lines[places[i + 1]]);
  return { step, outcome: lines[outcome], reason: lines[reason], message: lines[message], quotes };
}

// Each step has the graph `before` and `after` it. One is `idle` if it changed nothing, and
// decided nothing that its pass had not decided the last time.
function readSteps(records) {
  const lines = [];
  const lastDecisions = new Map();
  let graph;
  return records.map((record, number) => {
    for (const line of record.lines) lines.push(line);
    const before = graph;
    if (record.text) {
      const [text, drawing] = [record.text, record.drawing].map((all) => all.map((n) => lines[n]));
      graph = { counts: record.counts, text, drawing };
    }
    const decided = JSON.stringify(record.decisions);
    const repeats = decided === "[]" || decided === lastDecisions.get(record.pass);
    lastDecisions.set(record.pass, decided);
    const step = { number, name: record.pass, summary: record.summary, id: String(number) };
    step.decisions = record.decisions.map((one) => readDecision(one, lines, step));
    return Object.assign(step, {
      before: before ?? graph,
      after: graph,
      idle: graph === before && repeats,
    });
  });
}

// All the steps as one. As in the report, what a pass did not do is from its last run only.
function wholeRun(steps) {
  const lastRuns = new Map(steps.map((step) => [step.name, step]));
  return {
    id: "result",
    name: "result",
    summary: "all the passes together, against the input",
    before: steps[0].after,
    after: steps.at(-1).after,
    decisions: steps
      .flatMap((step) => step.decisions)
      .filter(({ outcome, step }) => outcome === "applied" || lastRuns.get(step.name) === step),
  };
}

function change(before, after) {
  if (before === after) return "";
  const text = `${after < before ? "\u2212" : "+"}${Math.abs(after - before)}`;
  return element("span", after < before ? "fewer" : "more", text);
}

// A bar for each value, of which the first `past` stand out.
function chart(values, past) {
  const most = Math.max(1, ...values);
  const area = (className, bars) => {
    const outline = bars.map((value) => `V${most - value}h1`).join("");
    return `<path class="${className}" d="M0 ${most}${outline}V${most}z"/>`;
  };
  return parseSvg(
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${values.length} ${most}"
       preserveAspectRatio="none">${area("all", values)}${area("past", values.slice(0, past))}</svg>`,
  );
}

function parseSvg(text) {
  return new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
}

function placeElement([place, quote]) {
  const result = element("div", "place", place.split("/").at(-1), element("code", "", quote));
  result.title = place;
  return result;
}

function decisionElement({ outcome, reason, message, quotes, step }, withLink) {
  const label = element("b", outcome, reason ? `${outcome} (${reason})` : outcome);
  const link = Object.assign(element("a", "", step.name), { href: `#${step.id}` });
  const result = element("div", "decision", label, withLink ? link : "", message);
  const places = [...quotes].map(placeElement);
  result.append(...places.splice(0, places.length > 3 ? 2 : 3));
  if (places.length > 0) {
    const summary = element("summary", "", `${places.length} more lines`);
    result.append(element("details", "", summary, ...places));
  }
  return result;
}

class Viewer {
  constructor(records) {
    this.end = records.at(-1).end ? records.pop() : { end: "failure" };
    this.steps = readSteps(records);
    this.steps.push(wholeRun(this.steps));
    this.versions = [...new Set(this.steps.map((step) => step.after))];
    this.listing = new Listing(byId("listing"));
    this.view = "difference";
    this.hiddenOutcomes = new Set();
    document.title = byId("name").textContent = `${records[0].graph} for ${records[0].target}`;
    if (this.end.end === "failure") {
      byId("failure").hidden = false;
      byId("failure").textContent = this.end.message
        ? `The optimiser failed: ${this.end.message}`
        : `The optimiser was stopped, or is still running, after step ${records.length - 1}.`;
    }
    this.listSteps();
    this.listen();
    this.followAddress();
  }

  listSteps() {
    for (const step of this.steps) {
      const changed = step.before !== step.after || step.number === 0;
      const link = element(
        "a",
        changed ? "" : "unchanged",
        element("span", "number", step.number ?? ""),
        element("span", "name", step.name),
      );
      for (const outcome of outcomes) {
        const count = step.decisions.filter((one) => one.outcome === outcome).length;
        if (count === 0) continue;
        link.append(Object.assign(element("span", outcome, count), { title: outcome }));
      }
      link.href = `#${step.id}`;
      link.title = step.name;
      step.item = element("li", "", link);
      byId("steps").append(step.item);
    }
  }

  listen() {
    const keys = {
      ArrowLeft: () => this.move(-1),
      ArrowRight: () => this.move(1),
      k: () => this.move(-1),
      j: () => this.move(1),
      Home: () => this.go(this.steps[0]),
      End: () => this.go(this.steps.at(-1)),
      a: () => byId("idle").click(),
      d: () => this.showView("difference"),
      t: () => this.showView("text"),
      c: () => this.showView("code"),
      "/": () => byId("search").focus(),
    };
    document.addEventListener("keydown", (event) => {
      if (event.target === byId("search")) {
        if (event.key === "Escape" || event.key === "Enter") event.target.blur();
      } else if (keys[event.key] && !(event.ctrlKey || event.metaKey || event.altKey)) {
        event.preventDefault();
        keys[event.key]();
      }
    });
    addEventListener("hashchange", () => this.followAddress());
    byId("previous").onclick = keys.ArrowLeft;
    byId("next").onclick = keys.ArrowRight;
    byId("idle").onchange = () => this.showPosition();
    byId("search").oninput = () => this.showDecisions();
    for (const button of byId("views").querySelectorAll("button")) {
      button.onclick = () => this.showView(button.value);
    }
  }

  followAddress() {
    const step = this.steps.find(({ id }) => `#${id}` === location.hash) ?? this.steps[0];
    if (step !== this.step) this.show(step);
  }

  go(step) {
    this.show(step);
    location.replace(`#${step.id}`);
  }

  move(by) {
    const listed = this.steps.filter((step) => !step.item.hidden);
    const next = listed[listed.indexOf(this.step) + by];
    if (next) this.go(next);
  }

  show(step) {
    this.step = step;
    byId("step").textContent = step.number ? `${step.number}. ${step.name}` : step.name;
    byId("summary").textContent = byId("summary").title = step.summary;
    this.showPosition();
    this.showCounts();
    this.showDrawing();
    this.showDecisions();
    this.showView(this.view);
  }

  showPosition() {
    for (const step of this.steps) {
      step.item.hidden = step.idle && step !== this.step && !byId("idle").checked;
      step.item.ariaCurrent = step === this.step ? "step" : null;
    }
    this.step.item.scrollIntoView({ block: "nearest" });
    byId("previous").disabled = this.step === this.steps[0];
    byId("next").disabled = this.step === this.steps.at(-1);
  }

  showCounts() {
    const { before, after } = this.step;
    const tiles = Object.entries(after.counts).map(([name, count]) => {
      const values = this.versions.map((version) => version.counts[name]);
      const tile = element(
        "div",
        "count",
        element("div", "", name.replace("_", " ")),
        element("b", "", count),
        change(before.counts[name], count),
        chart(values, this.versions.indexOf(after) + 1),
      );
      tile.title = `${values[0]} in the input, ${values.at(-1)} in the result`;
      return tile;
    });
    byId("counts").replaceChildren(...tiles);
  }

  showDrawing() {
    const { before, after } = this.step;
    const pane = byId("drawing");
    const svg = parseSvg(after.drawing.join("\n"));
    pane.replaceChildren(svg);
    // What a row shows is on the line after its start tag.
    const old = new Set(before.drawing);
    const contents = after.drawing.filter((_, k, all) => all[k - 1]?.startsWith('<g class="row"'));
    svg.querySelectorAll(".row").forEach((row, k) => {
      row.classList.toggle("changed", !old.has(contents[k]));
      if (row.dataset.map >= 0) row.onclick = () => this.showMap(Number(row.dataset.map));
    });
    svg.querySelector(".changed")?.scrollIntoView({ block: "nearest" });
  }

  showDecisions(limit = 100) {
    const all = this.step.decisions;
    const withOutcome = (outcome) => all.filter((one) => one.outcome === outcome);
    const toggles = outcomes.flatMap((outcome) => {
      const count = withOutcome(outcome).length;
      const toggle = element("button", outcome, `${count} ${outcome}`);
      toggle.ariaPressed = !this.hiddenOutcomes.has(outcome);
      toggle.onclick = () => {
        if (!this.hiddenOutcomes.delete(outcome)) this.hiddenOutcomes.add(outcome);
        this.showDecisions();
        byId("outcomes").querySelector(`.${outcome}`).focus();
      };
      return count > 0 ? toggle : [];
    });
    byId("outcomes").replaceChildren(...toggles);

    const wanted = byId("search").value.toLowerCase();
    const matches = ({ step, reason, message, quotes }) =>
      [step.name, reason, message, ...quotes.keys()].join(" ").toLowerCase().includes(wanted);
    const chosen = outcomes
      .filter((outcome) => !this.hiddenOutcomes.has(outcome))
      .flatMap(withOutcome)
      .filter(matches);
    const pane = byId("decisions");
    pane.replaceChildren();
    pane.scrollTop = 0;
    for (const decision of chosen.slice(0, limit)) {
      pane.append(decisionElement(decision, decision.step !== this.step));
    }
    if (chosen.length === 0) {
      pane.append(element("p", "empty", all.length > 0 ? "None matches the filter." : "None."));
    } else if (chosen.length > limit) {
      const rest = element("button", "rest", `Show ${chosen.length - limit} more`);
      rest.onclick = () => {
        const top = pane.scrollTop;
        this.showDecisions(Infinity);
        pane.scrollTop = top;
      };
      pane.append(rest);
    }
  }

  showView(view) {
    this.view = view;
    for (const button of byId("views").querySelectorAll("button")) {
      button.ariaPressed = button.value === view;
    }
    byId("tally").replaceChildren();
    if (view === "code") this.showCode();
    else if (view === "text" || this.step.number === 0) this.listing.show(this.textRows());
    else this.showDifference();
  }

  textRows(lines = this.step.after.text) {
    return lines.map((text, k) => ({ kind: "same", text, number: k + 1 }));
  }

  showMap(ordinal) {
    this.showView("text");
    const rows = this.textRows();
    const row = rows.filter(({ text }) => /^ *map /.test(text))[ordinal];
    row.kind = "found";
    this.listing.show(rows, row.number - 2);
  }

  showDifference() {
    const { before, after } = this.step;
    if (before === after) return this.listing.showMessage("The graph is as it was.");
    const rows = difference(before.text, after.text);
    const count = (kind) => rows.filter((row) => row.kind === kind).length;
    byId("tally").append(`${count("removed")} lines out, ${count("added")} in`);
    this.listing.show(foldUnchanged(rows));
  }

  showCode() {
    const { code, message = "the optimiser did not finish" } = this.end;
    if (code === undefined) return this.listing.showMessage(`There is no code: ${message}`);
    byId("tally").append("of the result");
    const lines = code.trimEnd().split("\n");
    const rows = this.textRows(lines);
    // The paragraph of the first kernel; all before it is the same for every graph.
    const kernel = lines.findIndex((line) => /\b(map|tasklet)_0/.test(line));
    const start = kernel < 0 ? -1 : lines.lastIndexOf("", kernel);
    if (start > 0) rows.unshift({ kind: "fold", text: "the prelude", rows: rows.splice(0, start) });
    this.listing.show(rows);
  }
}

addEventListener("DOMContentLoaded", () => new Viewer(readRecords()));

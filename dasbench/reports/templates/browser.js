"use strict";
// The documents lie in the page as gzipped blocks, and a block is unpacked when it is first needed.
// Their text only ever enters the page through `textContent` and text nodes.

const PAGE = 10;
const COPIED = 1, NOVEL = 2, REPEATED = 4, FOUND = 8;
const CLASSES = [[COPIED, "copied"], [NOVEL, "novel"], [REPEATED, "repeated"], [FOUND, "found"]];

async function unpack(holder) {
  const binary = atob(holder.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
const figure = (value) => (value === null ? "n/a" : value.toFixed(1).replace("-", "−"));

// A summary's spans count code points, as Python does, and JavaScript's strings count UTF-16 units.
function spansOf({ text, copied, novel, repeated }) {
  const units = [0];
  for (const character of text) units.push(units.at(-1) + character.length);
  return [[copied, COPIED], [novel, NOVEL], [repeated, REPEATED]].flatMap(([spans, kind]) =>
    spans.map(([start, end]) => [units[start], units[end], kind]));
}

function painted(text, spans, query) {
  const kinds = new Uint8Array(text.length);
  const found = query ? [...text.matchAll(new RegExp(query, "giu"))] : [];
  for (const [start, end, kind] of [...spans, ...found.map((hit) => [hit.index, hit.index + hit[0].length, FOUND])]) {
    for (let at = start; at < end; at++) kinds[at] |= kind;
  }
  const pieces = document.createDocumentFragment();
  for (let start = 0, end = 1; start < text.length; end++) {
    if (end < text.length && kinds[end] === kinds[start]) continue;
    const names = CLASSES.filter(([kind]) => kinds[start] & kind).map(([, name]) => name);
    const piece = text.slice(start, end);
    pieces.append(names.length ? element("span", names.join(" "), piece) : piece);
    start = end;
  }
  return pieces;
}

// Where a summary's copied spans first stand in the source, whatever the case and the spacing.
function origins(summary, source) {
  return spansOf(summary).filter(([, , kind]) => kind === COPIED).flatMap(([start, end]) => {
    const characters = [...summary.text.slice(start, end).replace(/\s/g, "")];
    return Array.from({ length: Math.ceil(characters.length / 500) }, (_, part) =>
      new RegExp(characters.slice(part * 500, (part + 1) * 500).map(escaped).join("\\s*"), "iu").exec(source))
      .filter(Boolean).map((hit) => [hit.index, hit.index + hit[0].length, COPIED]);
  });
}

class DocumentBrowser {
  constructor(root, index) {
    Object.assign(this, { root, index, blocks: [], order: [], page: 0, turn: 0, query: null });
    this.holders = root.querySelectorAll("script.block");
    this.form = root.querySelector("form");
    this.form.addEventListener("submit", (event) => event.preventDefault());
    this.form.addEventListener("input", (event) => this.select(event.target.name === "search" ? 200 : 0));
    for (const button of root.querySelectorAll("button[data-step]")) {
      button.addEventListener("click", async () => {
        this.page += Number(button.dataset.step);
        await this.show(++this.turn);
        root.scrollIntoView();
      });
    }
  }

  field(name) {
    return this.form.elements[name].value;
  }

  block(number) {
    return (this.blocks[number] ??= unpack(this.holders[number]));
  }

  async document(at) {
    return (await this.block(Math.floor(at / this.index.block)))[at % this.index.block];
  }

  // Each change of the controls takes a turn, and work of an earlier turn is dropped.
  async select(delay) {
    const turn = ++this.turn;
    this.root.setAttribute("aria-busy", "true");
    await new Promise((resume) => setTimeout(resume, delay));
    const words = this.field("search").trim();
    const query = words ? new RegExp(words.split(/\s+/).map(escaped).join("\\s+"), "iu") : null;
    const places = query ? await this.search(query, turn) : [...this.index.ids.keys()];
    if (turn !== this.turn) return;
    Object.assign(this, { query, order: this.sorted(places), page: 0 });
    await this.show(turn);
  }

  async search(query, turn) {
    const scope = this.field("scope");
    const places = [];
    for (let number = 0; number < this.holders.length && turn === this.turn; number++) {
      (await this.block(number)).forEach(({ source, references, outputs }, offset) => {
        const at = number * this.index.block + offset;
        const parts = {
          id: [this.index.ids[at]],
          source: [source ?? ""],
          references: references.map((one) => one.text),
          outputs: outputs.map((one) => one.text),
        };
        const texts = parts[scope] ?? Object.values(parts).flat();
        if (texts.some((text) => query.test(text))) places.push(at);
      });
    }
    return places;
  }

  difference(at) {
    const values = this.index.values[this.field("value")];
    const [a, b] = [values[this.field("a")][at], values[this.field("b")][at]];
    return a === null || b === null ? null : a - b;
  }

  sorted(places) {
    const own = (at) => this.index.values[this.field("value")][this.field("a")][at];
    const [read, rank] = {
      apart: [(at) => this.difference(at), (value) => -Math.abs(value)],
      above: [(at) => this.difference(at), (value) => -value],
      below: [(at) => this.difference(at), (value) => value],
      highest: [own, (value) => -value],
      lowest: [own, (value) => value],
      id: [(at) => at, (value) => value],
    }[this.field("order")];
    const keyed = places.map((at) => [read(at), at]);
    const defined = keyed.filter(([value]) => value !== null).sort(([x], [y]) => rank(x) - rank(y));
    return [...defined, ...keyed.filter(([value]) => value === null)].map(([, at]) => at);
  }

  async show(turn) {
    this.root.setAttribute("aria-busy", "true");
    const last = Math.max(Math.ceil(this.order.length / PAGE) - 1, 0);
    this.page = Math.min(Math.max(this.page, 0), last);
    const first = this.page * PAGE;
    const places = this.order.slice(first, first + PAGE);
    const documents = await Promise.all(places.map((at) => this.document(at)));
    if (turn !== this.turn) return;
    this.root.querySelector(".documents").replaceChildren(...places.map((at, row) => this.card(at, documents[row])));
    const [from, to, all] = [first + 1, first + places.length, this.order.length].map((n) => n.toLocaleString("en"));
    for (const status of this.root.querySelectorAll(".status")) {
      status.textContent = places.length ? `${from}–${to} of ${all}` : "No document matches.";
    }
    for (const button of this.root.querySelectorAll("button[data-step]")) {
      button.disabled = this.page === (button.dataset.step < 0 ? 0 : last);
    }
    this.root.setAttribute("aria-busy", "false");
  }

  card(at, { source, references, outputs }) {
    const value = this.field("value");
    const [a, b] = [Number(this.field("a")), Number(this.field("b"))];
    const text = element("div", "text");
    Object.assign(text, { tabIndex: 0, dir: "auto" });
    const buttons = [];
    const summary = (name, marked, className, ...more) => {
      const button = element("button", "name", name);
      Object.assign(button, { title: "Mark in the source what this summary copies", disabled: source === null });
      button.addEventListener("click", () => {
        for (const other of buttons) other.setAttribute("aria-pressed", other === button);
        text.replaceChildren(painted(source, origins(marked, source), this.query));
      });
      buttons.push(button);
      const body = element("p", "text", painted(marked.text, spansOf(marked), this.query));
      body.dir = "auto";
      body.normalize();
      return element("div", `summary ${className}`, element("header", "", button, ...more), body);
    };
    const human = references.map((one, n) => summary(references.length > 1 ? `human ${n + 1}` : "human", one, "human"));
    const systems = [...new Set([a, b, ...outputs.keys()])].map((system) => {
      const tag = outputs.length > 1 && [a, b].includes(system) ? [element("b", "tag", system === a ? "A" : "B")] : [];
      const score = element("span", "score", `${value} ${figure(this.index.values[value][system][at])}`);
      return summary(this.index.systems[system], outputs[system], "output", ...tag, score);
    });
    buttons[references.length].click();
    const gap = a === b ? "" : `A − B: ${figure(this.difference(at))}`;
    const heading = element("header", "", element("span", "id", this.index.ids[at]), element("span", "score", gap));
    const left = source === null ? [] : [element("div", "source", text)];
    return element("article", "", heading, element("div", "sides", ...left, element("div", "", ...human, ...systems)));
  }
}

for (const root of document.querySelectorAll(".browser")) {
  unpack(root.querySelector("script.index")).then((index) => new DocumentBrowser(root, index).select(0));
}

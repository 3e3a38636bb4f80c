// The stages of one kernel, side by side. Lines that come from the same source line belong together.

const LINE_HEIGHT = 17;
const code = { panes: [], hues: new Map(), origin: 0, request: 0, source: null };

// Only the lines in view exist in the document, as a kernel can have tens of thousands.
class Pane {
  constructor({ title, text, origins, names }) {
    Object.assign(this, { title, origins, lines: text.replace(/\n$/, "").split("\n"), marked: -1, current: -1 });
    this.names = this.lines.map(() => []);
    for (let [at, line, column] = [0, 0, 0]; at < names.length; at += 3) {
      for (column += names[at]; column > this.lines[line].length; line++) column -= this.lines[line].length + 1;
      const [length, back] = [names[at + 1], names[at + 2]];
      this.names[line].push({ column, length, isDefinition: back === 0, definition: back === null ? null : at / 3 - back });
      column += length;
    }
    const longest = greatest(this.lines.map((line) => line.length));
    this.content = element("div", { style: `height: ${this.lines.length * LINE_HEIGHT}px; width: ${longest + 10}ch` });
    this.view = element("div", { class: "lines", tabindex: 0, onscroll: () => this.draw() }, this.content);
    const fold = () => (this.node.classList.toggle("folded"), this.draw());
    const size = element("small", {}, ` ${counted(this.lines.length, "line")}`);
    const heading = element("button", { onclick: fold, title: "Fold or unfold this stage" }, title, size);
    this.node = element("div", { class: "pane", "data-title": title }, heading, this.view);
  }

  draw() {
    const first = Math.max(0, Math.floor(this.view.scrollTop / LINE_HEIGHT) - 10);
    const end = Math.min(this.lines.length, first + Math.ceil(this.view.clientHeight / LINE_HEIGHT) + 20);
    this.content.style.paddingTop = `${first * LINE_HEIGHT}px`;
    this.content.replaceChildren(...Array.from({ length: Math.max(0, end - first) }, (_, step) => this.line(first + step)));
  }

  line(number) {
    const [text, origin, pieces] = [this.lines[number], this.origins[number], []];
    let done = 0;
    for (const { column, length, definition } of this.names[number]) {
      const properties = definition === null ? { class: "op" } : {
        class: definition === this.marked ? "name marked" : "name",
        onclick: (event) => (event.stopPropagation(), this.showUses(definition)),
      };
      pieces.push(text.slice(done, column), element("span", properties, text.slice(column, column + length)));
      done = column + length;
    }
    return element("div", {
      class: `line${origin && origin === code.origin ? " chosen" : ""}${number === this.current ? " current" : ""}`,
      style: code.hues.has(origin) ? `--hue: ${code.hues.get(origin)}` : null,
      "data-number": number + 1,
      "data-origin": origin,
      onclick: () => getSelection().isCollapsed && origin && follow(origin, this, number),
    }, pieces, text.slice(done));
  }

  linesFrom(origin) {
    return this.origins.flatMap((own, number) => (own === origin && number < this.lines.length ? [number] : []));
  }

  // The start of the longest run of lines from `origin` in the deepest of loops, and a score to compare it by.
  heart(origin) {
    const indent = (number) => this.lines[number].search(/\S|$/);
    let [best, start, last] = [{ score: -1 }, 0, -2];
    for (const number of this.linesFrom(origin)) {
      if (number !== last + 1 || indent(number) !== indent(last)) start = number;
      last = number;
      const score = (number + 1 - start) * 3 ** indent(number);
      if (score > best.score) best = { score, start };
    }
    return this === code.source ? { start: this.linesFrom(origin)[0] ?? origin - 1 } : best;
  }

  reveal(number) {
    if (number === undefined) return;
    this.current = number;
    this.view.scrollTop = (number - 4) * LINE_HEIGHT;
    const letter = this.content.scrollWidth / parseInt(this.content.style.width);
    this.view.scrollLeft = this === code.source ? 0 : Math.max(0, this.lines[number].search(/\S|$/) - 2) * letter;
  }

  showUses(definition) {
    const MOST = 300;
    const places = this.names.flatMap((names, line) =>
      names.filter((name) => name.definition === definition).map((name) => ({ line, ...name })));
    places.sort((a, b) => b.isDefinition - a.isDefinition);
    const entry = ({ line, isDefinition }) =>
      element("button", { onclick: () => (this.reveal(line), this.draw()) },
        element("span", { class: "faint" }, `${isDefinition ? "defined" : "used   "} ${String(line + 1).padStart(6)}  `),
        this.lines[line].trim().slice(0, 400));
    const [{ line, column, length }] = places;
    find("#uses").hidden = false;
    find("#uses").replaceChildren(
      element("b", { class: "mono" }, this.lines[line].slice(column, column + length)),
      ` has ${counted(places.length - 1, "use")} in “${this.title}”${places.length > MOST ? `; these are the first ${MOST - 1}` : ""}`,
      ...places.slice(0, MOST).map(entry));
    for (const pane of code.panes) pane.marked = pane === this ? definition : -1;
    code.panes.forEach((pane) => pane.draw());
  }
}

// Shows what comes from a source line in every stage. A click in one stage leads to about the same place in the others.
function follow(origin, clicked, number) {
  code.origin = origin;
  const own = clicked && clicked !== code.source ? clicked.linesFrom(origin) : [];
  for (const pane of code.panes) {
    const lines = pane.linesFrom(origin);
    pane.current = -1;
    if (pane === clicked) pane.current = number;
    else if (own.length < 2 || pane === code.source) pane.reveal(pane.heart(origin).start);
    else pane.reveal(lines[Math.floor((own.indexOf(number) / own.length) * lines.length)]);
    pane.draw();
  }
}

function showDetails(kernel) {
  const chip = (op) =>
    element("button", { class: "chip", style: `--hue: ${op.hue}`, tip: op.name, onclick: () => follow(op.line) },
      op.label, element("span", { class: "faint" }, ` ${op.line}`));
  const others = kernel.other_lines.length ? [" The same code serves ", kernel.other_lines.map((line, number) =>
    [number ? ", " : "", element("button", { class: "link", onclick: () => follow(line) }, `line ${line}`)]), "."] : [];
  find("#chosen").textContent = kernel === program ? `@${data.entry}, around its kernels` : kernel.name;
  find("#details").replaceChildren(...(kernel === program ? [] : [
    element("div", {}, kernel.ops.map(chip)),
    element("div", {}, `${summary(kernel)}, ${limitText(kernel)}. ${counted(kernel.tasks, "task")} on ${counted(kernel.threads, "thread")}.`, others.flat()),
    element("div", { class: "mono faint", style: "white-space: pre-wrap" }, kernel.plan.join("\n")),
  ]));
}

// Shows a kernel at a source line, or else at the one that its innermost loop comes from.
async function choose(kernel, origin) {
  const request = ++code.request;
  const [stages, source] = await Promise.all([unpack(kernel.code), code.source ?? unpack(data.source)]);
  if (request !== code.request) return;
  code.source ??= new Pane(source[0]);
  code.source.marked = -1;
  code.panes = [code.source, ...stages.map((stage) => new Pane(stage))];
  code.hues = new Map(kernel.ops.map((op) => [op.line, op.hue]));
  for (const node of document.querySelectorAll("[data-kernel]")) node.classList.toggle("chosen", node.dataset.kernel === kernel.name);
  showDetails(kernel);
  find("#uses").hidden = true;
  find("#panes").replaceChildren(...code.panes.map((pane) => pane.node));
  const hearts = kernel.ops.map((op) => ({ line: op.line, ...code.panes[1].heart(op.line) }));
  follow(origin ?? hearts.sort((a, b) => b.score - a.score)[0]?.line ?? data.line);
  document.body.dataset.shown = kernel.name;
}

// From elsewhere on the page: the kernel that a source line went into, or else the program.
async function goTo(line, kernel = data.kernels.find((other) => other.ops.some((op) => op.line === line)) ?? program) {
  await choose(kernel, line);
  find("#code").scrollIntoView({ block: "nearest" });
}

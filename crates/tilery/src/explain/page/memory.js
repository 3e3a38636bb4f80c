// The buffers over time, and the list of what remains.

const planned = data.memory.buffers.filter((buffer) => buffer.offset !== null);
const arenaBytes = greatest(planned.map((buffer) => buffer.offset + buffer.bytes));

function showMemory() {
  const { steps, buffers } = data.memory;
  const section = find("#memory");
  section.querySelectorAll("svg, p").forEach((old) => old.remove());
  if (!buffers.length) return section.append(element("p", { class: "empty" }, "Outside of loops and branches, the entry allocates nothing."));
  find("#memory small").textContent = (planned.length
    ? `${counted(planned.length, "buffer")} of ${scaled(sum(planned.map((buffer) => buffer.bytes)), "B")} in all share an arena of ${scaled(arenaBytes, "B")}; `
    : "") + "orange ones are allocated on their own, and not drawn to scale";

  // A buffer outside the arena takes the first lane above it that is free.
  const [lanes, end] = [[], (buffer) => Math.max(buffer.to ?? steps.length, buffer.from + 1)];
  for (const buffer of buffers.filter((other) => other.offset === null)) {
    const free = lanes.findIndex((busyUntil) => busyUntil <= buffer.from);
    buffer.lane = free < 0 ? lanes.length : free;
    lanes[buffer.lane] = end(buffer);
  }
  const [width, left, lane] = [Math.max(600, section.clientWidth), 70, Math.min(20, 300 / lanes.length)];
  const top = lanes.length * lane + 14;
  const bottom = top + (planned.length ? 230 : 0);
  const stepWidth = (width - left - 14) / greatest(buffers.map(end), steps.length);
  const x = (step) => left + stepWidth * step;
  const y = (offset) => bottom - ((bottom - top) * offset) / (arenaBytes || 1);
  const box = (buffer) => {
    const isApart = buffer.offset === null;
    const [upper, height] = isApart ? [4 + buffer.lane * lane, lane * 0.85]
      : [y(buffer.offset + buffer.bytes), Math.max(1.5, y(0) - y(buffer.bytes))];
    const [name, span] = [buffer.name ?? `line ${buffer.line}`, x(end(buffer)) - x(buffer.from) - 2];
    const size = buffer.bytes === null ? "sized at run time" : scaled(buffer.bytes, "B");
    const tip = `${name}, line ${buffer.line}\n${buffer.type}\n${size}${isApart ? "" : `, at offset ${buffer.offset.toLocaleString("en")}`}`;
    const label = [`${name} ${size}`, name].find((text) => height >= 12 && 6.7 * text.length + 4 < span);
    return [
      shape("rect", { class: `buffer${isApart ? " apart" : ""}`, x: x(buffer.from) + 1, y: upper, width: Math.max(1, span), height, rx: 2, tip, onclick: () => goTo(buffer.line) }),
      label && shape("text", { class: "name", x: x(buffer.from) + 4, y: upper + height / 2 + 4 }, label),
    ];
  };
  const every = Math.ceil(44 / stepWidth);
  const column = (step, number) => {
    const kernel = data.kernels.find((other) => other.name === step.kernel);
    return [
      shape("rect", {
        class: `step${step.kernel === document.body.dataset.shown ? " chosen" : ""}`, "data-kernel": step.kernel,
        x: x(number), y: 0, width: stepWidth, height: bottom + 20,
        tip: `${step.kernel ?? step.label}, line ${step.line}`, onclick: () => goTo(step.line, kernel),
      }),
      number % every ? null : shape("text", { x: x(number + 0.5), y: bottom + 15, "text-anchor": "middle", "pointer-events": "none" }, step.line),
    ];
  };
  const tick = (part) => [
    shape("line", { class: "grid", x1: left, x2: width - 14, y1: y(part * arenaBytes), y2: y(part * arenaBytes) }),
    shape("text", { x: left - 6, y: y(part * arenaBytes) + 4, "text-anchor": "end" }, scaled(part * arenaBytes, "B")),
  ];
  section.append(shape("svg", { viewBox: `0 0 ${width} ${bottom + 40}`, role: "img", "aria-label": "Buffers over time" },
    planned.length ? [0, 0.25, 0.5, 0.75, 1].map(tick) : [], steps.map(column), buffers.map(box),
    shape("text", { x: (left + width) / 2, y: bottom + 32, "text-anchor": "middle" }, "the steps of a call, by their source lines")));
}

function showRemainders(most = 300) {
  const link = (line) => element("button", { class: "link", onclick: () => goTo(line) }, `line ${line}`);
  const linked = (text) => text.split(/\bline (\d+)/).map((piece, number) => (number % 2 ? link(Number(piece)) : piece));
  const kinds = ["copy", "allocation", "check"];
  const row = ({ kind, count, line, op, what, reason }) =>
    element("tr", {},
      element("td", {}, element("span", { class: "chip", style: `--hue: ${hue([2, 0, 3][kinds.indexOf(kind)])}` }, kind), count > 1 ? ` ×${count}` : ""),
      element("td", {}, link(line), " ", element("span", { class: "mono faint" }, op)),
      element("td", { class: "mono" }, what),
      element("td", {}, linked(reason)));
  const all = kinds.flatMap((kind) => data.remainders.filter((remainder) => remainder.kind === kind));
  const rest = element("button", { class: "link", onclick: () => showRemainders(Infinity) }, `Show all ${all.length}`);
  find("#remainders .scroll").replaceChildren(
    all.length ? table([["Kind"], ["Where"], ["What"], ["Why"]], all.slice(0, most).map(row)) : "",
    all.length > most || !all.length ? element("p", { class: "empty" }, all.length ? rest : "None.") : "");
}

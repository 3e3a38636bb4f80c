// The table of kernels, and their roofline.

const speed = (kernel) => kernel.flops / (kernel.ms / 1e3);
const limitClass = (kernel) => (kernel.limit === "compute" ? "compute" : "moving");
const limitText = (kernel) => `${percent(kernel.share)} of ${kernel.limit === "compute" ? "peak" : kernel.limit}`;
const bar = (part) => element("span", { class: "bar", style: `--part: ${100 * part}%` });
const summary = (kernel) =>
  `${scaled(kernel.flops, "FLOP")} and ${scaled(kernel.bytes, "B")} in ${duration(kernel.ms)}: ` +
  `${scaled(speed(kernel), "FLOP/s")}, ${scaled(kernel.bytes / (kernel.ms / 1e3), "B/s")}`;

function showKernels() {
  const longest = greatest([...data.kernels, program].map((kernel) => kernel.ms));
  const row = (kernel, ...cells) =>
    element("tr", { "data-kernel": kernel.name, onclick: () => choose(kernel) },
      element("td", {}, element("button", { class: "mono" }, kernel.name)),
      element("td", { class: "number" }, duration(kernel.ms)),
      element("td", {}, bar(kernel.ms / longest), percent(kernel.ms / data.ms)),
      cells);
  const rows = data.kernels.map((kernel) => {
    const onlyMoves = kernel.ops.every((op) => op.is_movement);
    const chip = (op) =>
      op.is_movement && !onlyMoves ? null : element("span", { class: "chip", style: `--hue: ${op.hue}` }, op.label);
    const main = kernel.plan.find((nest) => nest.includes(" over ") && !nest.includes("Winograd")) ?? kernel.plan[0] ?? "";
    return row(kernel,
      element("td", { class: "number" }, kernel.launches),
      element("td", { class: "ops", tip: kernel.ops.map((op) => op.label).join(", ") }, kernel.ops.map(chip)),
      element("td", { class: "tiles", tip: kernel.plan.join("\n") || "only fills" }, main.split(/,| in /)[0].replaceAll(" x ", "×")),
      element("td", { class: "number", tip: counted(kernel.tasks, "task") }, kernel.threads),
      element("td", { class: limitClass(kernel), tip: summary(kernel) }, bar(kernel.share), limitText(kernel)));
  });
  rows.push(row(program, element("td"), element("td", { class: "faint", colspan: 4 }, "all that runs outside kernels")));
  const number = { class: "number" };
  const tiles = { tip: "[parallel loops] over [reduction loops]\ntrips/trips of a tile; v marks the vector loop" };
  const headings = [["Kernel"], ["Time", number], ["Of a call"], ["Runs", number], ["Fused ops"], ["Loops/tiles", tiles],
    ["Threads", number], ["Of the limit"]];
  find("#kernels .scroll").append(table(headings, rows));
}

function showRoofline() {
  const kernels = data.kernels.filter((kernel) => kernel.flops > 0 && kernel.bytes > 0 && kernel.ms > 0);
  const [width, height, left, right, top, bottom] = [400, 318, 46, 388, 14, 278];
  const intensity = (kernel) => kernel.flops / kernel.bytes;
  const knee = (level) => data.peak / level.bytes_per_second;
  const axis = (values, from, to) => {
    const powers = values.map(Math.log10);
    const [low, high] = [-greatest(powers.map((power) => -power), -Infinity) - 0.3, greatest(powers, -Infinity) + 0.2];
    const ticks = Array.from({ length: Math.floor(high) - Math.ceil(low) + 1 }, (_, step) => 10 ** (Math.ceil(low) + step));
    return Object.assign((value) => from + ((to - from) * (Math.log10(value) - low)) / (high - low), { ticks, least: 10 ** low });
  };
  const x = axis([...kernels.map(intensity), ...data.levels.map(knee), knee(data.levels[0]) / 4], left, right);
  const y = axis([...kernels.map(speed), data.peak, data.peak / 20], bottom, top);
  const roof = (level) => {
    const start = Math.max(x.least, y.least / level.bytes_per_second);
    const [x1, y1, x2, y2] = [x(start), y(start * level.bytes_per_second), x(knee(level)), y(data.peak)];
    const transform = `translate(${x1} ${y1}) rotate(${(Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI})`;
    return [shape("line", { class: "roof moving", x1, y1, x2, y2, opacity: 0.6 }),
      shape("text", { class: "moving", x: 10, y: -3, transform }, `${level.level} ${scaled(level.bytes_per_second, "B/s")}`)];
  };
  const dot = (kernel) =>
    shape("circle", {
      class: limitClass(kernel), "data-kernel": kernel.name, onclick: () => choose(kernel),
      cx: x(intensity(kernel)), cy: y(speed(kernel)), r: 3 + 13 * Math.sqrt(Math.min(1, kernel.ms / data.ms)),
      tip: `${kernel.name}, at ${limitText(kernel)}\n${summary(kernel)}`,
    });
  const firstKnee = -greatest(data.levels.map((level) => -knee(level)), -Infinity);
  find("#roofline").append(shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Roofline" },
    x.ticks.map((tick) => [shape("line", { class: "grid", x1: x(tick), x2: x(tick), y1: top, y2: bottom }),
      shape("text", { x: x(tick), y: bottom + 15, "text-anchor": "middle" }, rounded(tick))]),
    y.ticks.map((tick) => [shape("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      shape("text", { x: left - 5, y: y(tick) + 4, "text-anchor": "end" }, rounded(tick / 1e9))]),
    shape("text", { x: (left + right) / 2, y: height - 8, "text-anchor": "middle" }, "operations per byte"),
    shape("text", { transform: `translate(14 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, "GFLOP/s"),
    data.levels.map(roof),
    shape("line", { class: "roof compute", x1: x(firstKnee), x2: right, y1: y(data.peak), y2: y(data.peak) }),
    shape("text", { class: "compute", x: x(firstKnee), y: y(data.peak) - 6 }, `peak ${scaled(data.peak, "FLOP/s")}`),
    kernels.map(dot)));
}

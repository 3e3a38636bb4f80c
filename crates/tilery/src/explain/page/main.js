// The heading, and the start.

const inKernels = sum(data.kernels.map((kernel) => kernel.ms));
const program = { name: "program", ms: Math.max(0, data.ms - inKernels), ops: [], other_lines: [], code: data.program };

function showHeading() {
  const remaining = (kind) => sum(data.remainders.filter((other) => other.kind === kind).map((other) => other.count));
  const figures = [
    [duration(data.ms), `a call at best, on ${counted(data.threads, "thread")}`],
    [scaled(sum(data.kernels.map((kernel) => kernel.flops)) / (data.ms / 1e3), "FLOP/s"), `with ${32 * data.lanes}-bit vectors`],
    [data.kernels.length, `kernels, run ${counted(sum(data.kernels.map((kernel) => kernel.launches)), "time")}`],
    [scaled(arenaBytes, "B"), "arena"],
    [`${remaining("copy")} / ${remaining("check")}`, "copies / checks"],
  ];
  document.title = `${data.file}: tilery explain`;
  find("#title").append(data.file, " ", element("small", {}, `tilery ${data.version}`));
  find("#signature").textContent = find("#signature").title = `@${data.entry}(${data.inputs.join(", ")}) → (${data.results.join(", ")})`;
  find("#figures").append(...figures.map(([value, name]) => element("div", {}, element("dt", {}, name), element("dd", {}, value))));
  find("#theme").onclick = () => {
    const style = document.documentElement.style;
    const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
  };
}

showHeading();
showKernels();
showRoofline();
showMemory();
showRemainders();
choose(data.kernels[0] ?? program);
onresize = () => (showMemory(), code.panes.forEach((pane) => pane.draw()));

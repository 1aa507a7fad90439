// Draws each figure's Vega-Lite spec in one theme, at the width of its container.

const INK = "#1b2a33";
const MUTED = "#53636d";
const ROOM_FOR_AXES = 70;
const NARROW = 560;
// Drawn this wide and scaled down to the sheet, so that a chart prints alike from any window.
const PRINTED_TIMELINE = 1100;

function theme(colours, width) {
  const text = { labelColor: MUTED, labelFontSize: 12, titleColor: MUTED, titleFontSize: 12, titleFontWeight: 500 };
  return {
    font: getComputedStyle(document.body).fontFamily,
    background: null,
    view: { stroke: null, continuousHeight: 240 },
    axis: { ...text, domainColor: "#b3bec4", tickColor: "#b3bec4", gridColor: "#edf0f2", titlePadding: 8 },
    legend: { ...text, orient: "bottom", labelLimit: 260, direction: width < NARROW ? "vertical" : "horizontal" },
    header: { ...text, labelColor: INK, labelFontWeight: 600 },
    title: { color: INK, fontSize: 13, fontWeight: 600, anchor: "start" },
    range: { category: colours },
    mark: { color: colours[0] },
    line: { strokeWidth: 2, strokeJoin: "round" },
    point: { filled: true, size: 45, opacity: 1 },
    rule: { color: MUTED },
    text: { color: INK },
  };
}

function fitted(spec, width) {
  if (width < NARROW) spec = { ...spec, ...spec.usermeta?.narrow };
  if (spec.vconcat) {
    return { ...spec, vconcat: spec.vconcat.map((part) => ({ width: width - ROOM_FOR_AXES, ...part })) };
  }
  if (spec.facet?.field && spec.spec.width && !spec.columns) {
    const columns = Math.floor(width / (spec.spec.width + ROOM_FOR_AXES * (spec.resolve ? 1.6 : 0.6)));
    return { ...spec, columns: Math.max(columns, 1) };
  }
  const { facet, row, column } = spec.encoding ?? {};
  const isOneView = (spec.mark || spec.layer) && !(facet || row || column);
  if (!isOneView || (spec.width && spec.width !== "container")) return spec;
  return { autosize: { type: "fit-x", contains: "padding" }, ...spec, width };
}

const drawn = new WeakMap();

let library;
let isPrinting = false;

async function draw(drawing) {
  const width = isPrinting && drawing.closest(".timeline") ? PRINTED_TIMELINE : drawing.clientWidth;
  const last = drawn.get(drawing);
  if (!width || width === last?.width) return;
  const current = { width };
  drawn.set(drawing, current);
  const { spec, colours } = JSON.parse(drawing.closest(".plot").querySelector("script").textContent);
  await (library ??= import(drawing.dataset.library));
  if (drawn.get(drawing) !== current) return;
  last?.result?.finalize();
  // The interpreter (ast) and the missing default styles are what a strict content security policy needs.
  current.result = await window.vegaEmbed(drawing, fitted(spec, width), {
    mode: "vega-lite",
    config: theme(colours, width),
    ast: true,
    renderer: "svg",
    actions: false,
    defaultStyle: false,
    tooltip: { disableDefaultStyle: true },
  });
  // The caption and the table speak for the drawing, whose hundreds of marks would drown a screen reader.
  drawing.querySelector("svg").ariaHidden = "true";
  drawing.setAttribute("role", "img");
  drawing.setAttribute("aria-label", drawing.dataset.label);
}

const widthWatcher = new ResizeObserver((entries) => entries.forEach(({ target }) => draw(target)));

for (const event of ["beforeprint", "afterprint"]) {
  addEventListener(event, () => {
    isPrinting = event === "beforeprint";
    document.querySelectorAll(".timeline .plot-drawing").forEach(draw);
  });
}

export function show(figure) {
  widthWatcher.observe(figure.querySelector(".plot-drawing"));
}

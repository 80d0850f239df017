// A plan as a graph: each step stands one column to the right of the last step that it uses.

const MOST_DRAWN = 60;
const [COLUMN, GAP, ROW, BOX] = [100, 14, 66, 52];

function placed(trace, steps) {
  const boxes = new Map();
  const taken = new Set();
  const place = (id, node, inputs, column) => {
    let row = inputs.length ? Math.min(...inputs.filter((box) => box.column === column - 1).map((box) => box.row)) : 0;
    while (taken.has(`${column} ${row}`)) row++;
    taken.add(`${column} ${row}`);
    boxes.set(id, { id, node, inputs, column, row });
    return boxes.get(id);
  };
  for (const step of steps) {
    const inputs = (step.uses ?? []).map((id) => boxes.get(id) ?? place(id, trace.nodes.get(id), [], 0));
    place(step.id, step, inputs, Math.max(-1, ...inputs.map((box) => box.column)) + 1);
  }
  return [...boxes.values()];
}

/** An edge that skips columns runs between two rows, where it crosses no box. */
function edgePath(from, to) {
  const [x1, x2] = [(from.column + 1) * COLUMN - GAP, to.column * COLUMN];
  const [y1, y2] = [from, to].map((box) => box.row * ROW + BOX / 2);
  const bend = (x, a, b) => `C${x + GAP / 2} ${a} ${x + GAP / 2} ${b} ${x + GAP} ${b}`;
  const lane = from.row * ROW + (ROW + BOX) / 2;
  return `M${x1} ${y1}${x2 - x1 > GAP ? `${bend(x1, y1, lane)}H${x2 - GAP}${bend(x2 - GAP, lane, y2)}` : bend(x1, y1, y2)}`;
}

function graph(view, iteration) {
  const { trace } = view;
  const steps = iteration.children.filter((node) => node.kind === "step" || node.kind === "answer");
  if (steps.length > MOST_DRAWN) return h("p.soft", `${counted(steps.length, "step")} are too many to draw; the timeline has them all.`);
  const boxes = placed(trace, steps);
  if (boxes.length < 2) return null;
  const columns = Math.max(...boxes.map((box) => box.column)) + 1;
  const [width, height] = [columns * COLUMN - GAP, (Math.max(...boxes.map((box) => box.row)) + 1) * ROW];
  const edges = boxes.flatMap((to) => to.inputs.map((from) => h("path", { d: edgePath(from, to), "data-from": from.id, "data-to": to.id })));
  const box = ({ id, node, column, row }) => {
    const style = `left:${(column * COLUMN * 100) / width}%;width:${((COLUMN - GAP) * 100) / width}%;top:${row * ROW}px;height:${BOX}px`;
    if (!node) return h("div.box.given", { style }, h("b", id.slice(1)), h("small", "given"));
    const isOwn = node.parent === iteration;
    const many = node.calls > 1 && !node.tool && h("span.soft", ` ×${number(node.calls)}`);
    const attributes = { style, title: trace.label(node), "data-id": id, "data-key": `box ${iteration.id} ${id}`, onclick: () => view.select(node, true) };
    return h(
      `button.box.${isOwn ? toneOf(node.state) : "given"}`,
      attributes,
      h("b", isOwn && glyph(node.state), node.name || "answer", many),
      h("small", isOwn ? trace.gist(node) || node.state : `from ${node.parent.title.toLowerCase()}`),
    );
  };
  const lines = h("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": true }, edges);
  const style = `height:${height}px;min-width:${columns * 110}px;max-width:${columns * 210}px`;
  return h("div.scrolls", h("div.graph", { style, role: "group", "aria-label": "The plan" }, lines, boxes.map(box)));
}

// An iteration's requests and calls as rows, each with a bar for its time. Only open rows are drawn.

const OPEN_UP_TO = 12;
const ROWS_AT_FIRST = 100;
const NOTABLE_ROWS = 20;

function isOpen(view, node) {
  return view.opened.get(node.id) ?? (Boolean(view.matching) || node.children.length <= OPEN_UP_TO);
}

/** The children to draw: the first few, the selected one, and some of any that went wrong. */
function listed(view, parent) {
  const all = parent.children.filter((node) => !view.matching || view.matching.has(node));
  const most = view.lengths.get(parent.id) ?? ROWS_AT_FIRST;
  const selected = withAncestors(view.selected ? [view.selected] : []);
  let spare = NOTABLE_ROWS;
  const isNotable = (node) => selected.has(node) || !["step", "call"].includes(node.kind) || node.state !== "ok";
  const shown = all.filter((node, at) => at < most || selected.has(node) || (isNotable(node) && spare-- > 0));
  return [shown, all.length - shown.length, most];
}

function timelineRows(view, iteration, parent = iteration, level = 1) {
  const [shown, left, most] = listed(view, parent);
  const rows = shown
    .filter((node) => node.kind !== "verdict" || level > 1)
    .map((node) => [timelineRow(view, iteration, node, level), isOpen(view, node) && timelineRows(view, iteration, node, level + 1)]);
  const onclick = () => {
    view.lengths.set(parent.id, most * 4);
    view.drawTimelines();
  };
  const attributes = { role: "treeitem", tabindex: -1, "aria-level": level, "data-key": `more ${parent.id}`, style: `--level:${level}`, onclick };
  return [rows, left && h("div.row.rest", attributes, h("span.what", `${number(left)} more`))];
}

function timelineRow(view, iteration, node, level) {
  const { trace } = view;
  const share = (seconds) => Math.min((100 * seconds) / (iteration.seconds || 1), 100);
  const left = share(node.start - iteration.start);
  const bar = node.start != null && h(`i.${node.kind === "request" ? "model" : toneOf(node.state)}`, { style: `left:${left}%;width:${Math.min(share(node.seconds), 100 - left)}%` });
  const toggle = (event) => {
    event.stopPropagation();
    view.toggle(node, !isOpen(view, node));
  };
  const inner = node.calls - (node.tool ? 1 : 0);
  const failed = node.failures - (node.tool && node.error ? 1 : 0);
  const isCode = ["step", "call", "answer"].includes(node.kind);
  const attributes = {
    role: "treeitem",
    tabindex: -1,
    "aria-level": level,
    "aria-expanded": node.children.length ? isOpen(view, node) : null,
    "data-id": node.id,
    "data-key": `row ${node.id}`,
    style: `--level:${level}`,
    onclick: () => view.select(node),
  };
  return h(
    "div.row",
    attributes,
    h(
      "span.what",
      h("span.twist", { onclick: node.children.length ? toggle : null }),
      node.kind === "request" && node.state === "ok" ? h("span.glyph.model", { "aria-hidden": true }, "◆") : glyph(node.state),
      h(
        "span.said",
        isCode ? code(trace.label(node)) : h("span", node.title),
        inner > 1 && h("span.mark", counted(inner, "call")),
        failed > 0 && h("span.mark.bad", `${number(failed)} failed`),
        marks(node),
        h(node.error ? "span.gist.bad" : "span.gist", node.kind === "request" ? [node.name, spent({ usage: node.usage })].filter(Boolean).join(" · ") : node.kind !== "iteration" && trace.gist(node)),
      ),
    ),
    h("span.track", bar),
    h("span.time", node.seconds && duration(node.seconds)),
  );
}

function marks(node) {
  const tone = (mark) => (mark === "untrusted" ? ".warn" : / by a /.test(mark) ? ".wait" : "");
  return (node.marks ?? []).map((mark) => h(`span.mark${tone(mark)}`, mark));
}

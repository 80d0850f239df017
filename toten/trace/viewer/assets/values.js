// Arguments, results and messages, drawn a part at a time.

const TEXT_AT_FIRST = 4000;
const MOST_COLUMNS = 8;

/** A number as it was written: 377.0 and an id of twenty digits would not survive as JavaScript's. */
class Figure {
  constructor(text) {
    this.text = text;
  }
}

function parseExactly(json) {
  return JSON.parse(json, (_, value, raw) => (typeof value === "number" ? new Figure(raw?.source ?? String(value)) : value));
}

const isScalar = (value) => value === null || typeof value !== "object" || value instanceof Figure;
const isRecord = (value) => !isScalar(value) && !Array.isArray(value);

function longText(text, most = TEXT_AT_FIRST) {
  const onclick = () => block.replaceWith(longText(text, most * 25));
  const more = text.length > most && h("button.more", { onclick }, `${number(text.length - most)} more characters`);
  const block = h("div.text", text.slice(0, most), more);
  return block;
}

function scalar(value) {
  if (typeof value !== "string") return h("span.figure", value?.text ?? String(value));
  return value.length > 80 || value.includes("\n") ? longText(value) : h("span.string", `"${value}"`);
}

/** The columns of a list of like records with short cells, which reads best as a table. */
function columnsOf(list) {
  const names = list.length > 1 && list.every(isRecord) ? Object.keys(list[0]) : [];
  const isShort = (cell) => cell !== undefined && isScalar(cell) && !(cell?.length > 80);
  const fits = (row) => Object.keys(row).length === names.length && names.every((name) => isShort(row[name]));
  return names.length && names.length <= MOST_COLUMNS && list.every(fits) ? names : null;
}

function tree(value, depth = 0) {
  if (isScalar(value)) return scalar(value);
  const entries = Object.entries(value);
  if (!entries.length) return h("span.figure", Array.isArray(value) ? "[]" : "{}");
  const columns = Array.isArray(value) && columnsOf(value);
  if (columns) {
    const row = (record) => h("tr", columns.map((name) => h("td", scalar(record[name]))));
    return h("div.scrolls", h("table", h("tr", columns.map((name) => h("th", name))), some(value, row)));
  }
  const entry = ([name, part]) => {
    const key = h("span.key", `${clip(name, 200)}: `);
    const size = isScalar(part) ? 0 : Object.keys(part).length;
    if (!size) return h("div", key, tree(part));
    const branch = h("details", h("summary", key, h("span.soft", counted(size, Array.isArray(part) ? "item" : "field"))));
    const grow = () => branch.children.length === 1 && branch.append(tree(part, depth + 1));
    branch.ontoggle = grow;
    if (depth < 2 && entries.length <= 12 && size <= 12) branch.open = !grow();
    return branch;
  };
  return h("div.entries", some(entries, entry));
}

function section(title, ...content) {
  return h("section", h("h3", title), content);
}

function valueSection(title, json) {
  const value = parseExactly(json);
  const isText = typeof value === "string";
  return section([title, copyButton(isText ? value : json)], h("div.value", isText && value ? longText(value) : tree(value)));
}

/** A file that the trace holds is shown. One at a URL is only named. */
function attachment({ name, media_type: kind, base64, url }) {
  const isPicture = base64 && /^image\/(png|jpeg|gif|webp)$/.test(kind);
  return h("figure", isPicture && h("img", { src: `data:${kind};base64,${base64}`, alt: name }), h("figcaption", `${url ?? name}, ${kind}`));
}

function message(who, { content, files = [], tool_calls: calls = [] }, isOpen) {
  const size = h("span.soft", calls.length ? counted(calls.length, "tool call") : counted(content.length, "character"));
  const body = () => [content && longText(content), files.map(attachment), calls.map((call) => longText(`${call.name}(${call.arguments})`))];
  const box = h("details.message", h("summary", h("b", who), " ", size, content && copyButton(content)));
  box.ontoggle = () => box.children.length === 1 && box.append(h("div.value", body()));
  box.open = isOpen;
  if (isOpen) box.ontoggle();
  return box;
}

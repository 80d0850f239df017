// Everything that the trace holds about the selected node.

function facts(pairs) {
  return h("dl", pairs.filter(([, value]) => value).map(([name, value]) => [h("dt", name), h("dd", value)]));
}

function usageText(usage) {
  if (tokensIn(usage) == null) return usage && "unknown";
  const part = (count, name) => (count ? ` (${number(count)} ${name})` : "");
  return `${number(usage.input_tokens)} in${part(usage.cached_tokens, "cached")}, ${number(usage.output_tokens)} out${part(usage.reasoning_tokens, "reasoning")}`;
}

function links(view, title, nodes) {
  const link = (node) => h("button.link", { onclick: () => view.select(node, true) }, glyph(node.state), code(view.trace.label(node)));
  return nodes.length > 0 && section(title, some(nodes, link, 8));
}

function exchange(trace, request) {
  const reply = request.reply != null && JSON.parse(trace.pool[request.reply]);
  const sent = trace.prompt(request);
  const draw = (at) => {
    const said = JSON.parse(trace.pool[at]);
    return message(said.role, said, at === sent.at(-1));
  };
  return [
    reply && section("Reply", reply.reasoning && message("reasoning", { content: reply.reasoning }, false), message("assistant", { ...reply, content: reply.text }, true)),
    section(`Prompt, ${counted(sent.length, "message")}`, some(sent, draw, 200)),
  ];
}

function runFacts(trace) {
  const row = ([role, usage]) => [role, [counted(usage.requests, "request"), spent({ usage })].filter(Boolean).join(" · ")];
  return [
    ["Run", h("code", trace.id)],
    ["Correlation", trace.correlation !== trace.id && h("code", trace.correlation)],
    ["Started", new Date(trace.started).toLocaleString()],
    ...Object.entries(trace.roles).map(row),
  ];
}

function inspection(view) {
  const { trace } = view;
  const node = view.selected ?? trace.root;
  const isRun = node === trace.root;
  const given = node.arguments?.map(([name, at]) => `${JSON.stringify(name)}:${trace.pool[at]}`);
  const close = h("button.quiet.close", { "aria-label": "Close the details", "data-key": "close", onclick: () => view.select(null) }, "✕");
  const isCode = ["step", "call", "answer"].includes(node.kind);
  return [
    h("header", h("h2", isRun ? "This run" : node.kind), pill(node.state), marks(node), view.selected && close),
    !isRun && h("div.source", isCode && node.title.length < TEXT_AT_FIRST ? code(node.title) : longText(node.title)),
    facts([
      ...(isRun ? runFacts(trace) : [["Address", h("code", node.id)]]),
      ["Model", node.kind === "request" && node.name],
      ["Time", node.seconds && duration(node.seconds)],
      ["Tokens", node.usage && usageText(node.usage)],
      ["Cost", node.usage && (node.usage.cost == null ? "unknown" : dollars(node.usage.cost))],
    ]),
    node.error && section("Error", h("div.value.bad", longText(node.error))),
    !isRun && node.text && longText(node.text),
    node.notes?.map((note) => h("div.note", longText(note))),
    node.untrusted && section("Untrusted data from", node.untrusted.map((origin) => h("div.note.warn", origin))),
    node.kind === "iteration" && planParts(view, node),
    given && valueSection("arguments", `{${given.join(",")}}`),
    some(node.values ?? [], ([name, at]) => valueSection(name, trace.pool[at])),
    node.files?.map((at) => attachment(JSON.parse(trace.pool[at]))),
    node.messages && exchange(trace, node),
    links(view, "Came from", [...trace.nodes.values()].filter((each) => each.tool && view.lit.has(each))),
    links(view, "Used by", isCode ? trace.users(node) : []),
    isRun && h("p.keys.soft", [["↑ ↓", "move"], ["← →", "fold"], ["a", "answer"], ["/", "find"], ["Esc", "clear"]].map(([key, use]) => h("span", h("kbd", key), ` ${use}`))),
  ];
}

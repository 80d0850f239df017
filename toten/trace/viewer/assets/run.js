// One run: its outcome first, and then each iteration. The view keeps what is selected and open while a run goes on.

const main = document.getElementById("run");
const inspector = document.getElementById("inspector");

function planParts(view, iteration) {
  const isSame = iteration.changes?.every(([sign]) => sign === " ");
  const changes = iteration.changes && h("details.since", { open: isSame ? null : "" }, h("summary", isSame ? "The same plan again" : "Changes from the plan before"), changeLines(iteration.changes));
  return [changes, graph(view, iteration)];
}

class RunView {
  constructor(run, relations) {
    Object.assign(this, { opened: new Map(), lengths: new Map(), selected: null, lit: new Set(), query: "", relations });
    this.finder = h("input", { type: "search", placeholder: "Find in this run", "aria-label": "Find in this run", "data-key": "find", oninput: () => this.find() });
    this.found = h("span.soft", { role: "status" });
    this.update(run);
  }

  update(run) {
    const shown = (node) => node && [node.id, node.state, node.calls].join();
    const before = shown(this.selected);
    this.trace = new Trace(run);
    this.selected = this.trace.nodes.get(this.selected?.id) ?? null;
    this.timelines = new Map(this.trace.root.children.map((node) => [node, h("div.timeline", { role: "tree", "aria-label": `Timeline of ${node.title}` })]));
    document.title = `${visible(clip(run.goal, 60))} · toten`;
    const top = main.scrollTop;
    keepingFocus(main, () => {
      fill(main, this.outcome(), h("div.finder", this.finder, this.found), this.trace.root.children.map((node) => this.iteration(node)));
      this.light();
      this.find();
    });
    main.scrollTop = top;
    if (!before || before !== shown(this.selected)) this.inspect();
  }

  outcome() {
    const { trace } = this;
    const { root, answer } = trace;
    const isApproved = trace.status === "approved";
    const figure = (value, name) => value && h("span", h("b", value), ` ${name}`);
    const plural = (count, noun) => figure(number(count), counted(count, noun).split(" ").at(-1));
    const iterations = root.children.filter((node) => node.kind === "iteration").length;
    const trail = answer && h("button.quiet", { "data-key": "answer", onclick: () => this.select(answer) }, isApproved ? "Where it came from" : "Show the last rejected answer");
    const selectAnswer = ({ target }) => isApproved && answer && !target.closest("button") && getSelection().isCollapsed && this.select(answer);
    const waiting = ({ id, message: asked }) => {
      const node = trace.nodes.get(id) ?? null;
      return h("button.link", { onclick: () => this.select(node, true) }, h("code.soft", id), " ", node ? code(trace.label({ ...node, kind: "call", title: node.tool })) : asked);
    };
    const canGoOn = ["paused", "limit", "max_iterations", "failed", "cancelled"].includes(trace.status);
    return h(
      "header",
      this.relations,
      h("h1", longText(root.title, 400)),
      h(
        "p.figures",
        plural(iterations, "iteration"),
        plural(root.calls, "call"),
        figure(duration(root.seconds), ""),
        tokensIn(trace.usage) && plural(tokensIn(trace.usage), "token"),
        trace.usage.cost && figure(dollars(trace.usage.cost), ""),
        h("button.quiet.narrow", { onclick: () => this.select(root) }, "Details"),
      ),
      h(
        `div.outcome.${toneOf(trace.status)}`,
        { id: "outcome", "data-answer": isApproved && answer ? "" : null, onclick: selectAnswer },
        h("div.line", pill(trace.status), root.untrusted && h("button.mark.warn", { onclick: () => this.select(root) }, "read untrusted data"), trail),
        trace.status === "unfinished" ? h("p.soft", `It is under way, or its process has died. Its last event was at ${when(trace.last)}.`) : longText(root.text ?? "", 1500),
        some(trace.pending, waiting, 8),
        canGoOn && /^[\w.-]+$/.test(trace.id) && h("p.soft", "Continue it with ", h("code", `toten resume ${trace.id}`)),
      ),
    );
  }

  iteration(node) {
    const verdict = this.trace.part(node, "verdict");
    const choose = (target) => ({ "data-id": target.id, "data-key": `part ${target.id}`, onclick: () => this.select(target) });
    return h(
      "article",
      h("div.line", h("h2", h("button", choose(node), node.title)), pill(node.state), marks(node), h("span.soft.end", spent(node))),
      node.text && h("div.soft", longText(node.text, 600)),
      node.notes?.map((note) => h("div.note.warn", note)),
      planParts(this, node),
      this.timelines.get(node),
      verdict && h(`button.verdict.${toneOf(verdict.state)}`, choose(verdict), h("b", verdict.title), " ", clip(verdict.text ?? "", 1500)),
    );
  }

  find() {
    const query = this.finder.value.trim().toLowerCase();
    if (query !== this.query) this.opened.clear();
    const matches = query && this.trace.matches(query);
    Object.assign(this, { query, matching: matches && withAncestors(matches) });
    fill(this.found, matches && `${number(matches.length)} found`);
    this.drawTimelines();
  }

  drawTimelines() {
    keepingFocus(main, () => {
      for (const [node, timeline] of this.timelines) fill(timeline, timelineRows(this, node)).firstChild?.setAttribute("tabindex", 0);
    });
    this.paint();
  }

  toggle(node, open) {
    this.opened.set(node.id, open);
    this.drawTimelines();
  }

  /** With `reveal`, the node's row is opened up to and scrolled to. */
  select(node, reveal = false) {
    this.selected = node;
    this.light();
    this.inspect();
    inspector.scrollTop = 0;
    if (reveal && node) {
      for (const above of withAncestors([node])) if (above !== node) this.opened.set(above.id, true);
      this.drawTimelines();
      const row = main.querySelector(`.row[data-id="${CSS.escape(node.id)}"]`);
      row?.scrollIntoView({ block: "nearest" });
      if (document.activeElement === document.body) row?.focus({ preventScroll: true });
    } else {
      this.paint();
      // On a phone, the details have just taken the lower half of the screen.
      if (main.contains(document.activeElement)) document.activeElement.scrollIntoView({ block: "nearest" });
    }
    remember(this.trace.id, node?.id);
  }

  light() {
    this.lit = ["step", "call", "answer"].includes(this.selected?.kind) ? this.trace.origins(this.selected) : new Set();
  }

  inspect() {
    keepingFocus(inspector, () => fill(inspector, inspection(this)));
    document.body.classList.toggle("inspecting", Boolean(this.selected));
  }

  paint() {
    const lit = new Set([...this.lit].flatMap((node) => (node.kind === "call" ? [node.id, node.parent.id] : [node.id])));
    main.classList.toggle("tracing", this.selected?.kind === "answer");
    for (const element of document.querySelectorAll("[data-id]")) {
      const isSelected = element.dataset.id === this.selected?.id;
      element.classList.toggle("lit", !isSelected && lit.has(element.dataset.id));
      element.setAttribute(element.matches(".row") ? "aria-selected" : "aria-pressed", isSelected);
    }
    const counts = (id) => id === this.selected?.id || lit.has(id);
    for (const edge of document.querySelectorAll("path")) edge.classList.toggle("lit", counts(edge.dataset.to) && (counts(edge.dataset.from) || edge.dataset.from[0] === "$"));
  }

  /** Whether the key was one of this view's. */
  press(key) {
    const rows = [...main.querySelectorAll(".row")];
    const focused = rows.indexOf(document.activeElement);
    const at = focused >= 0 ? focused : rows.findIndex((row) => row.dataset.id === this.selected?.id);
    const node = this.trace.nodes.get(rows[at]?.dataset.id);
    const go = (row) => {
      row?.focus();
      if (row?.dataset.id) row.click();
    };
    const [down, up] = [() => go(rows[at + 1]), () => go(rows[at - 1])];
    const anywhere = { j: down, k: up, a: () => this.select(this.trace.answer ?? null, true), "/": () => this.finder.focus(), Escape: () => this.select(null) };
    const inRows = {
      ArrowDown: down,
      ArrowUp: up,
      ArrowRight: () => node?.children.length && this.toggle(node, true),
      ArrowLeft: () => (node?.children.length && isOpen(this, node) ? this.toggle(node, false) : go(rows.find((row) => node && row.dataset.id === node.parent.id))),
      Home: () => go(rows[0]),
      End: () => go(rows.at(-1)),
      Enter: () => (node ? (this.select(node), inspector.focus()) : rows[at].click()),
    };
    if (key === "Escape" && inspector.contains(document.activeElement)) rows[at]?.focus();
    const action = anywhere[key] ?? (focused >= 0 && inRows[key]);
    if (action) action();
    return Boolean(action);
  }
}

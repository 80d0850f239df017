// One run's outline, and the questions that the views ask of it.

class Trace {
  constructor(run) {
    Object.assign(this, run, { nodes: new Map() });
    this.index(this.root, null);
    const answers = this.root.children.map((iteration) => this.part(iteration, "answer"));
    this.answer = answers.findLast((node) => node?.state === "ok");
  }

  index(node, parent) {
    node.parent = parent;
    node.title ??= "";
    node.children ??= [];
    node.calls = node.tool ? 1 : 0;
    node.failures = node.tool && node.error ? 1 : 0;
    this.nodes.set(node.id, node);
    for (const child of node.children) {
      this.index(child, node);
      node.calls += child.calls;
      node.failures += child.failures;
    }
  }

  part(iteration, kind) {
    return iteration.children.findLast((node) => node.kind === kind);
  }

  find(ids = []) {
    return ids.map((id) => this.nodes.get(id)).filter(Boolean);
  }

  /** A node's result as the start of its JSON, or what it has to say instead. */
  gist(node) {
    const result = node.values?.find(([name]) => name === "result");
    if (node.error || !result) return clip(node.error ?? node.text ?? "", 200);
    return `→ ${clip(this.pool[result[1]], 200)}`;
  }

  label(node) {
    if (node.kind === "answer") return `answer: ${clip(node.title, 300)}`;
    if (node.kind !== "call") return clip(node.title, 300);
    const given = (node.arguments ?? []).map(([name, at]) => `${name}=${clip(this.pool[at], 60)}`);
    return clip(`${node.title}(${given.join(", ")})`, 300);
  }

  /** Every node that a node's data came from. A source covers all that is beneath it. */
  origins(node) {
    const found = new Set([node]);
    // A call in an open step names that step, of which it saw only what came before.
    const around = withAncestors([node]);
    const expanded = (source) => (around.has(source) ? [...source.children.filter((child) => child.start < node.start), ...this.find(source.sources)] : [source]);
    for (const source of this.find(node.sources).flatMap(expanded)) found.add(source);
    for (const each of found) {
      const inner = each.children.filter((child) => child.kind === "call" || child.kind === "request");
      // Of a subagent's work, only what its answer came from counts.
      const answer = each.tool && this.part(each, "iteration") && this.part(this.part(each, "iteration"), "answer");
      const computed = this.find(each.uses).filter((step) => !step.calls);
      for (const next of [...this.find(each.sources), ...inner, ...computed]) if (!around.has(next)) found.add(next);
      if (answer) found.add(answer);
    }
    found.delete(node);
    return found;
  }

  users(node) {
    const covering = new Set([node.id, node.parent?.kind === "step" && node.parent.id]);
    return [...this.nodes.values()].filter((each) => each !== node && each.sources?.some((id) => covering.has(id)));
  }

  matches(query) {
    const has = (text) => text?.toLowerCase().includes(query);
    const hits = this.pool.map(has);
    const held = (node) => [...(node.arguments ?? []), ...(node.values ?? [])].map(([, at]) => at).concat(node.reply ?? []);
    const said = (node) => [node.id, node.title, node.state, node.error, node.text, ...(node.marks ?? [])];
    return [...this.nodes.values()].filter((node) => node.parent && (said(node).some(has) || held(node).some((at) => hits[at])));
  }

  /** Every message that a request sent. */
  prompt(request) {
    let [messages, wanted] = [[], Infinity];
    for (; request && wanted; request = this.nodes.get(request.follows)) {
      messages = [...request.messages.slice(0, Math.max(wanted - request.shared, 0)), ...messages];
      wanted = Math.min(wanted, request.shared);
    }
    return messages;
  }
}

function withAncestors(nodes) {
  const found = new Set(nodes);
  for (const node of found) if (node.parent) found.add(node.parent);
  return found;
}

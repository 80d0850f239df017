// The list of runs: those in this page, or those in the store.

const STATUSES = ["approved", "unfinished", "paused", "failed", "max_iterations", "impossible", "stalled", "limit", "refused", "cancelled"];
const RUNS_AT_FIRST = 50;

async function ask(name, query) {
  const given = Object.entries(query).filter(([, value]) => value);
  const response = await fetch(`${name}?${new URLSearchParams(given)}`).catch(() => {
    throw new Error("The viewer's server does not answer. Start it again with: toten trace view");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function runsWhere({ search = "", status, session, parent, limit = Infinity }) {
  if (DATA.store) return ask("runs", { search, status, session, parent, limit: Math.min(limit, 2000) });
  const isFound = (run) => [run.id, run.correlation, run.root.title, run.root.text].join("\n").toLowerCase().includes(search.toLowerCase());
  const wanted = Object.entries({ status, session, parent }).filter(([, value]) => value);
  return DATA.runs.filter((run) => isFound(run) && wanted.every(([name, value]) => run[name] === value)).slice(0, limit);
}

const addressOf = (runId, more = {}) => `#${encodeURIComponent(runId)}${Object.keys(more).length ? `?${new URLSearchParams(more)}` : ""}`;

class RunList {
  constructor(element) {
    const narrow = () => {
      this.limit = RUNS_AT_FIRST;
      this.refresh().catch(complain);
    };
    this.search = h("input", { type: "search", placeholder: "Goal, answer or id", "aria-label": "Search runs", oninput: narrow });
    this.status = h("select", { "aria-label": "Status", onchange: narrow }, h("option", { value: "" }, "all"), STATUSES.map((value) => h("option", { value }, words(value))));
    Object.assign(this, { rows: h("div.runs"), limit: RUNS_AT_FIRST, asked: 0, runs: [] });
    const source = DATA.store && h("span.soft", { title: DATA.store }, DATA.store.split(/[\\/]/).at(-1));
    fill(element, h("header", h("div.line", h("b.brand", "toten"), source), h("div.line", this.search, this.status)), this.rows).hidden = false;
    this.rows.onclick = ({ target }) => target.closest("a") && document.body.classList.remove("browsing");
    element.onkeydown = ({ key, target }) => target.matches("a") && target[{ ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[key]]?.focus();
  }

  async refresh() {
    const mine = ++this.asked;
    const runs = await runsWhere({ search: this.search.value.trim(), status: this.status.value, limit: this.limit });
    const shown = JSON.stringify([this.limit, runs.map((run) => [run.id, run.status, run.seconds])]);
    if (mine !== this.asked || shown === this.shown) return;
    Object.assign(this, { runs, shown });
    this.draw();
  }

  /** While `comparing` names a run, choosing another opens what differs between them. */
  draw(current = this.current, comparing = this.comparing) {
    Object.assign(this, { current, comparing });
    const row = (run) =>
      h(
        "a",
        { href: comparing ? addressOf(run.id, { against: comparing }) : addressOf(run.id), "data-key": run.id, "aria-current": run.id === current ? "page" : null },
        glyph(run.status),
        h("span.goal", run.goal),
        h("small", [run.status !== "approved" && words(run.status), run.parent ? "fork" : run.session && "session", when(run.started), run.seconds && duration(run.seconds)].filter(Boolean).join(" · ")),
      );
    const onclick = () => {
      this.limit *= 2;
      this.refresh().catch(complain);
    };
    const more = this.runs.length === this.limit && h("button.more", { onclick, "data-key": "more" }, "Older runs");
    const hint = comparing && h("p.note", { role: "status" }, "Choose the run to compare with.");
    keepingFocus(this.rows, () => fill(this.rows, hint, this.runs.map(row), more, !this.runs.length && h("p.soft", "No runs.")));
  }
}

// Which run the address names, and keeping it up to date. The address is `#RUN_ID?at=NODE` or `#RUN_ID?against=RUN_ID`.

const POLL_MS = 700;
const problem = document.getElementById("problem");
const list = (DATA.store || DATA.runs.length > 1) && new RunList(document.getElementById("list"));
let view = null;
let visits = 0;

function complain(error) {
  fill(problem, error?.message).hidden = !error;
}

function remember(runId, at) {
  // A notebook's frame has no address of its own.
  if (location.protocol !== "about:") history.replaceState(null, "", addressOf(runId, at ? { at } : {}));
}

async function load(id) {
  const run = DATA.store ? await ask("run", { id }) : DATA.runs.find((each) => each.id === id);
  if (!run) throw new Error(`This page has no run ${id}`);
  return run;
}

function browse(comparing = null) {
  list.draw(list.current, comparing);
  document.body.classList.add("browsing");
  list.rows.querySelector("a")?.focus();
}

const listButton = () => list && h("button.quiet.listless", { onclick: () => browse() }, "☰ Runs");

/** Links to the run's parent, its forks and its session's other turns. */
async function relations(run) {
  const { turn, summarises, forked_at: forkedAt } = run.place;
  const [forks, turns] = await Promise.all([runsWhere({ parent: run.id, limit: 10 }), run.session && !run.parent ? runsWhere({ session: run.session }) : []]);
  const own = turns.filter((each) => !each.parent).sort((a, b) => new Date(a.started) - new Date(b.started));
  const at = own.findIndex((each) => each.id === run.id);
  const link = (id, text, more) => (DATA.store || DATA.runs.some((each) => each.id === id) ? h("a", { href: addressOf(id, more) }, text) : text);
  return [
    DATA.back && h("a", { href: DATA.back }, "← Report"),
    listButton(),
    run.session && h("span", turn ? `Turn ${turn}` : `Summary to turn ${summarises}`, " of session ", h("code", clip(run.session, 24))),
    at > 0 && link(own[at - 1].id, "‹ earlier"),
    at >= 0 && own[at + 1] && link(own[at + 1].id, "later ›"),
    run.parent && h("span", "Fork of ", link(run.parent, h("code", run.parent.slice(0, 10))), forkedAt && ` at iteration ${forkedAt}`),
    run.parent && DATA.store && link(run.id, "what differs", { against: run.parent }),
    forks.map((fork) => h("span", "Forked as ", link(fork.id, h("code", fork.id.slice(0, 10))))),
    DATA.store && h("button.quiet.end", { onclick: () => browse(run.id) }, "Compare…"),
  ];
}

async function comparison(a, b, prompts) {
  const [changes, ...runs] = await Promise.all([ask("changes", { a, b, prompts }), load(a), load(b)]);
  const side = (run, at) => h("p.line", h(at ? "ins" : "del", at ? "+" : "-"), h("a", { href: addressOf(run.id) }, h("code", run.id)), pill(run.status), h("span.soft", spent(run)));
  const toggle = h("a", { href: addressOf(b, { against: a, ...(prompts ? {} : { prompts: 1 }) }) }, prompts ? "Leave prompts out" : "Compare prompts too");
  return [h("header", listButton(), h("h1", "What differs"), runs.map(side), h("p", toggle)), h("article", changes.length ? changeLines(changes) : "The two runs did the same.")];
}

async function visit() {
  const mine = ++visits;
  const [name, query] = location.hash.slice(1).split("?");
  const given = new URLSearchParams(query);
  const id = decodeURIComponent(name) || (list ? list.runs : DATA.runs)[0]?.id;
  view = null;
  document.body.classList.remove("browsing", "inspecting");
  if (list) list.draw(id ?? null, null);
  if (!id) return fill(main, h("p.empty", "No runs yet. Each one shows here as soon as it starts."));
  if (given.has("against")) {
    const parts = await comparison(given.get("against"), id, given.get("prompts"));
    return mine === visits && fill(main, parts) && fill(inspector);
  }
  const run = await load(id);
  const related = h("div.line.relations", await relations(run));
  if (mine !== visits) return;
  main.scrollTop = 0;
  view = new RunView(run, related);
  if (given.has("at")) view.select(view.trace.nodes.get(given.get("at")) ?? null, true);
}

function open() {
  complain(null);
  return visit().catch((error) => {
    fill(main, listButton(), h("p.empty", error.message));
    fill(inspector);
  });
}

/** A slow answer is followed by a longer wait, so that a large live run does not keep the server busy. */
async function poll() {
  const began = performance.now();
  if (!document.hidden) await catchUp().then(() => complain(null), complain);
  setTimeout(poll, POLL_MS + 3 * (performance.now() - began));
}

async function catchUp() {
  await list.refresh();
  if (!list.current && list.runs.length) return open();
  const current = view;
  const run = current && (await ask("run", { id: current.trace.id, known: current.trace.events }));
  if (run && current === view) view.update(run);
}

addEventListener("hashchange", open);
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape" && document.body.classList.contains("browsing")) {
    document.body.classList.remove("browsing");
    list.draw(list.current, null);
  } else if (event.target.matches("input, select")) {
    if (event.target === view?.finder && ["Enter", "ArrowDown"].includes(event.key)) view.press("j");
  } else if (view?.press(event.key)) event.preventDefault();
});
Promise.resolve(list && list.refresh()).catch(complain).then(open).then(() => DATA.store && setTimeout(poll, POLL_MS));

// The page's whole state is in the URL's fragment, so that any view can be linked to.
const state = () => ({ tab: "hosts", search: "", host: "", from: "", ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) });
const link = (changes) => "#" + new URLSearchParams(Object.entries({ ...state(), ...changes }).filter(([, value]) => value));

const maxRows = 300;
const maxEndpointsDrawn = 6;
const refreshMs = 5000;

// el builds an element from "tag.class". Its children are appended as nodes or as text, never as markup.
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  if (classes.length > 0) node.classList.add(...classes);
  node.append(...children.flat(2).filter((child) => child || child === 0));
  return node;
}

const anchor = (changes, ...children) => Object.assign(el("a", ...children), { href: link(changes) });
const byID = (id) => document.getElementById(id);
const objectName = (ref) => `${ref.kind} ${ref.namespace ? ref.namespace + "/" : ""}${ref.name}`;
const object = (ref) => [objectName(ref), ref.source && el("small", ` ${ref.source}`)];
const tone = (word) => ({ ready: "good", synced: "good", healthy: "good", degraded: "bad", rejecting: "bad", invalid: "bad", unsupported: "bad" })[word] ?? "warn";
const status = (word) => el(`span.${tone(word)}`, word);
const advice = (item) => [el("p", item.reason), item.remedy && el("p.faint", `Remedy: ${item.remedy}`)];

async function ask(route, parameters = {}) {
  const response = await fetch(`debug/fairway/${route}?${new URLSearchParams(parameters)}`);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// table lists the items that mention the search text.
function table(title, headings, items, cells, search = "") {
  const matching = (items ?? []).filter((item) => !search || JSON.stringify(item).toLowerCase().includes(search.toLowerCase()));
  if (matching.length === 0) return [el("h3", title), el("p.faint", "None.")];
  return [
    el("h3", title),
    el("table", el("tr", headings.map((h) => el("th", h))), matching.slice(0, maxRows).map((item) => el("tr", cells(item).map((c) => el("td", c))))),
    matching.length > maxRows && el("p.faint", `${matching.length - maxRows} more: narrow the search.`),
  ];
}

function hostList(list, chosen) {
  const links = list.hosts.map((host) => {
    const a = anchor({ host: host.hostname }, host.hostname,
      el("small", `${host.first.kind} · ${host.first.source}`, host.conflicts && el("span.bad", " · contested")));
    if (host.hostname === chosen) a.ariaCurrent = "true";
    return a;
  });
  return [el("p.faint", `${list.hosts.length} of ${list.total.toLocaleString("en")} hosts`), ...links];
}

function picture(e) {
  const endpoints = e.endpoints ?? [];
  const winners = e.owner ? [e.owner, ...(e.merged ?? [])] : [];
  return el("div.picture",
    el("h3", "Definitions"), el("h3", "Name"), el("h3", "Endpoints"),
    el("div.column.claims",
      winners.map((ref, i) => el("div.card.winner", el("b", object(ref)), el("small", i ? "Merged with the owner" : `Owner: ${e.reason}`))),
      (e.losers ?? []).map((loser) => el(loser.partial ? "div.card.partial" : "div.card.loser",
        el("b", object(loser.object)), el("small", `${loser.partial ? "Loses in part" : "Loses"}: ${loser.reason}`), el("small", `Remedy: ${loser.remedy}`)))),
    el("div.card.name", el("b", e.hostname), e.aliasFor && el("small", `An alias for ${e.aliasFor}`), !e.owner && el("small", e.reason),
      (e.ports ?? []).map((port) => el("small", [port.number, port.protocol, ...(port.addresses ?? [])].join(" · ")))),
    el("div.column.endpoints",
      endpoints.slice(0, maxEndpointsDrawn).map((p) => el("div.card", el("b", p.address), " ", status(p.health), el("small", objectName(p.source)))),
      endpoints.length > maxEndpointsDrawn && el("div.card.faint", `${endpoints.length - maxEndpointsDrawn} more below`),
      endpoints.length === 0 && el("div.card.faint", "None listed")));
}

const problemTable = (problems, search) => table("Problems", ["Object", "Severity", "Field", "What is wrong"], problems,
  (p) => [object(p.object), status(p.severity), [p.position, p.field, p.value].filter(Boolean).map((text) => el("p", text)), advice(p)], search);

function explanation(e) {
  return [
    el("h2", e.hostname), el("p.faint", `For clients in namespace ${e.from}`), picture(e),
    table("Rules that apply", ["Object", "Effect"], e.rules, (r) => [object(r.object), r.effect]),
    table("All endpoints", ["Port", "Address", "Health", "Transport", "Locality", "Source"], e.endpoints,
      (p) => [p.port, p.address, status(p.health), p.mtls ? "mTLS" : "plaintext", p.locality, object(p.source)]),
    e.problems && problemTable(e.problems),
  ];
}

const perReplica = (replicas, list) => replicas.flatMap((replica) => (replica[list] ?? []).map((item) => ({ ...item, replica: replica.name })));
const worstFirst = (a, b) => (a.state === "synced") - (b.state === "synced");

// Each tab returns the content of the main pane and of the list beside it.
const tabs = {
  async hosts({ search, host, from }) {
    const list = await ask("hosts", { search });
    const name = host || list.hosts[0]?.hostname;
    const main = name ? explanation(await ask("explain", { name, from: from || "default" })) : [el("p.faint", "No host matches.")];
    return [main, hostList(list, name)];
  },
  conflicts: ({ search }, findings) => [[
    table("Conflicts", ["Hostname", "Winner", "Loser", "Why"], findings.conflicts,
      (c) => [anchor({ tab: "hosts", host: c.hostname, search: "" }, c.hostname), object(c.winner), object(c.loser), advice(c)], search),
    problemTable(findings.problems, search),
  ]],
  proxies: ({ search }, _, replicas) => [
    table("Proxies", ["Proxy", "Kind", "State", "Replica", "Rejected"], perReplica(replicas, "proxies").sort(worstFirst), (p) => [
      p.name, `${p.kind} (${p.variant})`, status(p.state), p.replica,
      (p.rejections ?? []).map((r) => el("div", el("p", `${r.type}: ${r.message}`), r.objects.map((ref) => el("p.faint", object(ref))),
        (r.deleted ?? []).map((ref) => el("p.faint", "The deletion of ", object(ref))))),
    ], search),
  ],
  sources: ({ search }, _, replicas) => [[
    table("Sources", ["Source", "State", "Objects", "Replica", "Error"], perReplica(replicas, "sources"),
      (s) => [s.name, status(s.state), s.objects, s.replica, s.error], search),
    table("Replicas", ["Replica", "Version", "State", "Leader", "Faults"], replicas,
      (r) => [r.name, r.version, status(r.ready ? "ready" : "not ready"), r.leader, (r.faults ?? []).map((fault) => el("p", fault))]),
  ]],
};

function showCounts(findings, replicas) {
  const show = (id, count) => byID(id).replaceChildren(el("span.bad", count || ""));
  show("conflicts-count", findings.conflicts.length + findings.problems.length);
  show("proxies-count", perReplica(replicas, "proxies").filter((p) => p.state === "rejecting").length);
  show("sources-count", perReplica(replicas, "sources").filter((s) => s.state === "degraded").length);
}

// fill leaves a pane alone if nothing has changed, so that a refresh keeps the user's selection.
function fill(id, content) {
  const fresh = el("div", content ?? []);
  if (!fresh.isEqualNode(byID(id).firstChild)) byID(id).replaceChildren(fresh);
}

let overview; // the findings and the replicas, which are fetched again only on a refresh
let latest = 0;

async function render() {
  const turn = ++latest;
  const current = state();
  const tab = Object.hasOwn(tabs, current.tab) ? current.tab : "hosts";
  for (const a of document.querySelectorAll("nav a")) a.ariaCurrent = a.dataset.tab === tab ? "page" : null;
  for (const id of ["search", "from"]) if (byID(id).value !== current[id]) byID(id).value = current[id];
  byID("from-label").hidden = tab !== "hosts";
  try {
    const [findings, replicas] = await (overview ??= Promise.all([ask("check"), ask("status")]));
    const [main, hosts] = await tabs[tab](current, findings, replicas);
    if (turn !== latest) return;
    showCounts(findings, replicas);
    fill("main", main);
    fill("hosts", hosts);
    byID("error").textContent = "";
  } catch (error) {
    if (turn === latest) byID("error").textContent = error.message;
  }
}

byID("search").addEventListener("input", (event) => location.replace(link({ search: event.target.value, host: "" })));
byID("from").addEventListener("input", (event) => location.replace(link({ from: event.target.value })));
addEventListener("hashchange", render);

async function refresh() {
  if (!document.hidden || !overview) {
    overview = undefined;
    await render();
  }
  setTimeout(refresh, refreshMs);
}
refresh();

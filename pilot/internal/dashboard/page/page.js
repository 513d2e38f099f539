// Keeps the page in step with its URL and with the control plane. What is drawn depends only on those two.
import { el, link, remember, state } from "./dom.js";
import { gateways } from "./gateways.js";
import { endpointTable, explanation, hostList, nameOf } from "./host.js";
import { Query } from "./query.js";
import { requestPath } from "./request.js";
import { differencesFor, findings, perReplica, proxies, sources } from "./tables.js";

const tickMs = 500;
const queries = {
  status: new Query("status", 2000, draw), // the most frequent, so it is the first to notice an outage
  check: new Query("check", 5000, draw),
  hosts: new Query("hosts", 5000, draw),
  explain: new Query("explain", 5000, draw),
  request: new Query("explain", 5000, draw),
  gateways: new Query("gateways", 5000, draw),
};
const inputs = ["search", "from", "client", "endpoint", "url", "caller", "method", "headers", "claims", "sourceIP"];

const byID = (id) => document.getElementById(id);
const isStale = () => Object.values(queries).some((query) => query.stale);
const unanswered = (query) => el("p.faint", query.stale || queries.status.stale ? "Not known: there is no answer." : "Loading…");
const answerOf = (query, show) => (query.value ? show(query.value) : unanswered(query));

function chosenHost({ host }) {
  const first = queries.hosts.value?.hosts[0];
  return host || (first && nameOf(first));
}

const withDifferences = (show) => (e) => [show(e), differencesFor(e, queries.check.value?.differences)];
const isOutside = ({ caller }) => /^\s*(gateway|gw|gtw)[^/]*\//i.test(caller);

function requestOf(view) {
  const headers = view.headers.split("\n").filter((line) => line.trim()).map((line) => ["header", line]);
  const { url: name, caller: from, method, claims, sourceIP } = view;
  return [...Object.entries({ name, from, method, claims: claims.trim(), sourceIP: isOutside(view) ? sourceIP.trim() : "" }), ...headers];
}

const tabs = {
  hosts: (view) => (chosenHost(view) ? answerOf(queries.explain, withDifferences(explanation)) : answerOf(queries.hosts, () => el("p.faint", "No host matches."))),
  request: ({ url }) => (url.trim() ? answerOf(queries.request, withDifferences(requestPath)) : el("p.faint", "Give a URL or a host:port, and see what each proxy does with a request to it.")),
  gateways: ({ search }) => answerOf(queries.gateways, (all) => gateways(all, search)),
  conflicts: ({ search }) => answerOf(queries.check, (answer) => findings(answer, search)),
  proxies: ({ search }) => answerOf(queries.status, (replicas) => proxies(replicas, search)),
  sources: ({ search }) => answerOf(queries.status, (replicas) => sources(replicas, search)),
};

function currentView() {
  const view = state();
  return Object.hasOwn(tabs, view.tab) ? view : { ...view, tab: "hosts" };
}

function ask(view) {
  const onHosts = view.tab === "hosts";
  queries.status.want({});
  queries.check.want({});
  queries.hosts.want(onHosts ? { search: view.search } : undefined);
  const name = onHosts && chosenHost(view);
  queries.explain.want(name ? { name, from: view.from, client: view.client } : undefined);
  queries.request.want(view.tab === "request" && view.url.trim() ? requestOf(view) : undefined);
  queries.gateways.want(view.tab === "gateways" ? {} : undefined);
}

// warnings says how the page may differ from the mesh.
function warnings() {
  const failed = Object.values(queries).filter((query) => query.stale);
  if (failed.length > 0) {
    const since = failed.find((query) => query.value)?.answeredAt;
    const cause = failed.find((query) => query.error)?.error ?? "the control plane is not answering";
    return el("p", el("b", since ? `Out of date since ${since.toLocaleTimeString()}: ` : "No data: "), cause);
  }
  return (queries.status.value ?? []).map((replica) => [
    replica.unreachable
      ? el("p", el("b", "Incomplete: "), `the proxies and sources of ${replica.name} are not shown, since it does not answer.`)
      : (replica.faults ?? []).slice(0, 1).map((fault) => el("p", el("b", `${replica.name}: `), fault)),
    (replica.sources ?? []).filter((source) => source.state === "degraded").slice(0, 1).map((source) =>
      el("p", el("b", "May be out of date: "), `${replica.name} cannot read its source ${source.name}.`)),
  ]);
}

function drawCounts() {
  const show = (id, errors, others) => fill(id, [el("span.bad", errors || ""), errors && others ? " + " : "", el("span.warn", others || "")]);
  const replicas = queries.status.value ?? [];
  const unreachable = replicas.filter((replica) => replica.unreachable).length;
  show("conflicts-count", queries.check.value?.errors, queries.check.value?.warnings);
  show("proxies-count", perReplica(replicas, "proxies").filter((p) => p.state === "rejecting").length, unreachable && "?");
  show("sources-count", perReplica(replicas, "sources").filter((s) => s.state === "degraded").length + unreachable);
}

// fill leaves a pane alone if nothing has changed, so that a refresh keeps the user's selection. If it has to
// replace the link that has the focus, the new link of the same text gets it.
function fill(id, content) {
  const pane = byID(id);
  const fresh = el("div", content);
  if (fresh.isEqualNode(pane.firstChild)) return;
  const focused = pane.contains(document.activeElement) && document.activeElement.firstChild?.textContent;
  pane.replaceChildren(fresh);
  if (focused) [...pane.querySelectorAll("a")].find((a) => a.firstChild.textContent === focused)?.focus({ preventScroll: true });
}

function draw() {
  const view = currentView();
  const onHosts = view.tab === "hosts";
  ask(view);
  for (const a of document.querySelectorAll("nav a")) {
    a.href = link({ tab: a.dataset.tab });
    a.ariaCurrent = a.dataset.tab === view.tab ? "page" : null;
  }
  for (const id of inputs) if (byID(id).value !== view[id]) byID(id).value = view[id];
  for (const label of document.querySelectorAll(".for-hosts")) label.hidden = !onHosts;
  byID("request").hidden = view.tab !== "request";
  byID("search").hidden = view.tab === "request";
  byID("sourceIP").parentElement.hidden = !isOutside(view);
  document.body.classList.toggle("stale", isStale());
  fill("banner", warnings());
  drawCounts();
  fill("hosts", onHosts && queries.hosts.value && hostList(queries.hosts.value, chosenHost(view)));
  fill("main", tabs[view.tab](view));
  const explained = queries.explain.value;
  byID("endpoints-section").hidden = !explained?.endpoints;
  fill("endpoints", explained?.endpoints && endpointTable(explained, view.endpoint));
}

// The URL is replaced at once, since an answer that is drawn before a hashchange event would undo a keystroke.
function change(changes) {
  remember(changes);
  location.replace(link(changes));
  draw();
}

for (const id of inputs) {
  byID(id).addEventListener("input", ({ target }) => change({ [id]: target.value, ...(id === "search" && currentView().tab === "hosts" && { host: "" }) }));
}
// Enter explains a name that is in no list, such as a pod's or an address.
byID("search").addEventListener("keydown", ({ key, target }) => {
  if (key === "Enter" && queries.hosts.value?.hosts.length === 0) change({ host: target.value.trim() });
});
addEventListener("hashchange", draw);
setInterval(() => {
  if (document.hidden) return;
  ask(currentView());
  if (isStale() !== document.body.classList.contains("stale")) draw();
}, tickMs);
draw();

// The tabs that are only tables.
import { advice, anchor, count, el, object, objectName, problemTable, status, table } from "./dom.js";

const hostLink = (hostname) => anchor({ tab: "hosts", host: hostname, search: "", endpoint: "" }, hostname);

const conflictTable = (title, items, search) => table({
  title, items, search, columns: { Hostname: 24, Winner: 20, Loser: 20, Why: 36 },
  cells: (c) => [hostLink(c.hostname), object(c.winner), object(c.loser), advice(c)],
});

function differenceTable(differences, search) {
  const maxPlaces = 5;
  const rows = [...Map.groupBy(differences ?? [], (d) => d.case).values()].map((same) => ({
    when: same[0].case, istiod: same[0].istiod, fairway: same[0].fairway, places: same.map((d) => d.object).filter((ref) => ref.name),
  }));
  const prose = (text) => text.split("`").map((part, i) => (i % 2 ? el("code", part) : part));
  return table({
    title: "Differences from istiod", items: rows, search, columns: { When: 34, istiod: 33, Fairway: 33 },
    cells: (d) => [
      [prose(d.when), d.places.slice(0, maxPlaces).map((ref) => el("p.faint", object(ref))), d.places.length > maxPlaces && el("p.faint", `${d.places.length - maxPlaces} more`)],
      prose(d.istiod), prose(d.fairway),
    ],
  });
}

// refsIn returns the names of the objects that an answer mentions.
const refsIn = (value) => (typeof value !== "object" || !value ? [] : value.kind && value.name ? [objectName(value)] : Object.values(value).flatMap(refsIn));

// differencesFor returns the table of those that touch an explanation's host or objects, if any do.
export function differencesFor(e, all) {
  const named = new Set(refsIn(e));
  const own = (all ?? []).filter((d) => (d.hostname ? d.hostname === e.hostname : d.object.name && named.has(objectName(d.object))));
  return own.length > 0 && el("div.differences", differenceTable(own));
}

// Errors come first, and have tables of their own, so that no number of warnings can hide one.
export function findings(f, search) {
  const problems = Object.groupBy(f.problems, (p) => (p.severity === "warning" ? "warnings" : "errors"));
  const conflicts = Object.groupBy(f.conflicts, (c) => (c.partial ? "warnings" : "errors"));
  return [
    el("h2", `${count(f.errors, "error")}, ${count(f.warnings, "warning")}`),
    problems.errors && problemTable("Errors", problems.errors, search),
    conflicts.errors && conflictTable("Definitions that lose a name", conflicts.errors, search),
    conflicts.warnings && conflictTable("Definitions that lose in part", conflicts.warnings, search),
    problems.warnings && problemTable("Warnings", problems.warnings, search),
    differenceTable(f.differences, search),
  ];
}

export const perReplica = (replicas, list) => replicas.flatMap((replica) => (replica[list] ?? []).map((item) => ({ ...item, replica: replica.name })));

const none = (replicas) => (replicas.some((r) => r.unreachable) ? "Unknown: none at the replicas that answer." : "None.");
const states = ["rejecting", "pending", "synced"];

export const proxies = (replicas, search) => table({
  title: "Proxies", search, none: none(replicas), columns: { Proxy: 26, Kind: 15, State: 10, Replica: 17, Rejected: 32 },
  items: perReplica(replicas, "proxies").sort((a, b) => states.indexOf(a.state) - states.indexOf(b.state)),
  cells: (p) => [
    p.name, `${p.kind} (${p.variant})`, status(p.state), p.replica,
    (p.rejections ?? []).map((r) => el("div", el("p", `${r.type}: ${r.message}`), r.objects.map((ref) => el("p.faint", object(ref))),
      (r.deleted ?? []).map((ref) => el("p.faint", "The deletion of ", object(ref))))),
  ],
});

export const sources = (replicas, search) => [
  table({
    title: "Sources", search, none: none(replicas), columns: { Source: 22, State: 12, Objects: 10, Replica: 22, Error: 34 },
    items: perReplica(replicas, "sources"), cells: (s) => [s.name, status(s.state), s.objects, s.replica, s.error],
  }),
  table({
    title: "Replicas", items: replicas, columns: { Replica: 22, State: 12, Version: 10, Leader: 22, Faults: 34 },
    cells: (r) => [r.name, status(r.unreachable ? "unreachable" : r.ready ? "ready" : "not ready"), r.version, r.leader, (r.faults ?? []).map((fault) => el("p", fault))],
  }),
];

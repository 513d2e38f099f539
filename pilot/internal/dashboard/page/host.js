// The Hosts tab: the list, and where one name leads.
import { anchor, count, el, object, objectName, percent, problemTable, status, table } from "./dom.js";

const maxRoutesDrawn = 30;
const clients = { sidecar: "a sidecar", grpc: "a gRPC client", ztunnel: "an ambient pod" };

export const nameOf = (host) => host.covers ?? host.hostname;

const suggestions = (names) => names && [el("p.faint", "Did you mean"), names.map((name) => anchor({ host: name, search: "" }, name))];

export function hostList(list, chosen) {
  const links = list.hosts.map((host) => {
    const a = anchor({ host: nameOf(host), endpoint: "" }, host.hostname, el("small", `${host.first.kind} · ${host.first.source}`,
      host.conflicts && el("span.bad", " · contested"), host.invalid && el("span.bad", " · invalid object")));
    if (nameOf(host) === chosen) a.ariaCurrent = "true";
    return a;
  });
  return [el("p.faint", `${list.hosts.length} of ${count(list.total, "host")}`), links, suggestions(list.suggestions)];
}

function owners(e) {
  const winners = e.owner ? [e.owner, ...(e.merged ?? [])] : [];
  const leftOut = (e.ignored ?? []).filter((rule) => ["Service", "ServiceEntry"].includes(rule.object.kind));
  const tone = e.owner ? "owned" : e.routes ? "routed" : "unowned";
  return el("div.picture",
    el("h3", "Definitions"), el("h3", "Name"),
    el("div.column",
      winners.map((ref, i) => el("div.card.winner", el("b", object(ref)), el("small", i ? "Merged with the owner" : `Owner: ${e.reason}`))),
      (e.losers ?? []).map((loser) => el(loser.partial ? "div.card.partial" : "div.card.loser",
        el("b", object(loser.object)), el("small", `${loser.partial ? "Loses in part" : "Loses"}: ${loser.reason}`), el("small", `Remedy: ${loser.remedy}`))),
      leftOut.map((rule) => el("div.card.loser", el("b", object(rule.object)), el("small", "Left out"))),
      !e.owner && !e.losers && leftOut.length === 0 && el("div.card.faint", "None")),
    el(`div.card.name.${tone}`, el("b", e.hostname), e.aliasFor && el("small", `An alias for ${e.aliasFor}`), !e.owner && el("small", `No owner: ${e.reason}`),
      (e.ports ?? []).map((port) => el("small", [port.number, port.protocol, ...(port.addresses ?? [])].join(" · "), " · ",
        anchor({ tab: "request", url: `${e.hostname.replace("*", "any")}:${port.number}`, caller: e.from, sourceIP: "" }, "follow a request"))),
      e.waypoint && el("small.waypoint", `Through the waypoint ${objectName(e.waypoint)}`)));
}

function branch(backend, endpoints) {
  const transports = new Set(endpoints.filter((p) => p.backend === backend.name).map((p) => p.transport));
  return el(backend.fails ? "div.branch.fails" : "div.branch", el("span.share", percent(backend.percent)),
    el("div.card", el("b", backend.name), el("small", [backend.outcome, ...transports].join(" · "))));
}

function routes(e) {
  const rows = e.routes.slice(0, maxRoutesDrawn).map((r) => el("div.route",
    el("div.card", el("b", `Port ${r.port}, ${r.match}`), r.origin && el("small", `${objectName(r.origin.object)} ${r.origin.field}`),
      (r.effects ?? []).map((effect) => el("small.warn", effect))),
    el("div.column", (r.backends ?? []).map((backend) => branch(backend, e.endpoints ?? [])),
      r.answer && el("div.branch.answers", el("span.share", "100%"), el("div.card", r.answer)))));
  return [el("h3", "Routes"), rows, e.routes.length > maxRoutesDrawn && el("p.faint", `${e.routes.length - maxRoutesDrawn} more: fairway explain lists them all.`)];
}

const ruleTable = (title, items) => items && table({ title, items, columns: { Object: 40, Effect: 60 }, cells: (r) => [object(r.object), r.effect] });

export function explanation(e) {
  if (e.refusal) return el("p.bad", e.refusal);
  const errors = (e.problems ?? []).filter((p) => p.severity !== "warning");
  const warnings = (e.problems ?? []).filter((p) => p.severity === "warning");
  return [
    el("h2", e.hostname), el("p.faint", `For ${clients[e.client] ?? "clients"} in namespace ${e.from}`),
    errors.length > 0 && problemTable("Errors", errors),
    owners(e), e.routes && routes(e), el("div.suggestions", suggestions(e.suggestions)),
    warnings.length > 0 && problemTable("Warnings", warnings),
    ruleTable("Rules that apply", e.rules), ruleTable("Without effect", e.ignored),
  ];
}

export const endpointTable = (e, search) => table({
  search, items: e.endpoints, columns: { Address: 18, Health: 10, Transport: 14, Backend: 30, Workload: 28 },
  cells: (p) => [
    p.address, status(p.health), [p.transport, p.refusal && el("p.bad", p.refusal)], p.backend ?? el("span.faint", "Not used by this client"),
    [object(p.workload ?? p.source), p.locality && el("p.faint", p.locality)],
  ],
});

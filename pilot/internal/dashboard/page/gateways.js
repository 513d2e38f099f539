// The Gateways tab: what each gateway and waypoint serves, with a link to the path of a request through it.
import { anchor, count, el, matching, object, objectName, problemTable, table } from "./dom.js";

const maxHostsListed = 100;
const schemes = { HTTP: "http", HTTPS: "https", TLS: "tls", "TLS passthrough": "tls", TCP: "tcp" };

function requestLink(gateway, listener, hostname) {
  const host = hostname === "*" ? "example.com" : hostname.replace("*", "any");
  const request = { url: `${schemes[listener.protocol]}://${host}:${listener.port}`, caller: `gateway/${gateway.object.name}.${gateway.object.namespace}` };
  return el("p", anchor({ tab: "request", method: "", headers: "", claims: "", ...request }, hostname));
}

const listenerTable = (g, search) => table({
  search, none: "It serves no listener.", columns: { Listener: 20, Hosts: 40, Route: 40 },
  items: (g.listeners ?? []).flatMap((listener) => (listener.routes ?? [{}]).map((route) => ({ port: listener.port, protocol: listener.protocol, ...route }))),
  cells: (row) => [`${row.port} ${row.protocol}`, (row.hostnames ?? []).map((hostname) => requestLink(g, row, hostname)), row.object ? object(row.object) : el("span.warn", "No route")],
});

const served = ({ serves = [] }) => el("div.card",
  serves.slice(0, maxHostsListed).map((hostname) => el("p", anchor({ tab: "hosts", host: hostname, search: "" }, hostname))),
  serves.length > maxHostsListed && el("p.faint", `${serves.length - maxHostsListed} more`), serves.length === 0 && el("p.faint", "No service uses it."));

export function gateways(all, search) {
  const shown = matching(all, search);
  if (shown.length === 0) return el("p.faint", all.length ? `None of ${all.length} matches “${search.trim()}”.` : "The mesh has no gateway or waypoint.");
  return shown.map((g) => el("section.gateway",
    el("h2", objectName(g.object)),
    el("p.faint", `A ${g.role} · `, el(g.ready > 0 ? "span.good" : "span.bad", `${g.ready} of ${count(g.pods, "pod")} ready`)),
    g.role === "waypoint" ? served(g) : listenerTable(g, matching([g.object], search).length > 0 ? "" : search),
    g.problems && problemTable("Problems", g.problems)));
}

// The Request tab: one request's path, drawn from the top down.
import { el, objectName, percent, problemTable } from "./dom.js";

const maxEndpointsDrawn = 6;

const short = (text) => text.replaceAll("spiffe://", "");
const title = (role) => (role === "kube-proxy" ? role : role[0].toUpperCase() + role.slice(1));
const objects = (refs, field) => (refs ?? []).map((ref) => el("span.object", objectName(ref), field && ` ${field}`));
const steps = (all) => all && el("dl", all.map((s) => [el("dt", s.stage), el(s.stage === "skipped" ? "dd.faint" : "dd", el("span", short(s.text)), objects(s.objects, s.field))]));
const verdict = (o) => `${o.verdict}${o.status ? ` with ${o.status}` : ""}`;

// A branch has the colour of its outcomes if they agree.
function tone(branch) {
  const tones = new Set(branch.outcome ? [branch.outcome.verdict] : branch.next.branches.map(tone));
  return tones.size === 1 ? [...tones][0] : "mixed";
}

function backend(b) {
  const endpoints = b.endpoints ?? [];
  const named = endpoints.slice(0, maxEndpointsDrawn).map((e) => Object.assign(el("span.pod", e.workload?.name ?? e.address ?? "the address dialled"), { title: e.address ?? "" }));
  return (b.backend || b.steps || endpoints.length > 0) && el("div.card.backend",
    b.backend && el("b", b.backend),
    endpoints.length > 0 && el("p", named, endpoints.length > maxEndpointsDrawn && el("small", `${endpoints.length - maxEndpointsDrawn} more `), el("span.transport", b.transport)),
    steps(b.steps));
}

const end = (o) => el(`div.card.end.${o.verdict}`, el("b", verdict(o)), ` ${short(o.reason)}`);

function hop(h) {
  const forks = h.branches.length > 1;
  const arm = (b) => [backend(b), b.next ? hop(b.next) : end(b.outcome)];
  return [
    el("div.card.hop", el("b", title(h.role)), steps(h.steps)),
    forks ? el("div.fork", h.branches.map((b) => el(`div.arm.${tone(b)}`, el("span.percent", percent(b.percent)), arm(b)))) : arm(h.branches[0]),
  ];
}

// outcomes joins those that read the same.
function outcomes(path) {
  const groups = [...Map.groupBy(path.outcomes, (o) => JSON.stringify([verdict(o), o.reason, o.objects])).values()];
  return groups.map((same) => el(`p.outcome.${same[0].verdict}`,
    el("b", `${percent(same.reduce((sum, o) => sum + o.percent, 0))} ${verdict(same[0])}`), ` ${short(same[0].reason)} `, objects(same[0].objects)));
}

export function requestPath(e) {
  if (e.refusal) return el("p.bad", e.refusal);
  if (!e.path) return el("p.faint", "Give a URL or a port: a hostname alone is explained under Hosts.");
  return [
    el("h2", e.path.request), el("p.faint", `From ${e.path.caller.replace(".gateway.networking.k8s.io", "")}`),
    e.path.doubts && el("div.doubts", el("p.outcome.unknown", el("b", "The verdict is unknown")), e.path.doubts.map((text) => el("p", text)), el("p.faint", "As the files are read:")),
    el("div.outcomes", outcomes(e.path)), el("div.path", hop(e.path.start)),
    e.path.assumed && [el("h3", "Assumed"), e.path.assumed.map((text) => el("p", text))],
    e.problems && problemTable("Problems", e.problems),
  ];
}

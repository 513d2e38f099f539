// The elements that every tab is built from.

const blank = { tab: "hosts", search: "", host: "", from: "", client: "", endpoint: "", url: "", caller: "", method: "", headers: "", claims: "", sourceIP: "" };

// The page's state is in the URL's fragment, so that a view can be linked to. But a URL is kept in the history and
// passed around, so whatever can hold a token stays in memory: headers, claims, a query and a password.
const typed = {};
const linkable = (key, value) => (["headers", "claims"].includes(key) ? "" : value.replace(/\?.*/s, "").replace(/\/\/[^/]*@/, "//").replace(/eyJ[\w.-]*/g, ""));

export function state() {
  const linked = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(Object.entries(blank).map(([key, fallback]) => {
    const value = linkable(key, linked.get(key) ?? fallback);
    return [key, key in typed && linkable(key, typed[key]) === value ? typed[key] : value];
  }));
}

export const remember = (changes) => Object.assign(typed, changes);
export const link = (changes) => "#" + new URLSearchParams(Object.entries({ ...state(), ...changes }).map(([key, value]) => [key, linkable(key, value)]).filter(([, value]) => value));

const maxRows = 300;
const maxValueLength = 200;

// el builds an element from "tag.class". Its children are appended as nodes or as text, never as markup.
export function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  if (classes.length > 0) node.classList.add(...classes);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export const anchor = (changes, ...children) => Object.assign(el("a", ...children), { href: link(changes), onclick: () => void remember(changes) });
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const objectName = (ref) => `${ref.kind.split(".")[0]} ${ref.namespace ? ref.namespace + "/" : ""}${ref.name}`;
export const object = (ref) => [objectName(ref), ref.source && el("small", ` ${ref.source}`)];
export const advice = (item) => [el("p", item.reason), item.remedy && el("p.faint", `Remedy: ${item.remedy}`)];

// percent rounds no share to 0% or 100%.
export function percent(share) {
  let digits = 1;
  while (share > 1e-6 && share < 100 - 1e-6 && [0, 100].includes(Number(share.toFixed(digits)))) digits++;
  return `${Number(share.toFixed(digits))}%`;
}

const tones = { ready: "good", synced: "good", healthy: "good", degraded: "bad", rejecting: "bad", invalid: "bad", unsupported: "bad", unreachable: "bad" };
export const status = (word) => el(`span.${tones[word] ?? "warn"}`, word);

// words returns the values within an item, with each object named as the page names it.
function words(item) {
  if (typeof item !== "object" || item === null) return typeof item === "boolean" ? "" : String(item ?? "");
  const isObject = item.kind && item.name && "source" in item;
  return isObject ? objectName(item) : Object.values(item).map(words).join("\n");
}

export function matching(items, search) {
  const wanted = search.trim().toLowerCase();
  return (items ?? []).filter((item) => !wanted || words(item).toLowerCase().includes(wanted));
}

// table lists the items that mention the search text. The columns map headings to widths in percent.
export function table({ title, columns, items, cells, search = "", none = "None." }) {
  const shown = matching(items, search);
  const heading = title && el("h3", title);
  if (shown.length === 0) return [heading, el("p.faint", items?.length ? `None of ${items.length} matches “${search.trim()}”.` : none)];
  const headings = Object.entries(columns).map(([text, width]) => {
    const th = el("th", text);
    th.style.width = `${width}%`;
    return th;
  });
  return [
    heading,
    el("table", el("tr", headings), shown.slice(0, maxRows).map((item) => el("tr", cells(item).map((cell) => el("td", cell))))),
    shown.length > maxRows && el("p.faint", `${shown.length - maxRows} more: narrow the search.`),
  ];
}

const clip = (text) => (text.length > maxValueLength ? text.slice(0, maxValueLength) + "…" : text);

export const problemTable = (title, items, search) => table({
  title, items, search, columns: { Object: 24, Severity: 12, Field: 28, "What is wrong": 36 },
  cells: (p) => [object(p.object), status(p.severity), [p.position, p.field, p.value && clip(p.value)].filter(Boolean).map((text) => el("p", text)), advice(p)],
});

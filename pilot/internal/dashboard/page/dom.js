// The elements that every tab is built from.

// The page's whole state is in the URL's fragment, so that any view can be linked to.
export const state = () => ({
  tab: "hosts", search: "", host: "", from: "", client: "", endpoint: "", ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))),
});
export const link = (changes) => "#" + new URLSearchParams(Object.entries({ ...state(), ...changes }).filter(([, value]) => value));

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

export const anchor = (changes, ...children) => Object.assign(el("a", ...children), { href: link(changes) });
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const objectName = (ref) => `${ref.kind} ${ref.namespace ? ref.namespace + "/" : ""}${ref.name}`;
export const object = (ref) => [objectName(ref), ref.source && el("small", ` ${ref.source}`)];
export const advice = (item) => [el("p", item.reason), item.remedy && el("p.faint", `Remedy: ${item.remedy}`)];

const tones = { ready: "good", synced: "good", healthy: "good", degraded: "bad", rejecting: "bad", invalid: "bad", unsupported: "bad", unreachable: "bad" };
export const status = (word) => el(`span.${tones[word] ?? "warn"}`, word);

// words returns the values within an item, with each object named as the page names it.
function words(item) {
  if (typeof item !== "object" || item === null) return typeof item === "boolean" ? "" : String(item ?? "");
  const isObject = item.kind && item.name && "source" in item;
  return isObject ? objectName(item) : Object.values(item).map(words).join("\n");
}

// table lists the items that mention the search text. The columns map headings to widths in percent.
export function table({ title, columns, items, cells, search = "", none = "None." }) {
  const wanted = search.trim().toLowerCase();
  const matching = (items ?? []).filter((item) => !wanted || words(item).toLowerCase().includes(wanted));
  const heading = title && el("h3", title);
  if (matching.length === 0) return [heading, el("p.faint", items?.length ? `None of ${items.length} matches “${search.trim()}”.` : none)];
  const headings = Object.entries(columns).map(([text, width]) => {
    const th = el("th", text);
    th.style.width = `${width}%`;
    return th;
  });
  return [
    heading,
    el("table", el("tr", headings), matching.slice(0, maxRows).map((item) => el("tr", cells(item).map((cell) => el("td", cell))))),
    matching.length > maxRows && el("p.faint", `${matching.length - maxRows} more: narrow the search.`),
  ];
}

const clip = (text) => (text.length > maxValueLength ? text.slice(0, maxValueLength) + "…" : text);

export const problemTable = (title, items, search) => table({
  title, items, search, columns: { Object: 24, Severity: 12, Field: 28, "What is wrong": 36 },
  cells: (p) => [object(p.object), status(p.severity), [p.position, p.field, p.value && clip(p.value)].filter(Boolean).map((text) => el("p", text)), advice(p)],
});

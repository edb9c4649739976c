// Draws the map of nodes, its search box and the table of stranded capacity, from the JSON in the
// page. Names and labels from the cluster are always inserted as text, never as HTML.
"use strict";

// src/cli/offline/page.c writes this data. To keep the page small, each label is stored once in
// `labels`, and each distinct set of labels once in `sets`, as indexes into `labels`. A node's
// `tasks` alternates between a task's name and the index of its label set. A node is `disabled` if it
// has been taken out of service. It has `used` after the answer, and `before` unless it is new.
const data = JSON.parse(document.getElementById("data").textContent);
const FILLS = ["under 20%", "20 to 40%", "40 to 60%", "60 to 80%", "80 to 100%", "over 100%"];
// Maps each value of a node's `mark`, which is also a CSS class, to its text in the legend.
const MARKS = {
  fits: `fits the ${data.noun}`,
  receives: `gains ${data.noun}s`,
  new: "new",
  removed: "drained or lost",
  fails: "cannot be removed",
};
const MAX_TASK_ROWS = 300;
const MAX_LABELLED_NODES = 300;
const MAX_LABEL_LENGTH = 15;

function add(parent, tag, text, className) {
  const element = parent.appendChild(document.createElement(tag));
  if (text) element.textContent = text;
  if (className) element.className = className;
  return element;
}

function addTable(parent, headings, rows) {
  const table = add(parent, "table");
  [headings, ...rows].forEach((cells, row) => {
    const line = add(table, "tr");
    cells.forEach((cell) => add(line, row ? "td" : "th", cell));
  });
  return table;
}

function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

function percent(part, whole) {
  return whole ? `${Math.round((100 * part) / whole)}%` : "-";
}

function amount(resource, value) {
  const isNomad = data.noun === "allocation";
  const units = isNomad ? { cpu: [1, " MHz"], memory: [1, " MB"] } : { cpu: [1e3, ""], memory: [2 ** 30, " Gi"] };
  const [size, unit] = units[data.resources[resource]] || [1, ""];
  return (value / size).toLocaleString("en", { maximumFractionDigits: value / size < 100 ? 2 : 0 }) + unit;
}

// Returns the fraction of a resource that is requested. A resource of -1 means the fullest one.
function fillOf(node, amounts, resource) {
  const shares = amounts.map((used, i) => (node.capacity[i] ? used / node.capacity[i] : used && 2));
  return resource < 0 ? Math.max(0, ...shares) : shares[resource];
}

function change(before, after) {
  return before === after ? after : `${before} \u2192 ${after}`;
}

function groupBy(nodes, key) {
  const groups = new Map();
  for (const node of nodes) {
    if (!groups.has(node[key])) groups.set(node[key], []);
    groups.get(node[key]).push(node);
  }
  return [...groups.keys()].sort().map((name) => [name, groups.get(name)]);
}

// Describes the nodes that are in service before and after, with their count and their usage.
function describeGroup(nodes) {
  const before = nodes.filter((node) => node.before);
  const after = nodes.filter((node) => !node.disabled);
  const sum = (some, part, i) => some.reduce((total, node) => total + node[part][i], 0);
  const share = (some, part, i) => percent(sum(some, part, i), sum(some, "capacity", i));
  const fills = data.resources.slice(0, 2).map((name, i) => `${name} ${change(share(before, "before", i), share(after, "used", i))}`);
  const earlier = before.length === after.length ? "" : `${before.length.toLocaleString("en")} \u2192 `;
  return [earlier + count(after.length, "node"), ...fills].join(", ");
}

// The nodes of a pool differ at the end of their names, before any domain.
function shortName(name) {
  const host = name.replace(/\.[a-z].*$/, "");
  return host.length > MAX_LABEL_LENGTH ? `\u2026${host.slice(1 - MAX_LABEL_LENGTH)}` : host;
}

function labelsOf(set) {
  return set < 0 ? [] : data.sets[set].map((label) => data.labels[label]);
}

function tasksOf(node) {
  const tasks = [];
  for (let i = 0; i < node.tasks.length; i += 2) tasks.push({ name: node.tasks[i], set: node.tasks[i + 1] });
  return tasks.sort((a, b) => (a.name < b.name ? -1 : Number(a.name > b.name)));
}

const root = document.getElementById("cluster");
const isLabelled = data.nodes.length <= MAX_LABELLED_NODES;
const hasChanges = data.nodes.some((node) => String(node.before) !== String(node.used));
add(root, "h2", `Nodes by pool and zone${hasChanges ? ", before and after" : ""}`);
const controls = add(root, "div", "", "controls");
const search = add(controls, "input");
search.id = "search";
search.type = "search";
search.placeholder = `Nodes, ${data.noun}s, labels (press /)`;
search.setAttribute("aria-label", "Search");
const measure = add(add(controls, "label", "Colour by "), "select");
["the fullest resource", ...data.resources].forEach((name) => add(measure, "option", name));
const summary = add(root, "p", "", "faint");
summary.id = "status";
summary.setAttribute("role", "status");
const legend = add(root, "div", "", "legend");
const map = add(root, "div", "", isLabelled ? "labelled" : data.nodes.length > 1200 ? "very-many" : "many");
map.id = "map";
map.setAttribute("role", "listbox");
map.setAttribute("aria-label", "Nodes; the arrow keys move among them");
const details = add(root, "div");
details.id = "details";
details.tabIndex = 0;
details.hidden = true;

const cells = [];
let selected = null;
let matches = () => false;

function drawLegend() {
  const marks = Object.entries(MARKS).filter(([mark]) => data.nodes.some((node) => node.mark === mark));
  for (const [style, words] of [...FILLS.map((words, i) => [`f${i}`, words]), ...marks]) {
    const entry = add(legend, "span");
    add(entry, "span", "", `cell ${style}`);
    entry.append(words);
  }
  if (hasChanges) add(legend, "span", isLabelled ? "The thin bar is before, and the thick bar after." : "The left half is before, and the right half after.");
}

function addTitle(tag, name, notes) {
  const title = add(map, tag, `${name} `);
  add(title, "span", notes, "faint small");
  title.setAttribute("aria-hidden", "true");
  return title.textContent;
}

function drawCell(group, node) {
  const cell = add(group, "div");
  cell.setAttribute("role", "option");
  cell.tabIndex = cells.length ? -1 : 0;
  Object.assign(cell, { node, place: cells.length, isFound: true });
  cells.push(cell);
  if (!isLabelled) return;
  add(cell, "div", shortName(node.name), "name");
  cell.figure = add(cell, "div", "", "faint");
}

function drawMap() {
  const hasPools = data.nodes.some((node) => node.pool !== "(no pool)");
  for (const [pool, members] of groupBy(data.nodes, "pool")) {
    const types = groupBy(members, "type").map(([type]) => type).filter((type) => type && type !== pool);
    const kinds = types.length > 3 ? [count(types.length, "instance type")] : types;
    if (hasPools) addTitle("h3", pool, [...kinds, describeGroup(members)].join(", "));
    for (const [zone, nodes] of groupBy(members, "zone")) {
      const title = addTitle("h4", zone === null ? "No zone" : zone, describeGroup(nodes));
      const group = add(map, "div", "", "zone");
      group.setAttribute("role", "group");
      group.setAttribute("aria-label", hasPools ? `${pool}, ${title}` : title);
      nodes.forEach((node) => drawCell(group, node));
    }
  }
}

function paint() {
  const shadeOf = (fill) => (fill > 1 ? 5 : Math.min(4, Math.floor(fill * 5)));
  for (const cell of cells) {
    const { node, style } = cell;
    const after = node.disabled ? 0 : fillOf(node, node.used, measure.selectedIndex - 1);
    const before = node.before ? fillOf(node, node.before, measure.selectedIndex - 1) : 0;
    const figure = change(node.before ? percent(before, 1) : "new", node.disabled ? "out" : percent(after, 1));
    cell.className = `cell f${shadeOf(after)} b${shadeOf(before)} ${node.mark}${cell.isFound ? "" : " dim"}`;
    cell.title = `${node.name}: ${figure}${node.mark && `, ${MARKS[node.mark]}`}`;
    if (!isLabelled) continue;
    cell.figure.textContent = figure;
    style.setProperty("--before-width", hasChanges ? percent(Math.min(before, 1), 1) : "0%");
    style.setProperty("--after-width", percent(Math.min(after, 1), 1));
  }
}

function showDetails() {
  const node = selected.node;
  details.hidden = false;
  details.textContent = "";
  add(details, "h3", node.name);
  add(details, "p", [node.pool, node.type, node.zone].filter(Boolean).join(", "), "faint");
  add(details, "p", [MARKS[node.mark], node.state].filter(Boolean).join("; "), "unsure");
  const usage = (i) => change(amount(i, (node.before || node.used)[i]), amount(i, node.used[i]));
  const fills = data.resources.map((name, i) => `${name} ${usage(i)} of ${amount(i, node.capacity[i])}`);
  add(details, "p", fills.filter((_, i) => node.capacity[i] || node.used[i]).join(", "));
  add(details, "p", labelsOf(node.labels).join(", "), "faint small");
  const tasks = tasksOf(node);
  const found = tasks.filter((task) => matches(task.name, task.set));
  const rows = (found.length ? found : tasks).map((task) => [task.name, labelsOf(task.set).join(", ")]);
  const heading = found.length ? `${found.length} FOUND, OF ${tasks.length}` : count(tasks.length, data.noun).toUpperCase();
  addTable(details, [heading, "LABELS"], rows.slice(0, MAX_TASK_ROWS)).className = "small";
}

function select(cell) {
  for (const old of [cells[0], selected].filter(Boolean)) {
    old.tabIndex = -1;
    old.removeAttribute("aria-selected");
  }
  selected = cell;
  cell.tabIndex = 0;
  cell.setAttribute("aria-selected", "true");
  showDetails();
}

// Hides the rows and lines of the text answer that do not match. A line and the lines indented
// under it are shown or hidden together.
function filterAnswer(wanted) {
  const has = (element) => element.textContent.toLowerCase().includes(wanted);
  for (const row of document.querySelectorAll(".words tr")) row.hidden = !row.querySelector("th") && !has(row);
  for (const line of document.querySelectorAll(".words .in2")) {
    const block = [line];
    for (let next = line.nextElementSibling; next && next.matches(".in4, .in5"); next = next.nextElementSibling) block.push(next);
    const isShown = block.some(has);
    block.forEach((element) => (element.hidden = !isShown));
  }
}

function applySearch() {
  const wanted = search.value.trim().toLowerCase();
  const labels = data.labels.map((label) => label.toLowerCase().includes(wanted));
  const sets = data.sets.map((set) => set.some((label) => labels[label]));
  matches = (name, set) => wanted !== "" && (sets[set] || name.toLowerCase().includes(wanted));
  let tasks = 0;
  for (const cell of cells) {
    const before = tasks;
    const own = cell.node.tasks;
    for (let i = 0; i < own.length; i += 2) tasks += !wanted || matches(own[i], own[i + 1]) ? 1 : 0;
    cell.isFound = !wanted || tasks > before || matches(cell.node.name, cell.node.labels);
  }
  const found = cells.filter((cell) => cell.isFound);
  summary.textContent = `${wanted ? "Found " : ""}${count(found.length, "node")} and ${count(tasks, data.noun)}.`;
  if (wanted && found.length && !(selected && selected.isFound)) select(found[0]);
  else if (selected) showDetails();
  filterAnswer(wanted);
  paint();
}

// Returns the nearest cell that matches the search, in the row above (-1) or below (1).
function neighbour(cell, step) {
  let best = null;
  for (let i = cell.place + step; cells[i]; i += step) {
    const other = cells[i];
    if (!other.isFound || other.offsetTop === cell.offsetTop) continue;
    if (best && other.offsetTop !== best.offsetTop) break;
    if (!best || Math.abs(other.offsetLeft - cell.offsetLeft) < Math.abs(best.offsetLeft - cell.offsetLeft)) best = other;
  }
  return best;
}

function onKey(event) {
  const found = cells.filter((cell) => cell.isFound);
  const from = event.target;
  const ways = {
    ArrowRight: () => found.find((cell) => cell.place > from.place),
    ArrowLeft: () => found.filter((cell) => cell.place < from.place).pop(),
    ArrowDown: () => neighbour(from, 1),
    ArrowUp: () => neighbour(from, -1),
    Home: () => found[0],
    End: () => found.pop(),
  };
  if (!ways[event.key]) return;
  event.preventDefault();
  (ways[event.key]() || from).focus();
}

// Draws the capacity that is free on nodes too full for an average task. Devices are left out of
// that average, because most tasks use none.
function drawStranded() {
  const sum = (nodes, of) => data.resources.map((_, i) => nodes.reduce((total, node) => total + of(node, i), 0));
  const freeOn = (node, i) => Math.max(0, node.capacity[i] - node.used[i]);
  const nodes = data.nodes.filter((node) => !node.disabled);
  const tasks = nodes.reduce((total, node) => total + node.tasks.length / 2, 0);
  const used = sum(nodes, (node, i) => node.used[i]);
  const isBasic = data.resources.map((name) => !name.includes("/"));
  const full = nodes.filter((node) => used.some((all, i) => isBasic[i] && freeOn(node, i) * tasks < all));
  const [capacity, free, stranded] = [sum(nodes, (node, i) => node.capacity[i]), sum(nodes, freeOn), sum(full, freeOn)];
  const section = add(root.previousElementSibling, "section");
  section.id = "stranded";
  add(section, "h2", "Stranded capacity");
  const where = `${full.length.toLocaleString("en")} of ${count(nodes.length, "node")}`;
  add(section, "p", `Free capacity is stranded where an average ${data.noun} no longer fits. That is so on ${where}.`, "faint");
  const rows = data.resources.map((name, i) => [
    name,
    `${amount(i, used[i])} (${percent(used[i], capacity[i])})`,
    amount(i, free[i]),
    `${amount(i, stranded[i])} (${percent(stranded[i], free[i])} of the free)`,
  ]);
  addTable(section, ["RESOURCE", "REQUESTED", "FREE", "STRANDED"], rows);
}

drawLegend();
drawMap();
drawStranded();
applySearch();
search.addEventListener("input", applySearch);
search.addEventListener("keydown", (event) => event.key === "Enter" && selected && selected.focus());
measure.addEventListener("change", paint);
map.addEventListener("focusin", (event) => select(event.target));
map.addEventListener("keydown", onKey);
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") details.hidden = true;
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.focus();
});

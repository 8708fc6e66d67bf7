
// Text from a run goes into the page only as text nodes and attribute values.

const FILTERS = ["actor", "object", "text"];

const printable = (text) => String(text).replace(/[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, "\ufffd");
const classesOf = (event) => `${event.sort ?? ""} ${event.breaks ? "breaks" : ""}`;
// A struck request is the fault's doing, and a fake is called by the controller.
const actorOf = (event) => (event.sort === "fault" || event.lane === "faults" ? "fault" : event.lane.replace(/^controller | controllers$/, "").replace("fakes", "controller"));
// Kubernetes' own Events are too many to choose from.
const objectOf = (event) => (event.object?.startsWith("Event/") ? undefined : event.object);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.map((child) => (child instanceof Node ? child : printable(child))));
  return node;
}

async function unpack(packed) {
  const binary = atob(packed.replaceAll("-", "+").replaceAll("_", "/"));
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// outline writes a value much as YAML does, which reads better than JSON in a narrow pane.
function outline(value, indent = "") {
  if (value === null || typeof value !== "object" || Object.keys(value).length === 0) return JSON.stringify(value);
  const lines = Object.entries(value).map(([key, item]) => {
    const text = outline(item, indent + "  ");
    if (Array.isArray(value)) return `${indent}- ${text.trimStart()}`;
    return `${indent}${key}:${text.startsWith("\n") ? "" : " "}${text}`;
  });
  return "\n" + lines.join("\n");
}

function requestText({ verb, resource, subresource, name, method, path, query, answer = {} }) {
  const target = method ? `${method} ${path}` : `${verb} ${resource}${subresource ? "/" + subresource : ""} ${name ?? ""}`;
  const parameters = query ? "?" + Object.entries(query).map((pair) => pair.join("=")).join("&") : "";
  return `${target}${parameters}\n→ ${answer.code || "no reply"} ${answer.message ?? ""}`;
}

// The address holds the view, as in #run-0?actor=kubelet&event=12.
function readAddress() {
  const [, id, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  return { id, view: new URLSearchParams(query) };
}

class Viewer {
  constructor(section, run, chunks) {
    this.run = run;
    this.chunks = chunks;
    this.root = document.getElementById("viewer").content.firstElementChild.cloneNode(true);
    this.list = this.find(".events");
    this.id = section.id;
    this.shown = [];
    this.skipped = makeSkipped(run.skips ?? []);
    this.find(".heads").hidden = !run.skips;
    this.find(".list").classList.toggle("long", run.end >= 100);
    this.find(".list").classList.toggle("really-long", run.end - this.skipped(run.end) >= 100);
    section.append(this.root);
    if (run.cut) this.root.prepend(element("p", "warning", run.cut));
    run.events.forEach((event, index) => (event.index = index));

    this.lanes = new Lanes(this.find(".lanes"), run, this.skipped, (at) => this.bothTimes(at));
    this.find("[name=routine]").parentNode.hidden = !run.events.some((event) => event.sort === "routine");
    this.find(".list").style.setProperty("--actor", Math.max(...[...new Set(run.events.map(actorOf))].map((actor) => actor.length)) + "ch");

    this.find(".filters").addEventListener("input", ({ target }) => this.change(target.name === "text" && "typing", () => this.filter()));
    this.find("[name=clear]").addEventListener("click", () => this.change(false, () => (this.setFilters(new URLSearchParams()), this.filter())));
    this.list.addEventListener("scroll", () => this.drawRows());
    this.list.addEventListener("keydown", (press) => this.move(press));
    new ResizeObserver(() => this.drawRows()).observe(this.list);
    addEventListener("resize", () => this.base && !section.hidden && this.drawLanes());
    this.root.addEventListener("click", (click) => {
      const index = click.target.closest("[data-event]")?.dataset.event;
      if (index !== undefined) this.change(false, () => this.reveal(run.events[index]).then(() => this.showDetails()));
    });
    this.drawComparison();
  }

  // restore shows the view that an address holds.
  async restore(view) {
    this.gesture = false;
    this.setFilters(view);
    const event = this.run.events[view.get("event")];
    this.chosen = event;
    if (!(await this.filter()) || !event) return;
    await this.reveal(event);
    const { top } = this.find(".split").getBoundingClientRect();
    if (top < 0 || top > innerHeight / 3) this.find(".split").scrollIntoView();
    if (document.activeElement === this.root.parentNode) this.list.focus({ preventScroll: true });
  }

  // showDetails scrolls the page no further than to the start of the chosen event's details.
  showDetails() {
    this.find(".details").firstChild.scrollIntoView({ block: "nearest" });
  }

  // change makes a change of view one that Back undoes. A run of the same gesture, such as typing, counts as one.
  async change(gesture, apply) {
    const continues = gesture && gesture === this.gesture;
    this.gesture = gesture;
    this.replaces = this.changing ? this.replaces && continues : continues;
    const mine = (this.changing = {});
    await apply();
    if (mine !== this.changing) return;
    this.changing = null;
    const view = new URLSearchParams(Object.entries(this.filters()).filter(([, value]) => value));
    if (this.chosen) view.set("event", this.chosen.index);
    const address = `#${this.id}?${view}`;
    if (address !== location.hash && !this.root.parentNode.hidden) history[this.replaces ? "replaceState" : "pushState"](null, "", address);
  }

  filters() {
    const [actor, object, text] = FILTERS.map((name) => this.find(`[name=${name}]`).value);
    return { actor, object, text, routine: this.find("[name=routine]").checked };
  }

  setFilters(view) {
    for (const [name, of] of Object.entries({ actor: actorOf, object: objectOf })) {
      const exists = this.run.events.some((event) => of(event) === view.get(name));
      this.offer(name, [], exists ? view.get(name) : "");
    }
    this.find("[name=text]").value = view.get("text") ?? "";
    this.find("[name=routine]").checked = view.has("routine");
  }

  // reveal chooses an event, and lifts the filters if they hide it.
  async reveal(event) {
    if (this.shown.includes(event)) return this.choose(event);
    this.setFilters(new URLSearchParams(event.sort === "routine" ? "routine" : ""));
    this.chosen = event;
    await this.filter();
  }

  // The style sheet gives a row two lines on a narrow screen.
  get rowHeight() {
    return parseInt(getComputedStyle(this.list).getPropertyValue("--row"));
  }

  bothTimes(at) {
    return this.skipped(at) > 0 ? `${time(at)} (${time(at - this.skipped(at))} real)` : time(at);
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  // offer gives a filter its choices, and keeps the chosen one among them.
  offer(name, values, chosen) {
    const select = this.find(`[name=${name}]`);
    select.length = 1;
    for (const value of [...new Set([...values, chosen])].filter(Boolean).sort()) select.add(new Option(printable(value), value));
    select.value = chosen;
  }

  // suspect is the event to show first: one that broke something, or else the last that went wrong.
  suspect() {
    const main = this.shown.filter((event) => !event.sort);
    const write = (event) => event.lane.startsWith("controller") && event.object && this.root.parentNode.querySelector(".findings")?.textContent.includes(event.object + " ");
    return this.shown.find((event) => event.breaks) ?? this.shown.findLast((event) => event.sort === "failed") ?? main.findLast(write) ?? this.shown[0];
  }

  // filter reports false if a later call overtook it.
  async filter() {
    const { actor, object, text, routine } = this.filters();
    const mine = (this.filtering = {});
    const base = this.run.events.filter((event) => routine || event.sort !== "routine");
    const found = [];
    for (const event of base) {
      if (!text || (await this.mentions(event, text.toLowerCase()))) found.push(event);
      if (mine !== this.filtering) return false;
    }
    const ofActor = (event) => !actor || actorOf(event) === actor;
    const ofObject = (event) => !object || objectOf(event) === object;
    this.shown = found.filter(ofActor).filter(ofObject);
    this.offer("actor", found.filter(ofObject).map(actorOf), actor);
    this.offer("object", found.filter(ofActor).map(objectOf), object);
    this.find("[name=clear]").ariaDisabled = !(actor || object || text || routine);
    this.base = base;
    this.find("output").value = `${this.shown.length} of ${this.run.events.length} events`;
    this.drawRows();
    this.drawLanes();
    await this.choose(this.shown.includes(this.chosen) ? this.chosen : this.suspect(), true);
    return true;
  }

  drawLanes() {
    this.lanes.draw(this.base, this.shown);
    this.lanes.point(this.chosen);
  }

  // drawRows draws only the rows in view, so that a long run opens as fast as a short one.
  drawRows() {
    const height = this.rowHeight;
    this.list.firstChild.style.height = this.shown.length * height + "px";
    const first = Math.max(0, Math.floor(this.list.scrollTop / height) - 10);
    const rows = this.shown.slice(first, first + Math.ceil(this.list.clientHeight / height) + 20).map((event, i) => {
      const skipped = this.skipped(event.at) - this.skipped(this.shown[first + i - 1]?.at ?? 0);
      const tag = event.breaks ? "breaks" : event.stale ? "stale view" : skipped >= LEAST_BREAK ? span(skipped) + " skipped" : "";
      const real = this.run.skips ? [element("span", "at real", time(event.at - this.skipped(event.at)))] : [];
      const row = element("div", "event " + classesOf(event), element("span", "at", time(event.at)), ...real,
        element("span", "actor", actorOf(event)), element("span", "text", event.text), element("span", "tag", tag));
      row.classList.toggle("later", skipped >= LEAST_BREAK);
      Object.assign(row, { id: `${this.id}-event-${event.index}`, role: "option", ariaSelected: event === this.chosen, ariaPosInSet: first + i + 1, ariaSetSize: this.shown.length });
      row.dataset.event = event.index;
      row.title = printable(event.text);
      row.style.top = (first + i) * height + "px";
      return row;
    });
    this.list.firstChild.replaceChildren(...rows);
  }

  drawComparison() {
    if (!this.run.comparison) return;
    const say = (event) => `${time(event.at, 2)} ${actorOf(event)}: ${event.text}`;
    const body = this.find(".comparison tbody");
    for (const row of this.run.comparison) {
      if (row.parting) body.append(element("tr", "parting", element("td", "", "Here they part"), element("td", "")));
      const [left, right] = [element("td", ""), element("td", "")];
      if (row.reference) left.append((left.title = printable(say(row.reference))));
      if (row.faulted >= 0) {
        right.append(element("button", "", (right.title = printable(say(this.run.events[row.faulted])))));
        right.firstChild.dataset.event = row.faulted;
      }
      body.append(element("tr", row.differs ? "differs" : "", left, right));
    }
    this.find(".comparison").hidden = false;
  }

  move(press) {
    const page = Math.floor(this.list.clientHeight / this.rowHeight);
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity }[press.key];
    if (!step) return;
    press.preventDefault();
    const event = this.shown[Math.max(0, Math.min(this.shown.length - 1, this.shown.indexOf(this.chosen) + step))];
    this.change("moving", () => this.choose(event).then(() => this.showDetails()));
  }

  async choose(event, showLeadUp) {
    this.chosen = event;
    const row = this.shown.indexOf(event);
    if (row >= 0) {
      const [top, room] = [row * this.rowHeight, this.list.clientHeight - this.rowHeight];
      this.list.scrollTop = showLeadUp ? top - room * 0.25 : Math.max(top - room, Math.min(top, this.list.scrollTop));
      this.list.setAttribute("aria-activedescendant", `${this.id}-event-${event.index}`);
    }
    this.drawRows();
    const pane = this.find(".details");
    this.lanes.point(event);
    if (!event) return pane.replaceChildren(element("p", "quiet", "No event fits the filters."));

    const details = await this.detailsOf(event);
    if (event !== this.chosen) return;
    pane.replaceChildren(...this.describe(event, details));
    const sought = this.filters().text.toLowerCase();
    for (const fold of pane.querySelectorAll("details")) fold.open ||= Boolean(sought) && fold.lastChild.textContent.toLowerCase().includes(sought);
  }

  // detailsOf keeps only one chunk unpacked.
  async detailsOf(event) {
    const n = Math.floor(event.index / this.run.chunk);
    if (this.chunk?.n !== n) this.chunk = { n, details: this.chunks[n] && unpack(this.chunks[n]) };
    return (await this.chunk.details)?.[event.index % this.run.chunk];
  }

  logsNear(event) {
    const logs = this.run.logs;
    const next = firstAt(logs, (line) => line.at >= event.at);
    return logs.slice(Math.max(0, next - 3), next + 5).filter((line) => Math.abs(line.at - event.at) < 0.25);
  }

  // mentions looks for a text, in lower case, in all that describe shows of an event.
  async mentions(event, text) {
    const has = (part) => part?.toLowerCase().includes(text);
    if ([event.text, ...(event.breaks ?? []), ...this.logsNear(event).flatMap((line) => [line.text, line.gist])].some(has)) return true;
    const { where, cause, unseen = [], changes = [], request, object } = (await this.detailsOf(event)) ?? {};
    const changed = changes.flatMap(([path, ...values]) => [path, ...values.filter((value) => value !== null).map((value) => JSON.stringify(value))]);
    return (
      [where, cause, ...unseen, ...changed, request && requestText(request)].some(has) ||
      [request?.answer?.reply, request?.object, object].some((value) => value && has(outline(value)))
    );
  }

  *describe(event, details) {
    const { where, cause, unseen, changes, request, object } = details ?? {};
    const block = (value) => element("pre", "", outline(value).trimStart());
    yield element("h3", "", `${this.bothTimes(event.at)} · ${actorOf(event)}`);
    yield element("pre", "", event.text);
    if (event.breaks) yield element("p", "broke", element("strong", "", (request ? "This request breaks " : "This breaks ") + event.breaks.join(", ")));
    if (!details) yield element("p", "quiet", "Its details were left out to keep this file small. They are in history.json.");
    if (where) yield element("p", "quiet", where);
    if (cause) yield element("p", "cause", "In production: " + cause);
    if (unseen) {
      yield element("h3", "", "The controller had not yet been shown");
      yield element("pre", "", unseen.join("\n"));
    }
    if (changes) yield element("h3", "", "Changes to " + event.object);
    for (const [path, from, to] of changes ?? []) {
      const change = element("div", "change", path);
      if (from !== null) change.append(element("del", "", "- " + JSON.stringify(from)));
      if (to !== null) change.append(element("ins", "", "+ " + JSON.stringify(to)));
      yield change;
    }
    if (request) {
      const { subresource, method, object: body, answer: { reply } = {} } = request;
      yield element("h3", "", "Request");
      yield element("pre", "", requestText(request));
      if (reply && Object.keys(reply).length) yield block(reply);
      // Of a status write, the server reads only the status.
      if (subresource === "status" && body?.status) yield block({ status: body.status });
      if (body) yield Object.assign(element("details", "", element("summary", "", "Whole body"), block(body)), { open: Boolean(method) });
    }
    if (object) yield element("details", "", element("summary", "", "The object as stored"), block(object));

    const nearby = this.logsNear(event);
    yield element("h3", "", "Nearby logs");
    if (nearby.length === 0) yield element("p", "quiet", "Nothing was logged within 0.25s.");
    for (const line of nearby) {
      const short = [element("span", "quiet", `${time(line.at)} ${line.process} `), line.gist ?? line.text];
      yield line.gist ? element("details", "log", element("summary", "", ...short), element("pre", "", line.text)) : element("pre", "log", ...short);
    }
  }
}

// viewers has a promise for each section that has been shown, of its Viewer if it has one.
const viewers = new Map();

// exits has the link by which a search's section was last left, so that one comes back to the same place.
const exits = new Map();
const main = document.querySelector("main");

async function makeViewer(section) {
  const [timeline, ...chunks] = [...section.querySelectorAll("data")].map((data) => {
    data.remove();
    return data.value || undefined;
  });
  return timeline && new Viewer(section, await unpack(timeline), chunks);
}

function unfold(node) {
  for (let fold = node.closest("details"); fold; fold = fold.parentNode.closest("details")) fold.open = true;
}

// show goes to what the address names: a section, or a part of one.
async function show() {
  const { id, view } = readAddress();
  const named = document.getElementById(id);
  const section = named?.closest("main > section") ?? document.getElementById(main.dataset.first);
  if (!section) return;
  const arrives = section.hidden || !viewers.has(section);
  for (const other of main.children) other.hidden = other !== section;
  const links = [...document.querySelectorAll("nav a")];
  const current = links.find((link) => link.hash === "#" + id) ?? links.find((link) => link.hash === "#" + section.id);
  for (const link of links) link.ariaCurrent = link === current ? "true" : null;

  const exit = exits.get(section);
  const isPart = named !== section && section.contains(named);
  exits.delete(section);
  if (isPart && exit?.from !== id) {
    unfold(named);
    named.focus({ preventScroll: true });
    named.scrollIntoView();
  } else if (arrives) {
    if (id || exit) (exit?.link ?? section).focus({ preventScroll: true });
    scrollTo(0, exit?.scrollY ?? 0);
  }
  if (!viewers.has(section)) viewers.set(section, makeViewer(section));
  try {
    await (await viewers.get(section))?.restore(view);
  } catch (error) {
    section.append(element("p", "warning", "This browser could not draw the timeline: " + error));
  }
}

// copy falls back on a selection where there is no clipboard to write to, as over plain HTTP.
async function copy(box) {
  const [text, status] = [box.querySelector(".copied"), box.querySelector("[role=status]")];
  for (const other of document.querySelectorAll("[role=status]")) other.textContent = "";
  try {
    await navigator.clipboard.writeText(text.textContent);
    status.textContent = "Copied.";
  } catch {
    unfold(text);
    getSelection().selectAllChildren(text);
    status.textContent = "It is selected: press Ctrl+C or ⌘C.";
  }
}

for (const button of document.querySelectorAll(".copy")) button.hidden = false;
main.addEventListener("click", ({ target }) => {
  const link = target.closest('a[href^="#run-"]');
  if (link) exits.set(link.closest("section"), { link, scrollY, from: readAddress().id });
  if (target.matches(".copy")) copy(target.closest(".copiable"));
});

const theme = document.getElementById("theme");
theme.hidden = false;
theme.addEventListener("click", () => {
  const root = document.documentElement.style;
  const dark = root.colorScheme ? root.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.colorScheme = dark ? "light" : "dark";
});
addEventListener("hashchange", show);
show();

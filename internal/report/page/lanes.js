
const LANES = ["user", "controller", "built-in controllers", "kubelet", "fakes", "faults"];

// thin removes each label that would leave the box, or cover one that comes before it in the list.
function thin(labels, box) {
  const bounds = box.getBoundingClientRect();
  const kept = [];
  for (const [label, { left, right }] of labels.map((label) => [label, label.getBoundingClientRect()])) {
    if (right > bounds.right - 1 || kept.some((other) => left < other.right + 2 && other.left < right + 2)) label.remove();
    else kept.push({ left, right });
  }
}

// Lanes draws a run's events along its time, in a lane for each actor.
class Lanes {
  constructor(box, run, skipped, tell) {
    Object.assign(this, { box, run, skipped, tell });
  }

  // draw marks the shown events. The others have their time and their lane too, so that a filter moves nothing.
  draw(all, shown) {
    const moments = [...all.map((event) => event.at), ...this.run.faults.map((fault) => fault.from), this.run.end];
    const times = [...new Set(moments)].sort((a, b) => a - b);
    this.scale = makeScale(times);
    this.overlay = element("div", "overlay");
    this.box.replaceChildren();
    const ticks = this.drawAxis(times);
    const lengths = this.drawBreaks(times);
    this.drawMarks(all, shown);
    this.drawFaults();
    this.drawViolations();
    this.cursor = this.overlay.appendChild(element("div", "cursor"));
    this.box.append(this.overlay);

    // Only now is it known how wide the tracks are.
    for (const label of lengths) {
      const [half, width] = [label.offsetWidth / 2, label.parentNode.clientWidth];
      label.style.left = `clamp(${half - 10}px, ${label.style.left}, ${width + 10 - half}px)`;
    }
    thin(ticks, this.box);
    thin(lengths, this.box);
    thin([...this.overlay.querySelectorAll(".break")], this.box);
  }

  // point marks the chosen event, if there is one.
  point(event) {
    this.cursor.hidden = !event;
    if (event) this.place(this.cursor, event.at);
  }

  add(name) {
    const track = element("div", "track");
    this.box.append(element("div", "lane", element("span", "", name), track));
    return track;
  }

  place(node, from, until) {
    node.style.left = this.scale(from) + "%";
    if (until !== undefined) node.style.width = this.scale(until) - this.scale(from) + "%";
    return node;
  }

  // lead pushes the words that follow it to a time.
  lead(at) {
    const lead = element("div", "lead");
    lead.style.width = this.scale(at) + "%";
    return lead;
  }

  drawAxis(times) {
    const axis = this.add("time, gaps shortened");
    let last = -100;
    for (const at of times) {
      if (this.scale(at) < last + 8 || axis.lastChild?.textContent === time(at, 2)) continue;
      last = this.scale(at);
      axis.append(this.place(element("div", "tick", time(at, 2)), at));
    }
    return [...axis.children];
  }

  // drawBreaks cuts through the lanes wherever time was skipped. It returns the lengths, with the longest first.
  drawBreaks(times) {
    const gaps = times.slice(1).map((until, i) => ({ at: (times[i] + until) / 2, length: this.skipped(until) - this.skipped(times[i]) }));
    const breaks = gaps.filter((gap) => gap.length >= LEAST_BREAK).sort((a, b) => b.length - a.length);
    if (breaks.length === 0) return [];
    const track = this.add("skipped");
    return breaks.slice(0, 100).map(({ at, length }) => {
      this.overlay.append(this.place(element("div", "break"), at));
      return track.appendChild(this.place(element("div", "length", span(length)), at));
    });
  }

  drawMarks(all, shown) {
    const rank = (lane) => LANES.indexOf(lane.startsWith("controller ") ? "controller" : lane) + 1 || Infinity;
    const names = [...new Set(all.map((event) => event.lane))].sort().sort((a, b) => rank(a) - rank(b));
    const tracks = new Map(names.map((lane) => [lane, this.add(lane)]));
    const taken = new Set(); // marks that would cover one another are drawn once
    for (const event of shown) {
      const spot = event.lane + classesOf(event) + Math.round(this.scale(event.at) * 3);
      if (taken.has(spot)) continue;
      taken.add(spot);
      const mark = this.place(element("div", "mark " + classesOf(event)), event.at);
      mark.dataset.event = event.index;
      mark.title = printable(`${this.tell(event.at)} ${event.text}`);
      tracks.get(event.lane).append(mark);
    }
  }

  drawFaults() {
    for (const fault of this.run.faults) {
      const fired = fault.fired >= 0;
      const track = this.add(fired ? "injected" : "never fired");
      track.append(this.place(element("div", "armed"), fault.from, fault.until), this.lead(fault.from), element("div", "caption", fault.text));
      if (!fired) continue;
      track.prepend(this.place(element("div", "fired"), fault.fired, fault.until));
      this.overlay.append(this.place(element("div", "band"), fault.fired, fault.until));
    }
  }

  drawViolations() {
    const violations = this.run.events.filter((event) => event.breaks).map((event) => [event.at, "breaks " + event.breaks.join(", ")]);
    if (this.run.brokenAtEnd) violations.push([this.run.end, `still broken at ${time(this.run.end, 1)}`]);
    for (const [at, text] of violations) {
      this.add("violation").append(this.lead(at), element("div", "verdict", text));
      this.overlay.append(this.place(element("div", "violation"), at));
    }
  }
}

// A run has two times. Its own, which the controller saw, includes what was skipped; the real one does not.

// Less skipped time than this, in seconds, makes no break in the lanes.
const LEAST_BREAK = 1;

// time writes a moment, as in 2.500s, 15m 02.5s or 1h 00m 02s.
function time(seconds, digits = 3) {
  if (seconds < 100) return seconds.toFixed(digits) + "s";
  const two = (n) => String(Math.floor(n)).padStart(2, "0");
  if (seconds >= 3600) return `${Math.floor(seconds / 3600)}h ${two((seconds / 60) % 60)}m ${two(seconds % 60)}s`;
  return `${Math.floor(seconds / 60)}m ${two(seconds % 60)}${digits > 2 ? "." + (Math.floor(seconds * 10) % 10) : ""}s`;
}

// span writes a length of time in its two largest units, as in 4m 58s.
function span(seconds) {
  const whole = Math.round(seconds);
  if (whole < 60) return Number(seconds.toFixed(1)) + "s";
  const [count, large, small] = whole < 3600 ? [whole, "m", "s"] : [Math.round(whole / 60), "h", "m"];
  return Math.floor(count / 60) + large + (count % 60 ? ` ${count % 60}${small}` : "");
}

// firstAt is the index of the first item for which reached holds, in a list sorted by it.
function firstAt(list, reached) {
  let low = 0;
  for (let high = list.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (reached(list[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

// makeSkipped returns how much had been skipped by a time.
function makeSkipped(skips) {
  const before = [0];
  for (const [, length] of skips) before.push(before.at(-1) + length);
  return (at) => {
    const i = firstAt(skips, ([from]) => from >= at) - 1;
    return i < 0 ? 0 : before[i] + Math.min(skips[i][1], at - skips[i][0]);
  };
}

// A run is mostly waiting, so a gap takes room by its logarithm.
function makeScale(times) {
  const places = [0];
  for (let i = 1; i < times.length; i++) places.push(places[i - 1] + Math.log1p((times[i] - times[i - 1]) / 0.003));
  const length = places.at(-1) || 1;
  return (at) => {
    const i = firstAt(times, (t) => t >= at);
    if (i === 0) return 0;
    if (i === times.length) return 100;
    const part = (at - times[i - 1]) / (times[i] - times[i - 1]);
    return (100 * (places[i - 1] + part * (places[i] - places[i - 1]))) / length;
  };
}

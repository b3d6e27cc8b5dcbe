// Numbers in words, and where an axis has its ticks.
const digits = (value, count = 3) =>
  value.toLocaleString("en-US", Math.abs(value) >= 10 ** count
    ? { maximumFractionDigits: 0 }
    : { maximumSignificantDigits: count });
const UNITS_OF_TIME = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
const duration = (seconds) => {
  if (!seconds) return "0";
  if (seconds < 1) return `${digits(seconds * 1000)} ms`;
  if (seconds < 60) return `${digits(seconds)} s`;
  const at = UNITS_OF_TIME.findIndex(([size]) => seconds >= size);
  const [[large, name], [small, smallName]] = UNITS_OF_TIME.slice(at);
  const rest = Math.floor((seconds % large) / small);
  return `${Math.floor(seconds / large)} ${name}${rest ? ` ${rest} ${smallName}` : ""}`;
};
const iso = (seconds) => new Date(seconds * 1000).toISOString();
const FORMATS = {
  "": digits,
  count: digits,
  per_s: (value) => (value ? `${digits(value)}/s` : "0"),
  ms: (value) => duration(value / 1000),
  s: duration,
  elapsed: duration,
  usd: (value) => `$${digits(value)}`,
  MB: (value) => `${digits(value, 5)} MB`,
  date: (seconds) => `${iso(seconds).slice(0, 16).replace("T", " ")} UTC`,
};
const STEPS_S = [
  0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30,
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * 60),
  ...[1, 2, 3, 6, 12].map((hours) => hours * 3600),
  ...[1, 2, 7, 14, 30, 90, 365, 3650].map((days) => days * 86400),
];
const STEPS = { s: STEPS_S, elapsed: STEPS_S, date: STEPS_S, ms: STEPS_S.map((s) => s * 1000) };

/** Round values from `low` to `high`, at most about `most` of them, and the step between them. */
function ticksBetween(low, high, most, unit) {
  const least = (high - low) / Math.max(most, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const decimal = [1, 2, 2.5, 5, 10].map((factor) => factor * power);
  const step = [...(STEPS[unit] ?? []), ...decimal].find((each) => each >= least);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return { step, values: Array.from({ length }, (_, at) => (first + at) * step || 0) };
}

function tickLabel(value, step, unit) {
  if (unit === "usd") return `$${digits(value, 6)}`;
  if (unit !== "date") return FORMATS[unit](value);
  return value % 86400 ? iso(value).slice(11, step < 60 ? 19 : 16) : iso(value).slice(5, 10);
}

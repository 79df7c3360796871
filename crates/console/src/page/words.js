// How numbers, times and hops are written.

/** @type {Record<string, string | undefined>} */
const TITLES = {
  mysql: "MySQL",
  broker: "RabbitMQ",
  search: "Search server",
  redis: "Redis",
  api: "Hotel API",
  relay: "Relay",
  binlog: "Binlog reader",
  sinks: "Sinks",
  canal: "Canal server",
  console: "Console",
};

/** The class that gives each health its colour. */
export const COLOURS = { fine: "good", at_fault: "bad", unknown: "unknown" };

/** @param {string} hop */
export function title(hop) {
  return TITLES[hop] ?? hop;
}

/**
 * @param {number} number
 * @param {string} [noun]
 */
export function count(number, noun) {
  return number.toLocaleString("en") + (noun ? ` ${noun}${number === 1 ? "" : "s"}` : "");
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 1) return `${(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

/**
 * Leaves out the date if it is today's.
 * @param {Date} moment
 */
export function time(moment) {
  return moment.toDateString() === new Date().toDateString() ? moment.toLocaleTimeString() : moment.toLocaleString();
}

/** @param {import("./types").Names} names */
export function some({ items, total }) {
  return items.join(", ") + (total > items.length ? ` and ${count(total - items.length)} more` : "");
}

/**
 * Says in words what the colour says, unless all is well.
 * @param {import("./types").Condition} condition
 */
export function trouble({ health, held_up_by }) {
  if (health === "fine") return "";
  return (health === "at_fault" ? "at fault" : "unknown") + (held_up_by ? `, held up by ${title(held_up_by)}` : "");
}

/**
 * It is empty if nothing waits, or if that is not known.
 * @param {import("./types").Waiting | null | undefined} waiting
 * @param {string} [where]
 */
export function backlog(waiting, where = "waiting") {
  if (!waiting?.changes) return "";
  return `${count(waiting.changes, "change")} ${where}${waiting.oldest_seconds == null ? "" : `, the oldest for ${duration(waiting.oldest_seconds)}`}`;
}

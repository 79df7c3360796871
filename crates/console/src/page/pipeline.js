// The pipeline, from MySQL to each sink and Canal destination.

import { faint, make } from "./dom.js";
import { progressLines } from "./progress.js";
import { backlog, COLOURS, count, duration, some, title, trouble } from "./words.js";

/**
 * @param {import("./types").Overview} overview
 * @returns {HTMLElement[]}
 */
export function pipeline({ hops, branches, tally, waiting, binlog_lag_seconds, published, is_traced }) {
  const [mysql, broker, relay] = ["mysql", "broker", "relay"].map((name) => hops.find((hop) => hop.name === name));
  const outbox = relay?.waiting && (backlog(relay.waiting, "in the outbox") || "the outbox is empty");
  const binlog = binlog_lag_seconds != null && `binlog ${duration(binlog_lag_seconds)} behind`;
  const source = node("MySQL", "server", mysql ?? { health: "unknown" }, faint(outbox), faint(binlog));
  const sinks = branches.items.flatMap((it) => (it.branch === "sink" ? [sinkWire(it, is_traced), sinkNode(it)] : []));
  const destinations = branches.items.flatMap((it) => (it.branch === "destination" ? destinationBranch(it) : []));
  const none = !branches.total && make("p", "faint empty", tally?.all ? "Nothing matches the filter." : "No sink is known.");
  if (!broker) return [source, make("div", "branches direct", ...sinks, ...destinations, none)];
  const isQuiet = hops.every(({ name, health }) => health === "fine" || !["mysql", "broker", "relay", "binlog"].includes(name));
  const queued = faint(waiting && (backlog(waiting) || "no change is waiting"));
  const throughBroker = [wire(published, is_traced, isQuiet && !relay?.waiting?.changes), node("RabbitMQ", "server broker", broker, queued), make("div", "branches", ...sinks, none)];
  // A destination reads the binlog itself, so its wire passes the broker by.
  return [source, ...throughBroker, ...(destinations.length ? [make("div", "branches direct", ...destinations)] : [])];
}

/**
 * Lists the servers, and then the roles.
 * @param {import("./types").Hop[]} hops
 * @returns {HTMLElement[]}
 */
export function hopList(hops) {
  /** @param {import("./types").Hop} hop */
  const chip = (hop) => {
    const element = make("li", `chip ${COLOURS[hop.health]}`, title(hop.name), faint(trouble({ health: hop.health })));
    return Object.assign(element, { title: hop.last_error ?? (trouble(hop) || hop.doing) ?? "" });
  };
  return Object.entries({ server: "Servers", role: "Roles" }).map(([kind, label]) =>
    make("ul", "", make("li", "faint", label), ...hops.filter((hop) => hop.kind === kind).map(chip)),
  );
}

/**
 * @param {import("./types").Sink} sink
 * @returns {HTMLElement}
 */
function sinkNode(sink) {
  const { name, table, source, reads, waiting, problem, last_error, fan_outs } = sink;
  const origin = { table: `from ${table}`, view: `from the view ${table}, of ${some(reads)}`, shards: `from ${table}, in ${count(reads.total, "shard")}` };
  return node(
    name,
    "sink",
    sink,
    make("div", "title", faint(origin[source]), make("span", "figures", backlog(waiting))),
    cause(problem ?? last_error),
    ...progressLines(sink),
    faint(fan_outs && `fanning out changes to ${fan_outs.tables.join(", ")}: ${count(fan_outs.rows_done, "row")} done`),
  );
}

/**
 * The rates count only live changes, so a sink that is being filled is not idle though it has none.
 * @param {import("./types").Sink} sink
 * @param {boolean} isTraced
 */
function sinkWire({ rate, health, waiting, progress, fan_outs }, isTraced) {
  return wire(rate, isTraced, health === "fine" && !waiting?.changes && !progress && !fan_outs);
}

/**
 * @param {import("./types").Destination} destination
 * @returns {HTMLElement[]}
 */
function destinationBranch(destination) {
  const { name, health, cursor, problem, last_error } = destination;
  const reader = cursor && (cursor.client ? `client ${cursor.client}` : cursor.served ? "no client" : "not served");
  const lag = cursor?.lag_seconds == null ? "" : cursor.lag_seconds ? `${duration(cursor.lag_seconds)} behind` : "up to date";
  const className = health === "fine" && !cursor?.client ? "destination warn" : "destination";
  return [link("", "binlog", lag), node(name, className, destination, faint(reader ? `Canal destination, ${reader}` : "Canal destination"), cause(problem ?? last_error))];
}

/**
 * @param {string} name
 * @param {string} className
 * @param {import("./types").Condition} condition
 * @param {...import("./dom.js").Child} lines
 * @returns {HTMLElement}
 */
function node(name, className, condition, ...lines) {
  const state = condition.health === "fine" ? faint(condition.doing) : make("span", "state", trouble(condition));
  const heading = make("div", "title", make("h3", "", name), state);
  return make("div", `node ${COLOURS[condition.health]} ${className}`, heading, ...lines);
}

/** @param {string | null | undefined} text */
function cause(text) {
  return text && Object.assign(make("span", "cause", text), { title: text });
}

/**
 * @param {import("./types").Rate | null | undefined} rate
 * @param {boolean} isTraced
 * @param {boolean} mayBeIdle Whether no change means that there is nothing to do.
 */
function wire(rate, isTraced, mayBeIdle) {
  if (!rate) return link("", "", isTraced ? "rate unknown" : "not measured");
  if (!rate.per_second) return link("", mayBeIdle ? "idle" : "", "");
  return link("flowing", `${rate.per_second.toLocaleString("en", { maximumFractionDigits: rate.per_second < 1 ? 1 : 0 })}/s`, `lag ${duration(rate.lag_seconds)}`);
}

/**
 * @param {string} className
 * @param {string} above
 * @param {string} below
 */
function link(className, above, below) {
  return make("div", `wire ${className}`, make("strong", "", above), make("i", ""), make("span", "faint", below));
}

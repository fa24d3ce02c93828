// Shows what GET /cluster says, and what has changed since the last time.

import { byId, html, update } from "./dom.js";
import { counted, figure, percent, sentence } from "./format.js";
import { drawMap } from "./map.js";
import { labelled, nodeCard } from "./node_card.js";

/** @typedef {import("./api.js").Cluster} Cluster */
/**
 * A node that is lost has only its name and colour.
 * @typedef {{name: string, colour: string, node?: import("./api.js").ClusterNode}} Member
 */

const COLOURS = 5;
const MOST_EVENTS = 4;
const panel = byId("cluster", HTMLElement);
const state = byId("state", HTMLElement);
const events = byId("events", HTMLElement);

/** @type {Set<string>} In the order first seen, so that a loss moves and recolours no node. */
const seen = new Set();
/** @type {Cluster | null} */
let previous = null;

/**
 * @param {Cluster} cluster
 * @returns {Member[]}
 */
function membersOf({ nodes, lost_nodes: lost }) {
  const names = [...nodes.map((node) => node.name), ...lost];
  if (!seen.has(names[0])) seen.clear();
  for (const name of names) seen.add(name);
  return [...seen]
    .filter((name) => names.includes(name))
    .map((name, index) => ({
      name,
      colour: `colour-${index % COLOURS}`,
      node: lost.includes(name) ? undefined : nodes.find((node) => node.name === name),
    }));
}

/**
 * @param {Cluster} before
 * @param {Cluster} now
 */
function changes(before, now) {
  const lost = now.lost_nodes.filter((name) => !before.lost_nodes.includes(name));
  const back = before.lost_nodes.filter((name) => !now.lost_nodes.includes(name));
  const recovered = now.recoveries > before.recoveries;
  return [
    ...lost.map((name) => `Lost ${name}`),
    ...back.map((name) => `${name} is back`),
    ...(recovered ? [`Recovered on ${counted(now.nodes.length, "node")}`] : []),
  ];
}

/** @param {string} text */
function logEvent(text) {
  events.append(html("li", {}, [html("time", {}, [new Date().toLocaleTimeString()]), text]));
  if (events.children.length > MOST_EVENTS) events.children[0].remove();
}

/**
 * @param {"good" | "troubled" | "bad"} mood
 * @param {string} text
 */
function showState(mood, text) {
  state.className = mood;
  update(state, [text]);
}

/** @param {Cluster} cluster */
function showHealth({ status, running, lost_nodes: lost }) {
  if (status !== "ok") showState(status === "unavailable" ? "bad" : "troubled", sentence(status));
  else if (lost.length > 0) showState("troubled", `${counted(lost.length, "node")} lost`);
  else showState("good", "Ready");
  panel.className = status === "ok" && running > 0 ? "busy" : "";
}

/** @param {Cluster} cluster */
function summary({ problem, nodes, split, context }) {
  if (problem) return sentence(problem);
  const shape = nodes.length > 1 ? [`${split} split`] : [];
  return [counted(nodes.length, "node"), ...shape, `context of ${figure(context)}`].join(" · ");
}

/** @param {Cluster} cluster */
export function showCluster(cluster) {
  const members = membersOf(cluster);
  showHealth(cluster);
  update(byId("model", HTMLElement), [cluster.model]);
  update(byId("summary", HTMLElement), [summary(cluster)]);
  update(byId("map", SVGSVGElement), drawMap(members));
  update(byId("nodes", HTMLElement), members.map(nodeCard));
  update(byId("totals", HTMLElement), [
    labelled("Running", figure(cluster.running)),
    labelled("Queued", figure(cluster.waiting)),
    labelled("Cache", percent(cluster.pages_in_use / Math.max(cluster.pages, 1))),
    labelled("Tokens", figure(cluster.generated_tokens)),
  ]);
  if (previous) changes(previous, cluster).forEach(logEvent);
  previous = cluster;
}

/**
 * Leaves the last picture in place, faded.
 * @param {string} title
 * @param {string} reason
 */
export function showNoCluster(title, reason) {
  showState("bad", title);
  update(byId("summary", HTMLElement), [sentence(reason)]);
  panel.className = "stale";
}

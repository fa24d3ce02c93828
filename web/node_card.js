// One node's figures.

import { html } from "./dom.js";
import { bytes, counted, duration, linkRate, percent, readRate, sentence } from "./format.js";

/** @typedef {import("./api.js").ClusterNode} ClusterNode */

/** A node without a limit reports the largest number that there is. */
const UNLIMITED_BYTES = 2 ** 60;

/**
 * @param {string} label
 * @param {string} value
 */
export function labelled(label, value) {
  return html("div", {}, [html("dt", {}, [label]), html("dd", {}, [value])]);
}

/**
 * @param {string} label
 * @param {string} value
 * @param {number} fraction
 */
function gauge(label, value, fraction) {
  const row = labelled(label, value);
  row.style.setProperty("--filled", percent(Math.min(fraction, 1)));
  return row;
}

/** @param {ClusterNode} node */
function gauges({ planned_bytes: planned, budget_bytes: budget, compute_s: busy, wait_s: idle }) {
  const limit = budget < UNLIMITED_BYTES ? ` of ${bytes(budget)}` : "";
  const waiting = busy > 0 ? idle / (busy + idle) : 0;
  return html("dl", { class: "gauges" }, [
    gauge("Memory", bytes(planned) + limit, planned / budget),
    gauge("Waiting", busy > 0 ? percent(waiting) : "–", waiting),
  ]);
}

/** @param {ClusterNode} node */
function facts({ read_bytes_per_s: speed, link, compute_s: busy }) {
  const known = [
    speed ? `reads ${readRate(speed)}` : busy > 0 && `computed for ${duration(busy)}`,
    link.bytes_per_s && `link ${linkRate(link.bytes_per_s)}, ${duration(link.latency_s || 0)}`,
  ];
  return known.flatMap((fact) => (fact ? [html("span", {}, [sentence(fact)])] : []));
}

/** @param {[number, number]} layers */
function layerRange([first, end]) {
  return end - first === 1 ? `Layer ${first}` : `Layers ${first}–${end - 1}`;
}

/** @param {ClusterNode} node */
function role({ layers, left_out: reason, host, threads, isa }) {
  const work = layers ? layerRange(layers) : reason || "Holds no weights";
  return [sentence(work), host, counted(threads, "thread"), isa].filter(Boolean).join(" · ");
}

/** @param {import("./cluster.js").Member} member */
export function nodeCard({ name, node, colour }) {
  const title = html("h3", {}, [
    html("span", { class: "name" }, [name]),
    html("span", {}, [node ? percent(node.share) : "Lost"]),
  ]);
  if (!node) return html("li", { class: "node lost" }, [title]);
  return html("li", { class: `node ${colour}` }, [
    title,
    html("p", {}, [role(node)]),
    gauges(node),
    html("p", { class: "facts" }, facts(node)),
  ]);
}

// The picture of the cluster: nodes on a ring, each with its share, and the links between them.

import { svg } from "./dom.js";
import { percent } from "./format.js";

/** @typedef {import("./cluster.js").Member} Member */
/** @typedef {Member & {x: number, y: number}} Placed */

const RING = { x: 170, y: 95, width: 112, height: 52 };
/** With more nodes than this, there is room only for the coordinator's links, and for no names. */
const MOST_IN_DETAIL = 6;
const LONGEST_LABEL = 18;

/**
 * @param {Member[]} members
 * @returns {Placed[]}
 */
function place(members) {
  const count = members.length;
  return members.map((member, index) => {
    const angle = 2 * Math.PI * (index / count - (count === 2 ? 0.5 : 0.25));
    const x = count === 1 ? 0 : Math.cos(angle);
    // Three would leave the bottom of the ring empty.
    const y = count === 1 ? 0 : count === 3 ? Math.sign(Math.sin(angle)) : Math.sin(angle);
    return { ...member, x: RING.x + RING.width * x, y: RING.y + RING.height * y };
  });
}

/**
 * Nodes exchange activations if they share layers, or if one's layers follow the other's.
 * @param {Member} one
 * @param {Member} other
 */
function workTogether(one, other) {
  const [a, b] = [one, other].map(({ node }) => node && node.layers);
  return Boolean(a && b && a[0] <= b[1] && b[0] <= a[1]);
}

/**
 * @param {Placed} from
 * @param {Placed} to
 */
function link(from, to) {
  const kind = !to.node ? "lost" : to.node.layers ? "working" : "";
  return svg("line", { class: `link ${kind}`, x1: from.x, y1: from.y, x2: to.x, y2: to.y });
}

/**
 * @param {Placed} member
 * @param {number} radius
 * @param {boolean} detailed
 */
function disc({ name, node, colour, x, y }, radius, detailed) {
  const parts = [svg("title", {}, [name]), svg("circle", { class: "disc", r: radius })];
  if (node && node.share > 0) {
    const arc = { pathLength: 1, "stroke-dasharray": `${node.share} 1`, transform: "rotate(-90)" };
    parts.push(svg("circle", { class: "arc", r: radius, ...arc }));
  }
  if (detailed) {
    const label = name.length > LONGEST_LABEL ? `…${name.slice(1 - LONGEST_LABEL)}` : name;
    parts.push(
      svg("text", { class: "share", y: 4 }, [node ? percent(node.share) : "lost"]),
      svg("text", { class: "label", y: y < RING.y - 1 ? -radius - 8 : radius + 16 }, [label]),
    );
  }
  return svg("g", { class: node ? colour : "lost", transform: `translate(${x} ${y})` }, parts);
}

/** @param {Member[]} members The coordinator first. */
export function drawMap(members) {
  const placed = place(members);
  const detailed = placed.length <= MOST_IN_DETAIL;
  const radius = detailed ? 22 : Math.max(3, 110 / placed.length);
  const links = placed.flatMap((from, index) =>
    placed
      .slice(index + 1)
      .filter((to) => index === 0 || (detailed && workTogether(from, to)))
      .map((to) => link(from, to)),
  );
  return [...links, ...placed.map((member) => disc(member, radius, detailed))];
}

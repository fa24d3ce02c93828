// Markdown within a line: code, emphasis and links. All else, HTML included, stays text.

import { html } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {[RegExp, (match: RegExpExecArray, depth: number) => Child]} Rule */

const DEEPEST = 4;

/**
 * @param {string} address
 * @param {string} label
 * @param {number} depth
 */
function link(address, label, depth) {
  const attributes = { href: address, title: address, target: "_blank", rel: "noreferrer" };
  return html("a", attributes, renderInline(label || address, depth));
}

/**
 * @param {"strong" | "em" | "del"} tag
 * @returns {Rule[1]}
 */
function wrapIn(tag) {
  return (match, depth) => html(tag, {}, renderInline(match[1], depth + 1));
}

/**
 * The first that matches wins. Each looks only so far ahead, so that marks which never close
 * cannot stall the page. Only http and https make a link, and an image is a link too, as showing
 * it would tell another site.
 * @type {Rule[]}
 */
const RULES = [
  [/\\([!-/:-@[-`{-~])/y, (match) => match[1]],
  [/(`{1,3})(?!`)([^]{0,999}?[^`])\1(?!`)/y, (match) => html("code", {}, [match[2]])],
  [
    /!?\[([^[\]\n]{0,999})\]\((https?:\/\/(?:[^\s()]|\([^\s()]{0,99}\)){1,1999})(?: "[^"\n]*")?\)/iy,
    (match, depth) => link(match[2], match[1], depth + 1),
  ],
  [/<(https?:\/\/[^\s<>]+)>/y, (match) => link(match[1], "", DEEPEST)],
  [
    /\bhttps?:\/\/(?:[^\s<>()"]|\([^\s()]{0,99}\)){0,1999}(?:[\w/=#-]|\([^\s()]{0,99}\))/y,
    (match) => link(match[0], "", DEEPEST),
  ],
  [/\*\*(?=\S)([^]{0,999}?\S)\*\*(?!\*)/y, wrapIn("strong")],
  [/\b__(?=\S)([^]{0,999}?\S)__\b/y, wrapIn("strong")],
  [/\*(?=[^\s*])((?:[^*]|\*\*){0,999}?(?:[^\s*]|\*\*))\*(?![*\d])/y, wrapIn("em")],
  [/\b_(?=[^\s_])([^]{0,999}?[^\s_])_\b/y, wrapIn("em")],
  [/~~(?=\S)([^]{0,999}?\S)~~/y, wrapIn("del")],
];

/**
 * @param {string} text
 * @param {number} start
 * @param {number} depth
 */
function spanAt(text, start, depth) {
  for (const [pattern, render] of RULES) {
    pattern.lastIndex = start;
    const match = pattern.exec(text);
    if (match) return { child: render(match, depth), end: start + match[0].length };
  }
  return null;
}

/**
 * @param {string} text
 * @returns {Child[]}
 */
export function renderInline(text, depth = 0) {
  if (depth >= DEEPEST) return [text];
  const marks = /[\\`![<*_~]|http/g;
  const children = [];
  let done = 0;
  for (let mark = marks.exec(text); mark; mark = marks.exec(text)) {
    const span = spanAt(text, mark.index, depth);
    if (!span) continue;
    children.push(text.slice(done, mark.index), span.child);
    done = marks.lastIndex = span.end;
  }
  return [...children, text.slice(done)];
}

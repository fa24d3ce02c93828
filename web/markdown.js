// Markdown's blocks, as DOM nodes. A text may end anywhere, as it does while it streams.

import { html } from "./dom.js";
import { renderInline } from "./inline.js";

/** @typedef {{node: HTMLElement, end: number}} Block `end` is the first line after it. */
/** @typedef {(lines: string[], start: number, depth: number) => Block} BlockReader */

const DEEPEST = 8;
const FENCE = /^( *)(`{3,}|~{3,})([^`]*)$/;
const HEADING = /^ {0,3}(#{1,6}) +(.*)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)(?:[-*+]|(\d{1,9})[.)]) +/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[ |:-]+$/;

/** @param {string} line */
const indentOf = (line) => line.search(/[^ ]|$/);

/**
 * @param {string} line
 * @param {number} most
 */
const unindented = (line, most) => line.slice(Math.min(indentOf(line), most));

/**
 * The first line from `start` on that fails the test, or the number of lines.
 * @param {string[]} lines
 * @param {number} start
 * @param {(line: string, index: number) => unknown} test
 */
function skipWhile(lines, start, test) {
  let end = start;
  while (end < lines.length && test(lines[end], end)) ++end;
  return end;
}

/** @type {BlockReader} */
function readCode(lines, start) {
  const [, indent = "", fence = ""] = FENCE.exec(lines[start]) || [];
  const closing = new RegExp(`^\\s*${fence}+\\s*$`);
  const end = skipWhile(lines, start + 1, (line) => !closing.test(line));
  const code = lines.slice(start + 1, end).map((line) => unindented(line, indent.length));
  const node = html("pre", { tabindex: "0" }, [html("code", {}, [code.join("\n")])]);
  return { node, end: end + 1 };
}

/** @type {BlockReader} */
function readHeading(lines, start) {
  const [, marks = "", title = ""] = HEADING.exec(lines[start]) || [];
  // The page's own headings take the first two levels.
  return { node: html(marks.length < 3 ? "h3" : "h4", {}, renderInline(title)), end: start + 1 };
}

/** @type {BlockReader} */
function readQuote(lines, start, depth) {
  const end = skipWhile(lines, start, (line) => QUOTE.test(line));
  const quoted = lines.slice(start, end).map((line) => line.replace(QUOTE, ""));
  return { node: html("blockquote", {}, readBlocks(quoted, depth + 1)), end };
}

/** @type {BlockReader} */
function readList(lines, start, depth) {
  const [, indent = "", first = ""] = ITEM.exec(lines[start]) || [];
  const node = first ? html("ol", { start: first }) : html("ul");
  /** @param {string} line */
  const isWithinItem = (line) => !line.trim() || indentOf(line) > indent.length + 1;
  let end = start;
  while (end < lines.length && !RULE.test(lines[end])) {
    const item = ITEM.exec(lines[end]);
    if (!item || Boolean(item[2]) !== Boolean(first)) break;
    const next = skipWhile(lines, end + 1, isWithinItem);
    const rest = lines.slice(end + 1, next).map((line) => unindented(line, item[0].length));
    node.append(html("li", {}, readBlocks([lines[end].slice(item[0].length), ...rest], depth + 1)));
    end = next;
  }
  return { node, end };
}

/**
 * @param {string} line
 * @param {"th" | "td"} tag
 */
function tableRow(line, tag) {
  const cells = line.trim().replace(/^\|/, "").match(/(?:\\.|[^|])+\|?|\|/g) || [];
  const texts = cells.map((cell) => cell.replace(/\|$/, "").replace(/\\\|/g, "|").trim());
  return html("tr", {}, texts.map((text) => html(tag, {}, renderInline(text))));
}

/** @type {BlockReader} */
function readTable(lines, start) {
  const end = skipWhile(lines, start + 2, (line) => line.includes("|"));
  const rows = lines.slice(start + 2, end).map((line) => tableRow(line, "td"));
  return { node: html("table", { tabindex: "0" }, [tableRow(lines[start], "th"), ...rows]), end };
}

/** @type {BlockReader} */
function readParagraph(lines, start, depth) {
  const end = skipWhile(lines, start + 1, (line, i) => line.trim() && !readerAt(lines, i, depth));
  const text = lines.slice(start, end).join("\n").trim();
  return { node: html("p", {}, renderInline(text)), end };
}

/**
 * @param {string[]} lines
 * @param {number} start
 * @param {number} depth
 * @returns {BlockReader | null} Null for a line of a paragraph.
 */
function readerAt(lines, start, depth) {
  const line = lines[start];
  if (depth >= DEEPEST) return null;
  if (FENCE.test(line)) return readCode;
  if (HEADING.test(line)) return readHeading;
  if (RULE.test(line)) return () => ({ node: html("hr"), end: start + 1 });
  if (QUOTE.test(line)) return readQuote;
  if (ITEM.test(line)) return readList;
  return line.includes("|") && TABLE_RULE.test(lines[start + 1] || "") ? readTable : null;
}

/**
 * @param {string[]} lines
 * @param {number} depth
 */
function readBlocks(lines, depth) {
  const nodes = [];
  let end = 0;
  for (;;) {
    const start = skipWhile(lines, end, (line) => !line.trim());
    if (start >= lines.length) return nodes;
    const block = (readerAt(lines, start, depth) || readParagraph)(lines, start, depth);
    nodes.push(block.node);
    end = block.end;
  }
}

/** @param {string} text */
export function renderMarkdown(text) {
  return readBlocks(text.split(/\r?\n/), 0);
}

// One answer of the model on the page: its reasoning, its text, its speed and how it ended.

import { html, update } from "./dom.js";
import { counted, duration, figure, sentence } from "./format.js";
import { renderMarkdown } from "./markdown.js";

export class Reply {
  constructor() {
    this.content = "";
    this.reasoning = "";
    this.ending = "";
    /** @type {number[]} When each piece came, in milliseconds. A piece is about a token. */
    this.arrivals = [];
    /** @type {import("./api.js").Timings | undefined} */
    this.timings = undefined;

    this.thoughts = html("div", { class: "prose" });
    const summary = html("summary", {}, ["Reasoning"]);
    this.details = html("details", { class: "reasoning", hidden: "" }, [summary, this.thoughts]);
    this.answer = html("div", { class: "prose answer" });
    this.footer = html("footer");
    const attributes = { class: "reply", "aria-label": "Answer", "aria-busy": "true" };
    this.element = html("article", attributes, [this.details, this.answer, this.footer]);
  }

  /** @param {import("./api.js").Chunk} chunk */
  add(chunk) {
    this.timings = chunk.timings;
    for (const { delta, finish_reason: reason } of chunk.choices) {
      if (delta.content || delta.reasoning_content) this.arrivals.push(performance.now());
      // Reasoning is open while it is all there is, and the reader's to open afterwards.
      if (delta.reasoning_content && !this.reasoning) this.details.open = true;
      if (delta.content && !this.content) this.details.open = false;
      this.reasoning += delta.reasoning_content || "";
      this.content += delta.content || "";
      if (reason === "length") this.ending = "Cut off at the length limit";
    }
  }

  draw() {
    this.details.hidden = !this.reasoning.trim();
    update(this.thoughts, renderMarkdown(this.reasoning));
    update(this.answer, renderMarkdown(this.content));
    update(this.footer, [[...this.speed(), this.ending].filter(Boolean).join(" · ")]);
  }

  /** The server's own figures once they have come; until then, what the page has seen. */
  speed() {
    if (this.timings) {
      const { predicted_n: tokens, predicted_per_second: rate, prompt_ms: wait } = this.timings;
      const pace = rate > 0 ? `${figure(rate)} tokens/s` : "";
      return [pace, counted(tokens, "token"), `prompt in ${duration(wait / 1000)}`];
    }
    const gaps = this.arrivals.length - 1;
    const seconds = (this.arrivals[gaps] - this.arrivals[0]) / 1000;
    return seconds > 0.25 ? [`${figure(gaps / seconds)} tokens/s`] : [];
  }

  /**
   * @param {string} message
   * @param {() => void} retry
   */
  fail(message, retry) {
    const button = html("button", { type: "button", class: "retry" }, ["Try again"]);
    button.addEventListener("click", retry);
    const text = html("span", {}, [sentence(message)]);
    this.footer.before(html("div", { class: "error", role: "alert" }, [text, button]));
  }

  finish() {
    this.draw();
    this.element.setAttribute("aria-busy", "false");
  }
}

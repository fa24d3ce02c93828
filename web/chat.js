// The conversation: what is typed, sent, stopped and forgotten.

import { streamChat } from "./api.js";
import { byId, html } from "./dom.js";
import { Reply } from "./reply.js";

const scroller = byId("scroller", HTMLElement);
const turns = byId("turns", HTMLElement);
const input = byId("message", HTMLTextAreaElement);
const sendButton = byId("send", HTMLButtonElement);
const announcer = byId("announcer", HTMLElement);

/** @type {import("./api.js").Message[]} */
let messages = [];
/** @type {AbortController | null} Set while an answer is under way. */
let answering = null;

/**
 * Keeps the end in view, unless the reader has scrolled away from it.
 * @param {() => void} change
 */
function following(change) {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
  change();
  if (atEnd) scroller.scrollTop = scroller.scrollHeight;
}

/** @param {AbortController | null} controller */
function setAnswering(controller) {
  answering = controller;
  sendButton.textContent = controller ? "Stop" : "Send";
}

/**
 * @param {Reply} reply
 * @param {AsyncIterable<import("./api.js").Chunk>} chunks
 */
async function receive(reply, chunks) {
  let frame = 0;
  for await (const chunk of chunks) {
    reply.add(chunk);
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => following(() => reply.draw()));
  }
}

/**
 * The turn joins the conversation only if it gets some answer and does not fail, as many chat
 * templates insist that the roles alternate.
 * @param {string} content
 */
async function ask(content) {
  const conversation = messages;
  const question = html("article", { class: "question", "aria-label": "You" }, [content]);
  const reply = new Reply();
  const retry = () => {
    question.remove();
    reply.element.remove();
    input.focus();
    ask(content);
  };
  for (const button of turns.querySelectorAll(".retry")) button.remove();
  turns.append(question, reply.element);
  scroller.scrollTop = scroller.scrollHeight;

  const controller = new AbortController();
  setAnswering(controller);
  let failure = "";
  try {
    await receive(reply, streamChat([...messages, { role: "user", content }], controller.signal));
  } catch (error) {
    if (controller.signal.aborted) reply.ending = "Stopped";
    else failure = error instanceof Error ? error.message : `${error}`;
  }
  setAnswering(null);
  following(() => {
    if (failure) reply.fail(failure, retry);
    reply.finish();
  });
  if (failure || !reply.content) return;
  conversation.push({ role: "user", content }, { role: "assistant", content: reply.content });
  if (conversation === messages) announcer.textContent = reply.answer.innerText;
}

function fitInput() {
  input.style.height = "auto";
  input.style.height = `${input.scrollHeight}px`;
}

function send() {
  const content = input.value.trim();
  if (answering || !content) return;
  input.value = "";
  fitInput();
  ask(content);
}

function stop() {
  if (answering) answering.abort();
}

function startAnew() {
  stop();
  messages = [];
  turns.replaceChildren();
  announcer.replaceChildren();
  input.focus();
}

export function startChat() {
  byId("composer", HTMLFormElement).addEventListener("submit", (event) => {
    event.preventDefault();
    if (answering) stop();
    else send();
  });
  byId("new-chat", HTMLButtonElement).addEventListener("click", startAnew);
  input.addEventListener("input", fitInput);
  input.addEventListener("keydown", (event) => {
    // A phone's keyboard has no Shift+Enter, so there Enter adds a line.
    const addsLine = event.shiftKey || matchMedia("(pointer: coarse)").matches;
    if (event.key !== "Enter" || event.isComposing || addsLine) return;
    event.preventDefault();
    send();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !event.isComposing) stop();
  });
}

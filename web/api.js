// Talks to the server. Paths are relative, so the page also works in a folder behind a proxy.

/**
 * @typedef {object} ClusterNode
 * @property {string} name
 * @property {string} host
 * @property {string} isa
 * @property {number} threads
 * @property {[number, number] | null} layers The first, and one past the last.
 * @property {string | null} left_out
 * @property {number} share
 * @property {number} budget_bytes
 * @property {number} planned_bytes
 * @property {number} compute_s
 * @property {number} wait_s
 * @property {number | null} read_bytes_per_s
 * @property {{latency_s: number | null, bytes_per_s: number | null}} link
 *
 * @typedef {object} Cluster
 * @property {string} status
 * @property {string | null} problem
 * @property {string} model
 * @property {string} split
 * @property {number} context
 * @property {number} running
 * @property {number} waiting
 * @property {number} pages
 * @property {number} pages_in_use
 * @property {number} generated_tokens
 * @property {number} recoveries
 * @property {string[]} lost_nodes
 * @property {ClusterNode[]} nodes The coordinator first.
 *
 * @typedef {{role: "user" | "assistant", content: string}} Message
 * @typedef {{content?: string, reasoning_content?: string}} Delta
 * @typedef {{predicted_n: number, predicted_per_second: number, prompt_ms: number}} Timings
 * @typedef {{choices: {delta: Delta, finish_reason?: string}[], timings?: Timings}} Chunk
 */

export class KeyError extends Error {}

const CLUSTER_TIMEOUT_MS = 10000;
let key = "";

/** @param {string} text */
export function setKey(text) {
  // A header holds bytes, not characters.
  key = String.fromCharCode(...new TextEncoder().encode(text));
}

/**
 * @param {string} path
 * @param {RequestInit} options
 */
async function request(path, options) {
  const headers = new Headers({ "Content-Type": "application/json" });
  if (key) headers.set("Authorization", `Bearer ${key}`);
  const response = await fetch(path, { ...options, headers, cache: "no-store" }).catch(() => {
    throw new Error("The server does not answer. Check that it is running.");
  });
  if (response.ok) return response;
  if (response.status === 401) throw new KeyError("The server wants an API key. Enter it above.");
  const { error } = await response.json().catch(() => ({}));
  throw new Error((error && error.message) || `The server answered ${response.status}.`);
}

/** @returns {Promise<Cluster>} */
export async function fetchCluster() {
  const patience = new AbortController();
  setTimeout(() => patience.abort(), CLUSTER_TIMEOUT_MS);
  return (await request("cluster", { signal: patience.signal })).json();
}

/**
 * Ends early, without an error, if the connection breaks.
 * @param {Response} response
 */
async function* linesOf(response) {
  if (!response.body) return;
  const reader = response.body.getReader();
  const decoder = new TextDecoder();
  let rest = "";
  for (;;) {
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    if (!value) return;
    const lines = (rest + decoder.decode(value, { stream: true })).split("\n");
    rest = lines.pop() || "";
    yield* lines;
  }
}

/**
 * Throws unless the answer came to its end.
 * @param {Message[]} messages
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Chunk>}
 */
export async function* streamChat(messages, signal) {
  const body = JSON.stringify({ messages, stream: true, stream_options: { include_usage: true } });
  const response = await request("v1/chat/completions", { method: "POST", body, signal });
  for await (const line of linesOf(response)) {
    if (!line.startsWith("data: ")) continue;
    const data = line.slice("data: ".length).trim();
    if (data === "[DONE]") return;
    const event = JSON.parse(data);
    if (event.error) throw new Error(event.error.message);
    yield event;
  }
  throw new Error("The connection broke before the answer ended.");
}

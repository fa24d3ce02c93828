// Asks for the API key. The tab remembers it until it is closed.

import { setKey } from "./api.js";
import { byId } from "./dom.js";

const STORED_AS = "caravan.key.1";
const form = byId("key-form", HTMLFormElement);
const input = byId("key", HTMLInputElement);
let offered = false;

/** A browser that blocks cookies refuses its storage too. */
function storage() {
  try {
    return sessionStorage;
  } catch (error) {
    return null;
  }
}

export function recallKey() {
  const stored = storage();
  setKey((stored && stored.getItem(STORED_AS)) || "");
}

/** @returns {Promise<void>} Resolves once a key has been entered. */
export function askForKey() {
  const request = offered ? "That key was refused. Try another" : "This server wants an API key";
  byId("key-label", HTMLElement).textContent = request;
  form.hidden = false;
  input.focus();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      const key = input.value.trim();
      const stored = storage();
      setKey(key);
      if (stored) stored.setItem(STORED_AS, key);
      offered = true;
      form.reset();
      form.hidden = true;
      byId("message", HTMLElement).focus();
      resolve();
    };
  });
}

// Asks for the token, and keeps it for this tab.

import { byId, inputById } from "./dom.js";

/** Two installations may share an origin, under different path prefixes. */
const KEPT_AS = `token ${location.pathname}`;

const login = /** @type {HTMLDialogElement} */ (byId("login"));
byId("no-token").addEventListener("click", () => login.close());
login.addEventListener("submit", () => sessionStorage.setItem(KEPT_AS, inputById("token").value.trim()));

/**
 * The value of the `Authorization` header, if there is a token. A header holds bytes, not text.
 * @returns {string | null}
 */
export function authorization() {
  const token = sessionStorage.getItem(KEPT_AS);
  return token && `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;
}

/** Shows the prompt above the page, and leaves the keyboard where it is. */
export function offerPrompt() {
  if (login.open) return;
  byId("wrong-token").hidden = !authorization();
  inputById("token").value = "";
  login.returnValue = "";
  login.open = true;
}

/**
 * Shows the prompt in front of everything. Requests that are refused together share it.
 * @returns {Promise<boolean>} Whether a token was entered.
 */
export async function askForToken() {
  if (!login.matches(":modal")) {
    offerPrompt();
    login.open = false;
    login.showModal();
  }
  await new Promise((closed) => login.addEventListener("close", closed, { once: true }));
  return Boolean(login.returnValue);
}

/** @param {() => void} listener */
export function whenTokenIsEntered(listener) {
  login.addEventListener("close", () => login.returnValue && listener());
}

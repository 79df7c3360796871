// The dialog that adds, edits or deletes a hotel.

import { byId, inputById, make } from "./dom.js";
import { Conflict, Draft } from "./draft.js";
import { BOXES, tidy, wrongFields } from "./fields.js";
import { say } from "./words.js";

/** @import { Refusal } from "./api.js" */
/** @import { Action, Id, Outcome, Texts } from "./types" */

/** @type {Record<number, import("./words.js").Phrase>} */
const MEANINGS = { 404: "gone", 412: "changed" };

const dialog = /** @type {HTMLDialogElement} */ (byId("editor"));
const box = (/** @type {string} */ name) => inputById(`hotel-${name}`);
const typed = () => tidy((name) => box(name).value, box("isAD").checked);

/**
 * The dialog may be closed, and opened for another hotel, while a request is under way.
 * @type {Draft | undefined}
 */
let current;

function drawBoxes() {
  const boxes = BOXES.map(([name, rule, limit, placeholder = ""]) => {
    const required = rule !== "optionalRule";
    const input = Object.assign(make("input", ""), { id: `hotel-${name}`, required, placeholder, autocomplete: "off" });
    input.addEventListener("input", () => input.removeAttribute("aria-invalid"));
    const title = make("span", "", say(name), !required && make("small", "", ` ${say("optional")}`));
    return make("div", name, make("label", "", title, input, make("span", "fault", say(rule, limit))));
  });
  const advert = Object.assign(make("input", ""), { id: "hotel-isAD", type: "checkbox" });
  byId("fields").replaceChildren(...boxes, make("div", "isAD", make("label", "", advert, say("isAD"))));
}

/** @param {Texts} texts */
function fill(texts) {
  for (const [name, text] of Object.entries(texts)) Object.assign(box(name), name === "isAD" ? { checked: text === "true" } : { value: text });
  if (current?.action === "remove") byId("question").textContent = say("question", box("name").value);
}

/** @param {string[]} names */
function markWrong(names) {
  for (const name of names) box(name).ariaInvalid = "true";
  box(names[0]).focus();
  return say("invalid");
}

/**
 * Takes in the other person's changes, and offers both values where the user changed the field too.
 * @param {Conflict} conflict
 */
function offerChoices({ theirs, mine }) {
  for (const earlier of dialog.querySelectorAll(".choice")) earlier.remove();
  for (const name of Object.keys(theirs)) {
    const option = (/** @type {"mine" | "theirs"} */ whose, /** @type {string} */ text) => {
      const radio = { type: "radio", name: `choice-${name}`, checked: whose === "mine", onclick: () => fill({ [name]: text }) };
      return make("label", whose, Object.assign(make("input", ""), radio), say(whose, text || say("blank")));
    };
    if (name in mine) box(name).closest("div")?.append(make("fieldset", "choice", option("mine", mine[name]), option("theirs", theirs[name])));
    else fill({ [name]: theirs[name] });
  }
  return say(dialog.querySelector(".choice") ? "choose" : "changed");
}

/** @param {Refusal | Conflict} error */
function explain(error) {
  if (error instanceof Conflict) return say("changed");
  if (error.field === "Idempotency-Key") return say("alreadyAdded");
  return error.status in MEANINGS ? say(MEANINGS[error.status]) : error.message;
}

/**
 * The message takes room from the fields, so they are scrolled once it is there.
 * @param {string} message
 */
function warn(message) {
  byId("refusal").textContent = message;
  (dialog.querySelector("[aria-invalid]") ?? dialog.querySelector(".choice"))?.closest("div")?.scrollIntoView({ block: "nearest" });
}

/** @param {Refusal | Conflict} error */
function show(error) {
  if (error instanceof Conflict) warn(offerChoices(error));
  else warn(BOXES.some(([name]) => name === error.field) ? markWrong([error.field]) : explain(error));
}

/** @param {boolean} busy */
function setBusy(busy) {
  const [phrase, className] = current?.action === "remove" ? [say("remove"), "primary danger"] : [say("save"), "primary"];
  // A button that is really disabled would drop the keyboard's focus.
  Object.assign(byId("save"), { className, ariaDisabled: `${busy}`, textContent: busy ? say("saving") : phrase });
}

/** @param {Event} event */
function keepUnsaved(event) {
  const untouched = { ...tidy(() => "", false), ...current?.stored };
  if (Object.entries(typed()).every(([name, text]) => text === untouched[name])) return;
  event.preventDefault();
  byId("refusal").textContent = say("unsaved");
}

byId("cancel").addEventListener("click", () => dialog.close());
dialog.addEventListener("cancel", keepUnsaved);
// A browser lets a page refuse only the first `cancel`, so the key itself is stopped too.
dialog.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.isComposing) keepUnsaved(event);
});

/**
 * @param {Action} action
 * @param {Id | null} id
 * @param {(outcome: Outcome) => void} done
 * @param {(message: string) => void} failed Told of a failure while the dialog is not there to show it.
 */
export async function openEditor(action, id, done, failed) {
  const draft = new Draft(action, id);
  current = draft;
  const isShowing = () => draft === current && dialog.open;
  const report = (/** @type {Refusal | Conflict} */ error) => (isShowing() ? show(error) : failed(explain(error)));
  const isLoaded = id === null || (await draft.load().then(() => true, report));
  if (!isLoaded || draft !== current) return;

  drawBoxes();
  byId("fields").hidden = action === "remove";
  byId("editor-title").textContent = say(action);
  for (const text of ["question", "refusal"]) byId(text).textContent = "";
  fill(draft.stored);
  setBusy(false);
  byId("hotel").onsubmit = async (event) => {
    event.preventDefault();
    if (byId("save").ariaDisabled === "true") return;
    // An adopted hotel may break the rules in fields that the user leaves alone.
    const wrong = wrongFields(draft.changes(typed()));
    if (wrong.length) return warn(markWrong(wrong));
    setBusy(true);
    byId("refusal").textContent = "";
    await draft.save(typed()).then((outcome) => {
      if (isShowing()) dialog.close();
      done(outcome);
    }, report);
    if (draft === current) setBusy(false);
  };
  dialog.showModal();
}

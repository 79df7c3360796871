// One attempt to add, edit or delete a hotel, through retries and other people's edits.

import { call, Refusal } from "./api.js";
import { fromApi, toApi } from "./fields.js";

/** @import { Action, Answer, Fields, Id, Outcome, Texts, Written } from "./types" */

const METHODS = { add: "POST", edit: "PATCH", remove: "DELETE" };

/** Someone else has changed the hotel, so nothing was written. */
export class Conflict extends Error {
  /**
   * @param {Texts} theirs The fields that they changed.
   * @param {Texts} mine The fields that the user changed.
   */
  constructor(theirs, mine) {
    super();
    this.theirs = theirs;
    this.mine = mine;
  }
}

/**
 * @param {Texts} texts
 * @param {(name: string) => boolean} isWanted
 * @returns {Texts}
 */
const only = (texts, isWanted) => Object.fromEntries(Object.entries(texts).filter(([name]) => isWanted(name)));

export class Draft {
  /** Every attempt carries the same key, so a retry cannot add a second hotel. */
  key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  /** @type {Texts} */
  stored = {};
  etag = "";
  /**
   * Changes that got no answer, and so may have been written.
   * @type {Texts[]}
   */
  unanswered = [];

  /**
   * @param {Action} action
   * @param {Id | null} id
   */
  constructor(action, id) {
    this.action = action;
    this.id = id;
    this.path = id === null ? "hotel" : `hotel/${id}`;
  }

  /** Reads from MySQL, since the index may be behind and has no ETag. */
  async load() {
    const { body, etag } = await call("GET", this.path);
    [this.stored, this.etag] = [fromApi(/** @type {Fields} */ (body)), etag];
  }

  /** @param {Texts} typed */
  changes(typed) {
    return only(typed, (name) => typed[name] !== this.stored[name]);
  }

  /**
   * @param {Texts} typed
   * @returns {Promise<Outcome>}
   */
  async save(typed) {
    try {
      return await this.send(typed);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.status === 412) return this.send(await this.merge(typed));
      // The hotel is gone as the user wished, perhaps by an attempt whose answer was lost.
      if (error.status === 404 && this.action === "remove") return this.outcome(typed, { pending: ["search"] }, 0);
      throw error;
    }
  }

  /** @param {Texts} typed */
  async send(typed) {
    const changes = this.changes(typed);
    const headers = { "idempotency-key": this.key, ...(this.etag && { "if-match": this.etag }) };
    try {
      /** @type {Answer<Written | null>} */
      const { body, ms } = await call(METHODS[this.action], `${this.path}?wait=true`, this.action === "remove" ? undefined : toApi(changes), headers);
      return this.outcome(typed, body ?? {}, ms);
    } catch (error) {
      if (error instanceof Refusal && error.isUnanswered) this.unanswered.push(changes);
      throw error;
    }
  }

  /**
   * Reads the hotel again, and lays the user's changes over it. That is a conflict unless all that
   * has changed is the user's own doing, or all that the user wants is already there.
   * @param {Texts} typed
   * @returns {Promise<Texts>}
   */
  async merge(typed) {
    const before = this.stored;
    await this.load();
    const [now, attempts] = [this.stored, this.unanswered.splice(0)];
    const mine = only(typed, (name) => typed[name] !== before[name] || attempts.some((sent) => name in sent));
    const theirs = only(now, (name) => [before, typed, ...attempts].every((known) => known[name] !== now[name]));
    const isEmpty = (/** @type {Texts} */ texts) => !Object.keys(texts).length;
    if (isEmpty(theirs) || (this.action === "edit" && isEmpty(this.changes(mine)))) return { ...now, ...mine };
    throw new Conflict(theirs, mine);
  }

  /**
   * @param {Texts} typed
   * @param {Written} written
   * @param {number} ms
   * @returns {Outcome}
   */
  outcome({ name }, { id, hotels, pending = [], unavailable = [] }, ms) {
    return { action: this.action, id: this.id ?? id ?? hotels?.[0].id ?? "", name, ms, pending, unavailable };
  }
}

// Talks to `supervise web`: single requests, and the stream of events, which mends itself.

import { recall, remember } from "./storage.js";

const API = "/supervise";
const SILENCE_MS = 15000;
const FIRST_RETRY_MS = 300;
const LAST_RETRY_MS = 3000;
const MOST_KEYS = 50;
// "svk_Zq7-Zq7_Zq7Zq7Zq7Zq7Zq7Z"
const KEY = /^[\w-]{24,64}$/;
// 'event: beat\ndata: null'
const EVENT = /^event: (\w+)\ndata: (.*)$/;

export class Refusal extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

/** Keeps a link's key. The browser has the rights of all the links that it has opened. */
export function addKey(key) {
  if (key && KEY.test(key)) remember("keys", [...new Set([key, ...(recall("keys") ?? [])])].slice(0, MOST_KEYS));
}

/** A GET, or with a `body` a POST. Throws a Refusal, whose message is for the user. */
export async function request(path, body) {
  const response = await ask(path, body ? { method: "POST", body: JSON.stringify(body) } : {});
  return response.json().catch(unreachable);
}

async function ask(path, options) {
  const headers = { "Content-Type": "application/json", "Supervise-Keys": (recall("keys") ?? []).join(" ") };
  const response = await fetch(API + path, { ...options, headers }).catch(unreachable);
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  throw new Refusal(answer.error ?? `The server answered ${response.status}.`, response.status);
}

function unreachable() {
  throw new Refusal("The server cannot be reached. Try again once the page is live.");
}

/** Gives the name and the value of each server-sent event. An EventSource could not send our keys. */
async function* eventsIn(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const { done, value } = await reader.read().catch(unreachable);
    if (done) return;
    const events = (unfinished + value).split("\n\n");
    unfinished = events.pop();
    for (const [, name, data] of events.map((text) => text.match(EVENT))) yield [name, JSON.parse(data)];
  }
}

/** Follows the board and at most one session. `handlers` has a function for each event, and `offline` and `locked`. */
export class Stream {
  #handlers;
  #sessionId = "";
  #hasEntered = false;
  #connection = null;
  #timer = null;
  #retryMs = FIRST_RETRY_MS;

  constructor(handlers) {
    this.#handlers = handlers;
    document.addEventListener("visibilitychange", () => this.#connect());
    addEventListener("online", () => this.#connect());
  }

  follow(sessionId) {
    this.#sessionId = sessionId;
    this.#connect();
  }

  #close() {
    this.#connection?.abort();
    clearTimeout(this.#timer);
  }

  async #connect() {
    this.#close();
    // A sleeping phone's connection dies unnoticed, and a browser allows only six to one server.
    if (document.hidden) return;
    const { signal } = (this.#connection = new AbortController());
    this.#expectNews();
    try {
      await this.#listen(signal);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.status === 401 && !signal.aborted) {
        this.#close();
        this.#handlers.locked(error.message);
      }
    }
    if (!signal.aborted) this.#retry();
  }

  async #listen(signal) {
    if (!this.#hasEntered) addKey((await request("/enter", {})).key);
    this.#hasEntered = true;
    const response = await ask(`/events?session=${encodeURIComponent(this.#sessionId)}`, { signal });
    for await (const [name, value] of eventsIn(response)) {
      if (signal.aborted) return;
      this.#retryMs = FIRST_RETRY_MS;
      this.#expectNews();
      this.#handlers[name]?.(value);
    }
  }

  #expectNews() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#retry(), SILENCE_MS);
  }

  #retry() {
    this.#close();
    this.#handlers.offline();
    this.#timer = setTimeout(() => this.#connect(), this.#retryMs);
    this.#retryMs = Math.min(this.#retryMs * 2, LAST_RETRY_MS);
  }
}

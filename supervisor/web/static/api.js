// Talks to `supervise web`: single requests, and the stream of events, which mends itself.

import { recall, remember } from "./storage.js";

const API = "/supervise";
const SILENCE_MS = 10000;
const WATCH_MS = 500;
const ANSWER_SECONDS = 20;
// A diff of a large project takes a while, and no button waits for it.
const READ_SECONDS = 160;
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

  /** With no answer from the server, nothing says whether it did what it was asked. */
  get mayHaveArrived() {
    return this.status === 0;
  }
}

/** Keeps a link's key. The browser has the rights of all the links that it has opened. */
export function addKey(key) {
  if (key && KEY.test(key)) remember("keys", [...new Set([key, ...(recall("keys") ?? [])])].slice(0, MOST_KEYS));
}

/** A GET, or with a `body` a POST. Throws a Refusal, whose message is for the user. */
export async function request(path, body) {
  const signal = AbortSignal.timeout(1000 * (body ? ANSWER_SECONDS : READ_SECONDS));
  try {
    const response = await ask(path, body ? { signal, method: "POST", body: JSON.stringify(body) } : { signal });
    return await response.json().catch(unreachable);
  } catch (refusal) {
    if (!body || refusal.status) throw refusal;
    const cause = signal.aborted ? `No answer came in ${ANSWER_SECONDS} seconds` : "The server cannot be reached";
    throw new Refusal(`${cause}, so this may not have gone through.`);
  }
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
  /** By the clock, since timers stand still while a computer sleeps. */
  #newsIsDueAt = Infinity;

  constructor(handlers) {
    this.#handlers = handlers;
    const wake = () => {
      handlers.offline();
      this.#connect();
    };
    document.addEventListener("visibilitychange", wake);
    addEventListener("online", wake);
    setInterval(() => Date.now() > this.#newsIsDueAt && this.#retry(), WATCH_MS);
  }

  follow(sessionId) {
    this.#sessionId = sessionId;
    this.#connect();
  }

  #close() {
    this.#connection?.abort();
    clearTimeout(this.#timer);
    this.#newsIsDueAt = Infinity;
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
    this.#newsIsDueAt = Date.now() + SILENCE_MS;
  }

  #retry() {
    this.#close();
    this.#handlers.offline();
    this.#timer = setTimeout(() => this.#connect(), this.#retryMs);
    this.#retryMs = Math.min(this.#retryMs * 2, LAST_RETRY_MS);
  }
}

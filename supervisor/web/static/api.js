// Talks to `supervise web`: single requests, and the stream of events, which mends itself.

const API = "/supervise";
const EVENTS = ["hello", "board", "session", "feed", "screen", "beat"];
const SILENCE_MS = 15000;
const FIRST_RETRY_MS = 300;
const LAST_RETRY_MS = 3000;

export class Refusal extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

/** A GET, or with a `body` a POST. Throws a Refusal, whose message is for the user. */
export async function request(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  let response;
  try {
    response = await fetch(API + path, body ? post : {});
  } catch {
    throw new Refusal("The server cannot be reached. Try again once the page is live.");
  }
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Refusal(answer.error ?? `The server answered ${response.status}.`, response.status);
  return answer;
}

const isLockedOut = (error) => error.status === 401 || error.status === 429;

/** Follows the board and at most one session. `handlers` has a function for each event, and `offline` and `locked`. */
export class Stream {
  #handlers;
  #sessionId = "";
  #secret = null;
  #source = null;
  #timer = null;
  #attempt = 0;
  #retryMs = FIRST_RETRY_MS;

  constructor(handlers) {
    this.#handlers = handlers;
    // A sleeping phone's connection dies unnoticed, and a browser allows only six to one server.
    document.addEventListener("visibilitychange", () => (document.hidden ? this.#close() : this.#connect()));
    addEventListener("online", () => this.#connect());
  }

  /** `secret` is a link's, to swap for the cookie first. */
  follow(sessionId, secret) {
    this.#sessionId = sessionId;
    this.#secret = secret ?? this.#secret;
    this.#connect();
  }

  #close() {
    this.#attempt += 1;
    this.#source?.close();
    clearTimeout(this.#timer);
  }

  async #connect() {
    this.#close();
    const attempt = this.#attempt;
    this.#expectNews();
    try {
      // An EventSource does not tell a refusal from a server that is away.
      await (this.#secret ? request("/enter", { secret: this.#secret }) : request("/access"));
    } catch (error) {
      if (attempt !== this.#attempt) return;
      if (!isLockedOut(error)) return this.#retry();
      this.#close();
      this.#secret = null;
      return this.#handlers.locked(error.message);
    }
    if (attempt !== this.#attempt) return;
    this.#secret = null;
    this.#source = new EventSource(`${API}/events?session=${encodeURIComponent(this.#sessionId)}`);
    this.#source.onerror = () => this.#retry();
    for (const name of EVENTS) {
      this.#source.addEventListener(name, (event) => {
        this.#retryMs = FIRST_RETRY_MS;
        this.#expectNews();
        this.#handlers[name]?.(JSON.parse(event.data));
      });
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

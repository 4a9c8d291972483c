// The line above a field that says why something was not done, for as long as that is true.

import { fill, prose } from "./dom.js";

const LIVE_AGAIN = "The page is live again, and the agent still waits for you.";

export class Refusals {
  #node;
  #isAboutTheConnection = false;

  /** A refusal goes once the words in `field` change. */
  constructor(node, field) {
    this.#node = node;
    field.addEventListener("input", () => this.clear());
    addEventListener("reconnect", () => this.#isAboutTheConnection && this.show({ message: LIVE_AGAIN }));
  }

  /** `status` is 0 if the server gave no answer. */
  show({ message, status }) {
    this.#isAboutTheConnection = status === 0;
    fill(this.#node, prose(message));
  }

  clear() {
    this.#isAboutTheConnection = false;
    fill(this.#node);
  }
}

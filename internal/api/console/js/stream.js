// Follows /v1/events. It uses fetch because EventSource cannot send a token.

import { open } from "./api.js";

// The server writes at least every 5 s, so a longer silence is a dead connection.
const SILENCE_MS = 15_000;
const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 4000;

// Stream keeps its cursor while it is stopped or cut off, and goes on from there,
// at whichever node answers: no event is missed, and none comes twice.
export class Stream {
  connected = false;
  #cursor = "";
  #connection = null;
  #timer = 0;
  #retryMs = FIRST_RETRY_MS;
  #onEvent;
  #onChange;

  // onChange is called when the stream connects or is cut off.
  constructor(onEvent, onChange) {
    this.#onEvent = onEvent;
    this.#onChange = onChange;
  }

  start() {
    if (!this.#connection) this.#connect();
  }

  stop() {
    clearTimeout(this.#timer);
    this.#connection?.abort();
    this.#connection = null;
    this.connected = false;
  }

  async #connect() {
    const connection = (this.#connection = new AbortController());
    try {
      await this.#read(connection);
    } catch (error) {
      // A restore begins a new history, in which the cursor means nothing.
      if (error.status === 410) this.#cursor = "";
    }
    if (connection !== this.#connection) return;
    this.#after(this.#retryMs, () => this.#connect());
    this.#retryMs = Math.min(this.#retryMs * 2, LAST_RETRY_MS);
    this.#report(false);
  }

  async #read(connection) {
    const expectMore = () => this.#after(SILENCE_MS, () => connection.abort());
    expectMore();
    const headers = { Accept: "text/event-stream", ...(this.#cursor && { "Last-Event-ID": this.#cursor }) };
    const response = await open("events", { headers, signal: connection.signal });
    const reader = response.body.getReader();
    const decoder = new TextDecoder();
    let unfinished = "";
    for (;;) {
      const { value, done } = await reader.read();
      if (done || connection.signal.aborted) return;
      expectMore();
      const messages = (unfinished + decoder.decode(value, { stream: true })).split("\n\n");
      unfinished = messages.pop();
      messages.forEach((message) => this.#take(message));
      this.#retryMs = FIRST_RETRY_MS;
      this.#report(true);
    }
  }

  #take(message) {
    const lines = message.split("\n");
    const field = (prefix) => lines.find((line) => line.startsWith(prefix))?.slice(prefix.length);
    this.#cursor = field("id: ") ?? this.#cursor;
    const data = field("data: ");
    if (data) this.#onEvent(JSON.parse(data));
  }

  #after(ms, act) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(act, ms);
  }

  #report(connected) {
    if (connected === this.connected) return;
    this.connected = connected;
    this.#onChange();
  }
}

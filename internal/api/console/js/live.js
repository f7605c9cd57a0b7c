// Keeps the open page up to date.
//
// A page is an object with:
//   load(previous)   fetches its data, given what it last returned, if anything
//   view(data)       returns its elements
//   title(data)      names it; data is null until it has loaded
//   concerns(event)  says whether an event can change it
//   pollMs           optionally, how often to load it when no event says to
//
// An event only marks the page as outdated. It is loaded and drawn at most once
// a window, so a burst of 500 presses costs what a few do.

import { Activity } from "./activity.js";
import { ApiError, now } from "./api.js";
import { Stream } from "./stream.js";

const WINDOW_MS = 500;
// Nodes and jobs change without an event.
const POLL_MS = 3000;

export class Live {
  page = null;
  data = null;
  loadedAt = 0;
  // error is why the latest load failed. The data before it stays on show.
  error = null;
  paused = false;
  activity = new Activity();

  #stream = new Stream((event) => this.#hear(event), () => this.#connectionChanged());
  #ticker = setInterval(() => this.#tick(), WINDOW_MS);
  #loading = null;
  #dueAt = 0;

  constructor(draw) {
    this.draw = draw;
    document.addEventListener("visibilitychange", this.#follow);
    this.#follow();
  }

  get connected() {
    return this.#stream.connected;
  }

  close() {
    document.removeEventListener("visibilitychange", this.#follow);
    clearInterval(this.#ticker);
    this.#stream.stop();
    this.#loading = null;
  }

  // show turns to a page, with data to stand in until its own has come.
  show(page, data = null) {
    Object.assign(this, { page, data, error: null });
    this.refresh();
    this.draw();
  }

  // refresh loads at once, even while paused, because the reader asked.
  refresh() {
    this.#load({ asked: true });
  }

  // outdate has the page loaded in the next window.
  outdate() {
    this.#dueAt = 0;
  }

  togglePause() {
    this.paused = !this.paused;
    this.#follow();
    this.draw();
  }

  // A hidden tab lets go of its stream: a browser allows six connections a host.
  get #following() {
    return !this.paused && !document.hidden;
  }

  #follow = () => (this.#following ? this.#stream.start() : this.#stream.stop());

  #hear(event) {
    this.activity.add(event);
    if (this.page.concerns(event)) this.outdate();
  }

  #connectionChanged() {
    this.outdate();
    this.draw();
  }

  #tick() {
    if (this.#following && !this.#loading && performance.now() >= this.#dueAt) this.#load({ asked: false });
  }

  async #load({ asked }) {
    this.#dueAt = performance.now() + (this.page.pollMs ?? POLL_MS);
    const loading = (this.#loading = this.page.load(this.data));
    const outcome = await loading.then((data) => ({ data, loadedAt: now(), error: null }), (error) => ({ error }));
    if (loading !== this.#loading) return;
    this.#loading = null;
    if (outcome.error && !(outcome.error instanceof ApiError)) throw outcome.error;
    if (this.paused && !asked) return;
    if (outcome.error) this.#dueAt = Math.min(this.#dueAt, performance.now() + POLL_MS);
    Object.assign(this, outcome);
    this.draw();
  }
}

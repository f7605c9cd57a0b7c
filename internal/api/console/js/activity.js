// What the event stream has brought since the console was opened.

export const CARDS_KEPT = 6;

export class Activity {
  #presses = 0;
  #latest = new Map();

  add(event) {
    // A redraw follows every change, and would hide what the change was.
    if (event.type === "card.redrawn") return;
    if (event.type === "card.pressed") this.#presses++;
    this.#latest.delete(event.card_id);
    this.#latest.set(event.card_id, event);
    if (this.#latest.size > CARDS_KEPT) this.#latest.delete(this.#latest.keys().next().value);
  }

  // snapshot has the count of presses, and the latest event of the latest cards, newest first.
  snapshot() {
    return { presses: this.#presses, latest: [...this.#latest.values()].reverse() };
  }
}

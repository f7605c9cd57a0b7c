// What the event stream has brought since the console was opened.

export const CARDS_KEPT = 6;

export class Activity {
  events = 0;
  presses = 0;
  #latest = new Map();

  add(event) {
    this.events++;
    if (event.type === "card.pressed") this.presses++;
    this.#latest.delete(event.card_id);
    this.#latest.set(event.card_id, event);
    if (this.#latest.size > CARDS_KEPT) this.#latest.delete(this.#latest.keys().next().value);
  }

  // snapshot has the counts, and the latest event of the latest cards, newest first.
  snapshot() {
    return { events: this.events, presses: this.presses, latest: [...this.#latest.values()].reverse() };
  }
}

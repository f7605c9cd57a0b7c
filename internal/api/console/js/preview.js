// Asks the server what a draft would come to, once the typing pauses.

const PAUSE_MS = 300;

export class Preview {
  // answer is that of the latest draft that was accepted, and error the latest refusal.
  answer = null;
  error = null;

  #ask;
  #draw;
  #draft;
  #timer = 0;
  #latest = 0;

  constructor(ask, draw) {
    this.#ask = ask;
    this.#draw = draw;
  }

  // follow takes null for a draft that is not worth asking about.
  follow(draft) {
    if (JSON.stringify(draft) === this.#draft) return;
    this.#draft = JSON.stringify(draft);
    clearTimeout(this.#timer);
    this.#latest++;
    if (draft) this.#timer = setTimeout(() => this.check(draft), PAUSE_MS);
    else this.answer = this.error = null;
  }

  // check asks at once, and reports whether the draft is sound and still the latest.
  async check(draft) {
    clearTimeout(this.#timer);
    const asked = ++this.#latest;
    const outcome = await this.#ask(draft).then((answer) => ({ answer, error: null }), (error) => ({ error }));
    if (asked !== this.#latest) return false;
    Object.assign(this, outcome);
    this.#draw();
    return !this.error;
  }
}

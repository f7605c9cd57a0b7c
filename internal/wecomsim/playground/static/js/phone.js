// The simulated phones: one for each person's messages from the app, and one for
// the group chat, which can be seen as any of them.

import { act } from "./api.js";
import { drawCard } from "./card.js";
import { button, h, onChange } from "./dom.js";
import { Feed } from "./feed.js";
import { say } from "./language.js";
import { duration, Note } from "./note.js";

class Phone {
  group = false;
  owner = h("div.owner");
  note = new Note();

  constructor(id, user, title) {
    this.user = user;
    this.feed = new Feed(title, (message) => this.drawMessage(message));
    this.screen = h("div.screen", h("div.title-bar", title), this.feed.element);
    this.element = h("section.phone", { id }, this.owner, this.screen, this.note.element);
  }

  drawMessage({ card, sender, text }) {
    if (card) return h("div.message", drawCard(card, (key, selections) => this.press(card, key, selections), (url) => this.opener(url)));
    // The bot writes Markdown, and uses only its code spans.
    const parts = text.split("`").map((part, i) => (i % 2 === 1 ? h("code", part) : part));
    return h("div.message", h("p.sender", sender ?? "dibs"), h("p.bubble", parts));
  }

  press(card, key, selections) {
    const { group, user } = this;
    return this.note.attempt(async () => {
      this.note.show(say("等待 dibs 答复……", "Waiting for dibs…"));
      const result = await act("press", { group, user, card, key, selections });
      if (user === this.user) this.note.show(...describe(result));
    });
  }

  opener() {}

  // hear shows what came of this person's press in a race.
  hear(presses) {
    this.note.show(...describe(presses.find((press) => press.user === this.user)));
  }

  // reveal matters on a narrow screen, where the phones are a row to swipe.
  reveal() {
    this.element.scrollIntoView({ block: "nearest", inline: "center" });
  }

  view(state) {
    return state.phones.find((phone) => phone.id === this.user);
  }
}

export class AppPhone extends Phone {
  constructor({ id, name }, homeURL) {
    super(`phone-${id}`, id, say("运维助手", "Ops app"));
    this.homeURL = homeURL;
    this.screen.append(h("div.composer.app-menu", button("button", say("我的卡片", "My cards"), this.opener(homeURL))));
    this.owner.append(h("span.avatar", { "aria-hidden": "true" }, name[0]), h("h2", name), h("code", id));
  }

  opener(url) {
    if (!url?.startsWith(this.homeURL)) return;
    return () => this.note.attempt(async () => {
      await act("speak");
      this.browse(url.slice(this.homeURL.length));
    });
  }

  // browse lays WeCom's own browser over the messages.
  browse(path) {
    this.close();
    const covered = [...this.screen.children];
    const title = say("个人页面", "Personal page");
    const back = button("button", say("关闭", "Close"), () => {
      this.close();
      this.feed.element.focus({ preventScroll: true });
    });
    const browser = h("div.browser", h("div.title-bar", back, title), h("div", h("iframe", { src: `phones/${this.user}/${path}`, title })));
    covered.forEach((element) => (element.inert = true));
    this.screen.append(browser);
    back.focus({ preventScroll: true });
  }

  close() {
    this.screen.querySelector(".browser")?.remove();
    for (const element of this.screen.children) element.inert = false;
  }

  update(state) {
    this.feed.show(this.view(state).app);
  }
}

export class GroupPhone extends Phone {
  group = true;
  presence = h("span.presence");

  constructor({ phones, crowd }) {
    super("phone-group", phones[0].id, say(`值班群 (${crowd})`, `On call (${crowd})`));
    const viewers = phones.map(({ id, name }) =>
      h("label", h("input", { type: "radio", name: "viewer", checked: id === this.user, onchange: () => this.lookAs(id) }), name));
    this.owner.append(
      h("h2", say("群聊", "Group chat")),
      h("div.viewers", { role: "radiogroup", "aria-label": say("以谁的身份", "Look as") }, viewers));
    const ask = () => this.note.attempt(() => this.mention());
    this.screen.append(h("div.composer", button("button", say("@dibs 问群 ID", "@dibs chat id?"), ask), this.presence));
  }

  async mention() {
    const { answered } = await act("mention", { user: this.user });
    if (!answered) this.note.show(say("智能机器人在线时才回答，且每分钟只答一次", "It answers while online, once a minute"), "warn");
  }

  lookAs(user) {
    this.user = user;
    this.note.clear();
    this.feed.clear();
    this.update(this.state);
  }

  drawPresence = onChange((connected) => {
    this.presence.classList.toggle("online", connected);
    this.presence.textContent = connected ? say("机器人在线", "bot online") : say("机器人离线", "bot offline");
  });

  update(state) {
    this.state = state;
    this.feed.show(this.view(state).chat);
    this.drawPresence(state.botConnected);
  }
}

// describe is the text and the tone of the note for a press.
function describe({ outcome, inVain, status, millis, said }) {
  switch (outcome) {
    case "answered":
      return [[duration(millis), said].filter(Boolean).join(" · "), inVain ? "bad" : "good"];
    case "refused":
      return [say(`被拒绝（${status}），请再点一次`, `Refused with ${status}: press again`), "bad"];
    case "lost":
      return [say("智能机器人不在线，点击丢失，请再点一次", "Lost, as the bot is offline: press again"), "warn"];
    default:
      return [say("没有答复，请再点一次", "No answer: press again"), "warn"];
  }
}

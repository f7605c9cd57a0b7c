// A card that is being written, and the request that it comes to.

import { channelChoices, channelFilter } from "../cards/summary.js";
import { asDuration, asLines, asList, asNumber, asText, noDuration } from "../form.js";
import { Picker } from "../picker.js";

// The kinds of card, each with its rule.
export const RULES = { claim: "claim", approve: "approve", vote: "poll", form: "poll", receipt: "poll", notice: "notice" };

export const newStep = () => ({ name: "", to: new Picker(), fallback: new Picker(), need: "", all: false, expiry: noDuration("d") });
export const newQuestion = () => ({ title: "", options: "" });
export const newEscalation = () => ({ after: noDuration("m"), to: new Picker() });

export function newDraft() {
  return {
    channel: channelChoices()[0]?.[0], kind: "claim", to: new Picker(), chat: "", title: "", text: "", fields: [], link: "",
    seats: "", hold: false, hold_for: noDuration("h"), pool: "", max_held: "",
    requester: new Picker(), need: "", all: false, inSteps: false, steps: [newStep(), newStep()], skip_repeats: false, reasons: "", cc: new Picker(),
    options: "", multiple: false, questions: [newQuestion()],
    expiry: noDuration("h"), escalate: [], priority: "", backend: "", ref: "",
  };
}

export const inChat = (draft) => draft.channel.startsWith("bot:");
export const hasSteps = (draft) => draft.kind === "approve" && draft.inSteps && !inChat(draft);

// requestOf leaves out whatever the form now hides, though the draft remembers it.
export function requestOf(draft) {
  const rule = RULES[draft.kind];
  return {
    ...channelFilter(draft.channel), rule, ...audienceOf(draft),
    title: draft.title.trim(), text: asText(draft.text), fields: asList(draft.fields), link: asText(draft.link),
    ...PARTICULARS[draft.kind]?.(draft),
    ...(rule === "poll" && !inChat(draft) && draft.all && { need: "all" }),
    ...(rule !== "notice" && { expires_in: asDuration(draft.expiry), backend: asText(draft.backend) }),
    priority: asText(draft.priority), ref: asText(draft.ref),
  };
}

function audienceOf(draft) {
  if (hasSteps(draft)) return {};
  const escalate = draft.kind === "notice" ? [] : draft.escalate;
  return {
    to: inChat(draft) ? asText(draft.chat) && { chat: draft.chat.trim() } : draft.to.audience,
    escalate: asList(escalate.map(({ after, to }) => ({ after: asDuration(after), to: inChat(draft) ? undefined : to.audience }))),
  };
}

const needOf = ({ need, all }) => (all ? "all" : asNumber(need));

const PARTICULARS = {
  claim: ({ hold, seats, hold_for: holdFor, pool, max_held: most }) =>
    (hold ? { hold, hold_for: asDuration(holdFor), pool: asText(pool), max_held: asNumber(most) } : { seats: asNumber(seats) }),

  approve(draft) {
    const common = { requester: draft.requester.users[0], reasons: asList(asLines(draft.reasons)) };
    if (inChat(draft)) return { ...common, need: asNumber(draft.need) };
    if (!hasSteps(draft)) return { ...common, cc: draft.cc.audience, need: needOf(draft) };
    const steps = draft.steps.map((step) =>
      ({ name: asText(step.name), to: step.to.audience, fallback: step.fallback.audience, need: needOf(step), expires_in: asDuration(step.expiry) }));
    return { ...common, cc: draft.cc.audience, steps, skip_repeats: draft.skip_repeats || undefined };
  },

  vote: ({ options, multiple }) => ({ options: asLines(options), multiple: multiple || undefined }),

  form: ({ questions }) => ({ questions: questions.map(({ title, options }) => ({ title: asText(title), options: asLines(options) })) }),
};

export const hasPeople = ({ to, steps }) => (steps ? steps.every((step) => step.to) : Boolean(to));

// toPreview keeps the server from finding fault with what is merely not filled in yet.
// It gives a request with stand-ins for that, or null if there is nothing to draw.
export function toPreview(request) {
  const { title, bot, options, questions = [], fields = [], escalate = [] } = request;
  if (!title || options?.length === 0 || questions.some((question) => question.options.length === 0)) return null;
  const filled = { ...request, fields: asList(fields.filter(({ name }) => name)), escalate: asList(escalate.filter(({ after }) => after)) };
  if (hasPeople(request)) return filled;
  return { ...filled, to: bot ? { chat: "none" } : { everyone: true }, steps: undefined, skip_repeats: undefined, need: undefined, escalate: undefined };
}

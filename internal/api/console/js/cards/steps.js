// The steps of an approval, and who must approve it besides.

import { sameID } from "../directory.js";
import { h } from "../dom.js";
import { moment } from "../format.js";
import { say } from "../preferences.js";
import { tone } from "../terms.js";
import { panel, termBadge, verbatim } from "../widgets.js";
import { personName } from "./people.js";

const PENDING_SHOWN = 8;

export function stepsPanel(card, pending, names) {
  return panel("steps", say("审批步骤", "Steps"), say(`第 ${card.step} 步，共 ${card.steps.length} 步`, `Step ${card.step} of ${card.steps.length}`),
    h("ol", card.steps.map((step, i) => h(`li.step.${tone("step", step.state)}`, { "aria-current": step.state === "open" && "step" },
      h("span.number", i + 1),
      h("div",
        h("div.what", h("strong", step.name ? verbatim(step.name) : say(`第 ${i + 1} 步`, `Step ${i + 1}`)), termBadge("step", step.state),
          step.approved_at && h("small", moment(step.approved_at))),
        people(say("已同意", "Approved by"), step.approvers, names),
        step.state === "rejected" && people(say("驳回人", "Rejected by"), card.winners, names),
        step.state === "open" && awaited(card, step, pending, names),
      )))));
}

function awaited(card, step, pending, names) {
  const cosigners = card.cosigners ?? [];
  const isCosigner = (user) => cosigners.some((cosigner) => sameID(cosigner, user));
  const missing = card.need - step.approvers.filter((user) => !isCosigner(user)).length;
  const others = pending.filter((person) => person.status === "pending").map((person) => person.user).filter((user) => !isCosigner(user));
  return [
    missing > 0 && people(say(`还需 ${missing} 人同意`, `Needs ${missing} more of`), others.slice(0, PENDING_SHOWN), names, others.length > PENDING_SHOWN),
    people(say("加签人", "Cosigners"), cosigners, names),
  ];
}

function people(label, users, names, more) {
  return users.length > 0 && h("p.what", h("span.muted", label), users.map((user) => personName(user, names)), more && "…");
}

// The server's causes for how things stand for one person on a card, in words.
// Each is [tone, headline, detail], and other is whoever else it is about.

import { say } from "../preferences.js";

export function causes(other, card) {
  const counted = say("点击已生效", "their press counted");
  const inVain = say("点击已收到，但没有改变结果", "their press arrived, and changed nothing");
  const neverGot = say("没有收到这张卡片", "they never got this card");
  const noPress = say("没有响应记录", "no answer of theirs is on record");
  const lostPress = card.bot
    ? say("如果确实点过，可能是当时机器人断线，或集群没有主节点。", "If they did press, the bot was disconnected, or the cluster had no leader.")
    : say("如果确实点过，可能是企业微信连不上回调地址，或当时集群没有主节点。", "If they did press, WeCom could not reach the callback URL, or the cluster had no leader.");
  const pressAgain = card.state === "open" && say("请查看概览里的健康检查，再请对方点一次。", " Look at the overview's checks, and have them press again.");
  return {
    counted: ["good", counted, card.delivery.redrawing
      ? say("大家的卡片正在排队更新。", "A redraw of everyone's copies is queued.")
      : say("如果对方的卡片没有变化，再点一次即可刷新，不会重复计入。", "If their copy has not changed, another press refreshes it, and does not count twice.")],
    awaits_others: ["good", counted, say("卡片还在等其他人响应。", "The card is still waiting for others.")],
    awaits_backend: ["busy", counted, say("正在等业务系统处理，处理完卡片会自动更新。", "The card waits for its backend, and changes when that has finished.")],
    holds: ["good", say("是当前的接单人", "they hold the card"), say("卡片在等对方点“完成”或“退回”。", "It waits for them to press Done or Release.")],
    backend_failed: ["bad", say("点击已生效，但业务系统处理失败", "their press counted, but the backend then failed"),
      say("再点也没有用。请排除故障后重新调用业务系统。", "Another press will not help. Mend the backend, and call it again.")],
    rejected_by_other: ["warn", counted, say(["但随后 ", other, " 驳回了申请。"], ["But ", other, " then rejected the request."])],
    cancelled_since: ["warn", counted, say("但卡片随后被取消了。", "But the card was then cancelled.")],
    expired_since: ["warn", counted, say("但其他人没有及时响应，卡片已过期。", "But the card expired before enough others answered.")],
    silenced: ["good", say("静默了这条告警", "they silenced the alert"), say("静默不等于接单。", "That does not take it.")],
    withdrew: ["plain", say("是发起人，已撤回申请", "they are the requester, and withdrew the request")],

    released: ["plain", say("抢到过，后来自己退回了", "they won the card, and released it")],
    taken_back: ["warn", say("抢到过，后来被收回了", "they won the card, and an order took it back"), other && [say("操作人：", "It was given by "), other]],
    hold_lapsed: ["warn", say("抢到过，超时未完成，已自动退回", "they won the card, and lost it when the hold ran out")],
    handed_over: ["plain", say(["已转交给 ", other], ["their place was handed over to ", other]), say("转交之后，本人的点击不再计入。", "Their own presses no longer count.")],
    excused: ["plain", say("无需响应", "their answer is no longer needed"), say("对方所在的审批步骤已由别人通过。", "They were asked in a step that passed without them.")],

    too_late: ["warn", inVain, other
      ? say(["手慢了：", other, " 抢先一步。"], ["They were too late: ", other, " had decided the card."])
      : say("手慢了：点击到达时，卡片已经结束。", "They were too late: the card had ended.")],
    at_limit: ["warn", inVain, say("对方在这个工单池里接的单已达上限，要先完成或退回一张。", "They held as many of the pool's cards as they may, and must finish or release one.")],
    own_request: ["warn", inVain, say("发起人不能同意自己的申请。", "A requester cannot approve their own request.")],
    not_holder: ["warn", inVain, say(["只有接单人才能完成或退回，当时的接单人是 ", other, "。"], ["Only the holder can finish or release the card, and that was ", other, "."])],
    incomplete: ["warn", inVain, say("还有问题没有选择，请选好后再提交。", "A question was left unanswered. They should choose, and submit again.")],
    unidentified: ["warn", inVain, say("机器人当时还无法确认此人的身份，请再点一次。", "The bot had not yet learned who they are. They should press again.")],
    too_soon: ["warn", inVain, say("发起人每小时只能催办一次。", "A requester may remind once an hour.")],
    not_asked: ["warn", say("不在这张卡片的接收名单里", "the card never asked them"),
      say("请核对账号或姓名。如果应该收到，可以把卡片发给更多人。", "Check the user id or the name. If they should have it, send the card to more people.")],

    not_yet_asked: ["plain", say("还没有轮到", "the card has not asked them yet"), say("对方属于后面的审批步骤或升级名单。", "They belong to a later step or an escalation.")],
    requester: ["plain", say("是发起人", "they are the requester"), say("卡片不等发起人响应。", "The card does not wait for them.")],
    unsent: ["busy", say("发给对方的消息还在排队", "their message has not been sent yet")],
    ended_unsent: ["plain", neverGot, say("消息还没发出，卡片就已经结束了。", "It ended before their message was sent.")],
    send_failed: ["bad", neverGot, say("发给对方的消息发送失败。", "Their message could not be sent.")],
    merged: ["plain", say("收到的是告警汇总", "they were sent a summary in its place"), say("当时告警过多。", "There was a storm of alerts.")],
    unreachable: ["bad", neverGot, say("企业微信拒绝了这个接收人。请检查账号是否正确，以及此人是否在应用的可见范围内。",
      "WeCom refused this recipient. Check the user id, and that the app is visible to them.")],
    inactive: ["bad", say("已停用、未激活或已离职", "they are disabled, not activated, or gone"), say("通讯录里是这样记录的。", "So says the app's directory.")],
    notice: ["plain", say("通知已发出", "the notice was sent"), say("通知没有需要点击的按钮。", "It has nothing to press.")],
    unlisted: ["warn", noPress, [
      say("卡片发给了无法列出成员的群聊、部门或标签，所以不知道对方是否收到。", "The card went to a chat or a group whose members are not known, so they may not have it. "),
      lostPress, pressAgain]],
    no_press: ["warn", noPress, [say("卡片已经发给对方。", "The card was sent to them. "), lostPress, pressAgain]],
  };
}

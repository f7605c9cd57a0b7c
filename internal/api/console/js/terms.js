// The API's fixed values, each as [Chinese, English, tone].

import { say } from "./preferences.js";

export const TERMS = {
  role: {
    send: ["发送方", "Sender"],
    read: ["只读", "Read-only"],
    admin: ["管理员", "Admin"],
  },
  member: {
    leader: ["主节点", "Leader", "busy"],
    follower: ["从节点", "Follower"],
    joining: ["加入中", "Joining", "warn"],
  },
  rule: {
    claim: ["抢单", "Claim"],
    approve: ["审批", "Approval"],
    poll: ["征集", "Poll"],
    notice: ["通知", "Notice"],
  },
  state: {
    open: ["待响应", "Open", "busy"],
    processing: ["处理中", "Processing", "warn"],
    held: ["进行中", "In progress", "warn"],
    completed: ["已完成", "Completed", "good"],
    expired: ["已过期", "Expired"],
    cancelled: ["已取消", "Cancelled"],
    failed: ["失败", "Failed", "bad"],
  },
  outcome: {
    claimed: ["已接单", "Claimed", "good"],
    approved: ["已通过", "Approved", "good"],
    rejected: ["已驳回", "Rejected", "bad"],
    closed: ["已结束", "Closed", "good"],
  },
  resolution: {
    resolved: ["已恢复", "Resolved", "good"],
    superseded: ["已被新告警取代", "Superseded"],
  },
  delivery: {
    queued: ["排队发送", "Queued", "warn"],
    accepted: ["企业微信已接收", "Accepted by WeCom", "good"],
    unconfirmed: ["发送未确认", "Unconfirmed", "warn"],
    failed: ["发送失败", "Not sent", "bad"],
    merged: ["已并入汇总", "Merged"],
  },
  standing: {
    answered: ["已响应", "Answered", "good"],
    pending: ["未响应", "Not answered"],
    unreachable: ["未送达", "Unreachable", "bad"],
  },
  answer: {
    claim: ["接单", "Claimed", "good"],
    approve: ["同意", "Approved", "good"],
    reject: ["驳回", "Rejected", "bad"],
    answer: ["已提交", "Answered", "good"],
  },
  verdict: {
    won: ["抢单成功", "Won", "good"],
    approved: ["同意", "Approved", "good"],
    rejected: ["驳回", "Rejected", "bad"],
    answered: ["已提交", "Answered", "good"],
    done: ["完成", "Done", "good"],
    released: ["退回", "Released", "busy"],
    acted: ["已执行", "Acted", "good"],
    too_late: ["手慢了", "Too late"],
    already_answered: ["重复响应", "Already answered"],
    not_asked: ["不在名单内", "Not asked", "warn"],
    own_request: ["本人发起", "Own request", "warn"],
    not_holder: ["不是接单人", "Not the holder", "warn"],
    incomplete: ["没有填完", "Incomplete", "warn"],
    unidentified: ["身份待确认", "Not identified", "warn"],
    refreshed: ["仅刷新", "Refreshed"],
  },
  event: {
    "card.created": ["卡片已创建", "Created"],
    "card.sent": ["已交给企业微信", "Handed to WeCom"],
    "card.send_failed": ["发送失败", "Sending failed", "bad"],
    "card.merged": ["已并入告警汇总", "Merged into a summary"],
    "card.resent": ["再次发送", "Sent again"],
    "card.escalated": ["超时升级", "Escalated", "warn"],
    "card.pressed": ["点击", "pressed"],
    "card.menu": ["点击了菜单", "Menu chosen"],
    "card.acted": ["执行了附加操作", "Side action taken", "busy"],
    "card.claimed": ["已接单", "Claimed", "good"],
    "card.approved": ["审批通过", "Approved", "good"],
    "card.rejected": ["审批驳回", "Rejected", "bad"],
    "card.closed": ["已结束", "Closed", "good"],
    "card.released": ["已退回，重新开放", "Released", "busy"],
    "card.done": ["已完成", "Done", "good"],
    "card.processed": ["业务系统处理完毕", "The backend finished", "good"],
    "card.retried": ["重新调用业务系统", "The backend was called again", "busy"],
    "card.expired": ["已过期", "Expired", "warn"],
    "card.cancelled": ["已取消", "Cancelled", "warn"],
    "card.failed": ["失败", "Failed", "bad"],
    "card.redrawn": ["已更新大家的卡片", "Copies redrawn"],
  },
  destination: {
    app: ["企业微信应用", "WeCom app"],
    bot: ["群机器人", "Group bot"],
    backend: ["业务系统", "Backend"],
    feed: ["事件订阅", "Event feed"],
    alerts: ["告警来源", "Alert source"],
    adopt: ["接管其他系统的卡片", "Adoption of other systems' cards"],
  },
  job: {
    send: ["发送卡片", "Send"],
    redraw: ["更新卡片", "Redraw"],
    call: ["调用业务系统", "Call"],
    feed: ["推送事件", "Feed"],
    act: ["附加操作", "Side action"],
    identify: ["识别用户", "Identify"],
  },
  check: {
    members: ["节点数量", "Cluster size"],
    member: ["节点状态", "Node"],
    peers: ["节点互联", "Peers"],
    clock: ["时钟", "Clock"],
    config: ["配置", "Config"],
    format: ["存储格式", "Stored format"],
    sync: ["磁盘写入", "Disk writes"],
    disk: ["磁盘空间", "Disk space"],
    certificate: ["证书", "Certificate"],
    backup: ["备份", "Backups"],
    queue: ["队列", "Queue"],
    callback: ["回调", "Callbacks"],
    socket: ["机器人连接", "Bot socket"],
  },
};

// term gives a value that it does not know as it is: a newer node may have answered.
export function term(kind, value) {
  const words = TERMS[kind][value];
  return words ? say(words[0], words[1]) : value;
}

export const tone = (kind, value) => TERMS[kind][value]?.[2] ?? "plain";

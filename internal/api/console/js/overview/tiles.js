// The overview's four headline figures.

import { h } from "../dom.js";
import { counted, latency, number, relative, sum } from "../format.js";
import { say } from "../preferences.js";
import { cardsAddress } from "../route.js";
import { tile } from "../widgets.js";

export function tiles({ cards, queue, replies, backups, last_backup: lastBackup }) {
  const dead = sum(queue, (destination) => destination.dead);
  const presses = sum(replies, (interval) => interval.count);
  const warning = (text) => h("span.warning", text);
  let backupNote = say("定时备份", "Scheduled");
  if (backups.some((backup) => backup.error)) backupNote = warning(say("最近一次备份失败", "The latest attempt failed"));
  else if (!lastBackup) backupNote = warning(say("还没有定时备份", "No scheduled backup yet"));

  return h("div.tiles",
    tile(say("未结束的卡片", "Unfinished cards"), number(cards.unfinished), [
      say(`共 ${number(cards.stored)} 张`, `of ${number(cards.stored)}`),
      cards.stale > 0 && [" · ", warning(say(`${number(cards.stale)} 张未同步`, `${number(cards.stale)} stale`))],
    ], cardsAddress()),
    tile(say("最慢的应答", "Slowest reply"), presses > 0 ? latency(Math.max(...replies.map((interval) => interval.max_ms))) : "–",
      say(`15 分钟内 ${number(presses)} 次点击`, `${counted(presses, "press", "presses")} in 15 min`)),
    tile(say("排队的任务", "Waiting jobs"), number(sum(queue, (destination) => destination.waiting)),
      dead > 0 ? warning(say(`另有 ${number(dead)} 个死信任务`, `and ${number(dead)} dead`)) : say("没有死信任务", "No dead jobs"), "#/queue"),
    tile(say("上次备份", "Last backup"), lastBackup ? relative(lastBackup) : "–", backupNote),
  );
}

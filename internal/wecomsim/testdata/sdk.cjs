// A bot written with WeCom's own client, for sdk_test.go. It prints a line for
// each thing that happens to it.
const { once } = require("node:events");
const { WSClient } = require("@wecom/aibot-node-sdk");

const [wsUrl, botId, secret] = process.argv.slice(2);
// Without an address the client would dial WeCom itself.
if (new URL(wsUrl).hostname !== "127.0.0.1") throw new Error("the address must be on loopback");
setTimeout(() => process.exit(1), 90_000);

const quiet = () => {};
const logger = { debug: quiet, info: quiet, warn: console.error, error: console.error };
const client = (secret) => new WSClient({ wsUrl, botId, secret, logger, heartbeatInterval: 500 });

const card = (title) => ({
  card_type: "button_interaction",
  task_id: "ticket-1",
  main_title: { title },
  button_selection: { question_key: "eta", option_list: [{ id: "now", text: "Now" }, { id: "1h", text: "In an hour" }] },
  button_list: [{ text: "Mine", key: "mine" }, { text: "All", key: "all" }],
});

const send = (bot) =>
  bot.sendMessage("wrGroup", { msgtype: "template_card", template_card: card("工单 <4711> & co") }).then(
    () => console.log("sent"),
    (ack) => console.log(`send refused: ${ack.errcode}`),
  );

async function main() {
  const impostor = client("wrong").connect();
  const [error] = await once(impostor, "error");
  impostor.disconnect();
  console.log(`error: ${error.message}`);

  const bot = client(secret);
  bot.on("message.text", async (frame) => {
    await bot.replyStream(frame, "stream-1", `${frame.body.chatid} heard ${frame.body.text.content}`, true);
    await send(bot);
    await send(bot);
  });
  bot.on("event.template_card_event", async (frame) => {
    const user = frame.body.from.userid;
    const { event_key: key, selected_items: { selected_item: [item] } } = frame.body.event.template_card_event;
    const title = `${user} ${key} ${item.question_key}=${item.option_ids.option_id}`;
    await bot.updateTemplateCard(frame, card(title), key === "mine" ? [user] : undefined);
    console.log("updated");
  });
  bot.on("event.disconnected_event", () => console.log("evicted"));
  await once(bot.connect(), "authenticated");
  console.log("subscribed");
  await send(bot);
}

main();

//go:build system

package wecomsim

import (
	"bufio"
	"os"
	"os/exec"
	"testing"
	"time"
)

// sdkVariable names a folder in which WeCom's own client has been installed:
//
//	npm install --prefix DIR @wecom/aibot-node-sdk@1.0.7
const sdkVariable = "DIBS_WECOM_SDK"

// The simulator and the product come from one reading of WeCom's documents, and
// WeCom's own client is the only witness to be had without a company.
func TestBot_ServesWeComsOwnClient(t *testing.T) {
	folder := os.Getenv(sdkVariable)
	if folder == "" {
		t.Skipf("set %s to a folder that holds npm's @wecom/aibot-node-sdk", sdkVariable)
	}
	sim := New(Config{})
	defer sim.Close()
	f := &fixture{T: t, sim: sim}
	bot := sim.AddBot(BotConfig{})
	bot.AddChat("wrGroup", "zhangsan", "lisi")
	_, url, err := sim.Listen("127.0.0.1:0")
	f.check(err)
	heard := startSDK(f, folder, url, bot)

	equal(t, heard(), "error: Authentication failed: invalid bot_id or secret (code: 853000)")
	equal(t, heard(), "subscribed")
	equal(t, heard(), "send refused: 846607") // nobody has addressed the bot yet

	answer, err := bot.Mention(t.Context(), "wrGroup", "lisi", "hello")
	f.check(err)
	equal(t, answer, "wrGroup heard @dibs hello")
	equal(t, heard(), "sent")
	equal(t, heard(), "send refused: 42014")

	titles := func() string {
		copies := bot.Copies("ticket-1")
		return copies["zhangsan"].Title() + ", " + copies["lisi"].Title()
	}
	_, err = bot.Press(t.Context(), "ticket-1", "lisi", "mine", Select("eta", "1h"))
	f.check(err)
	equal(t, heard(), "updated")
	equal(t, titles(), "工单 <4711> & co, lisi mine eta=1h")
	_, err = bot.Press(t.Context(), "ticket-1", "zhangsan", "all")
	f.check(err)
	equal(t, heard(), "updated")
	equal(t, titles(), "zhangsan all eta=now, zhangsan all eta=now")

	// The client hangs up after two pings whose answers it does not recognise.
	for deadline := time.Now().Add(time.Minute); sim.Count(BotPing) < 4; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("only %d pings", sim.Count(BotPing))
		}
	}
	equal(t, bot.Subscriptions(), 1)
	bot.Evict()
	equal(t, heard(), "evicted")
	f.wantViolations(0)
}

// startSDK runs testdata/sdk.cjs, and returns what reads its next line.
func startSDK(f *fixture, folder, url string, bot *Bot) (heard func() string) {
	node := exec.CommandContext(f.Context(), "node", "testdata/sdk.cjs", url, bot.ID, bot.Secret)
	node.Env = append(os.Environ(), "NODE_PATH="+folder+"/node_modules")
	node.Stderr = f.Output()
	out, err := node.StdoutPipe()
	f.check(err)
	f.check(node.Start())
	f.Cleanup(func() { _ = node.Wait() }) // the test's context has killed it
	lines := bufio.NewScanner(out)
	return func() string {
		lines.Scan()
		return lines.Text()
	}
}

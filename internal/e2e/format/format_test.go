// Package format_test holds every release to the data of those before it. Each
// folder in testdata is named after a stored format, and is never changed.
package format_test

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
	"dibs/store"
)

func TestMain(m *testing.M) { rig.Main(m) }

// The files of a fixture.
const (
	folderFile   = "data.zip"
	backupFile   = "backup.dibs"
	contentsFile = "contents.json"
)

// contents is what a fixture's data folder and backup both hold.
type contents struct {
	// Listings are the API's items, by path.
	Listings map[string]json.RawMessage `json:"listings"`
	// Callbacks are the presses that were made, as WeCom sent them.
	Callbacks []callback `json:"callbacks"`
	// Alert is a report whose episode is still firing, and AlertCard its card.
	Alert     json.RawMessage `json:"alert"`
	AlertCard string          `json:"alert_card"`
	// Held is a card that waits for its winner.
	Held string `json:"held"`
}

type callback struct {
	Query string `json:"query"`
	Body  string `json:"body"`
}

func fixtureDir(format int) string { return filepath.Join("testdata", strconv.Itoa(format)) }

func forEachFormat(t *testing.T, test func(t *testing.T, dir string)) {
	if testing.Short() {
		t.Skip("runs the built binary")
	}
	for format := 1; format <= store.Format; format++ {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) { test(t, fixtureDir(format)) })
	}
}

func TestDataFolder_OpensWhole(t *testing.T) {
	forEachFormat(t, func(t *testing.T, dir string) {
		checkContents(t, serveFolder(t, dir), dir)
	})
}

func TestBackup_RestoresWhole(t *testing.T) {
	forEachFormat(t, func(t *testing.T, dir string) {
		cluster := prepareNode(t)
		rig.Check(t, cluster.Start(t.Context()))
		rig.Check(t, cluster.Run(t.Context(), "restore", "--keep-open", filepath.Join(dir, backupFile)).Err)
		checkContents(t, cluster, dir)
	})
}

// settings keep the cards from being purged, however late this runs.
const settings = `retention = "36500d"
[alerts.prod]
app = "ops"
to = { users = ["u0001", "u0002"] }
`

const adoption = `adopt = { keys = ["claim"] }`

// prepareNode gives the node a company with no people, so that no names appear.
func prepareNode(t *testing.T) *rig.Cluster {
	company := rig.StartCompany(t, wecomsim.Config{}, 0)
	company.AppConfig = adoption
	return rig.Prepare(t, rig.Options{Nodes: 1, Company: company, Config: settings})
}

func serveFolder(t *testing.T, dir string) *rig.Cluster {
	cluster := prepareNode(t)
	archive := rig.Must(zip.OpenReader(filepath.Join(dir, folderFile)))(t)
	defer archive.Close()
	rig.Check(t, os.CopyFS(cluster.Nodes[0].DataDir(), archive))
	rig.Check(t, cluster.Start(t.Context()))
	return cluster
}

func listing(t *testing.T, api rig.Client, path string) json.RawMessage {
	t.Helper()
	page := rig.Must(rig.Get[view.Page[json.RawMessage]](t.Context(), api, path))(t)
	if page.More {
		t.Fatalf("%s has more than one page", path)
	}
	return rig.Must(json.Marshal(page.Items))(t)
}

func checkContents(t *testing.T, cluster *rig.Cluster, dir string) {
	var want contents
	rig.Check(t, json.Unmarshal(rig.Must(os.ReadFile(filepath.Join(dir, contentsFile)))(t), &want))
	ctx, node := t.Context(), cluster.Nodes[0]
	for path, items := range want.Listings {
		var then, now any
		rig.Check(t, json.Unmarshal(items, &then))
		rig.Check(t, json.Unmarshal(listing(t, node.Client, path), &now))
		compare(t, path, then, now)
	}

	// What no listing shows must still have its effect.
	for _, c := range want.Callbacks {
		response := rig.Must(http.Post(node.CallbackURL()+"?"+c.Query, "text/xml", strings.NewReader(c.Body)))(t) //nolint:bodyclose // on the next line
		response.Body.Close()
	}
	repeats := fmt.Sprintf(`dibs_presses_total{channel="app:ops",verdict="repeat"} %d`+"\n", len(want.Callbacks))
	if metrics := rig.Must(rig.Get[string](ctx, node.Client, "/metrics"))(t); !strings.Contains(metrics, repeats) {
		t.Errorf("not every old press was known again; the metrics lack %s", repeats)
	}
	if got := rig.Must(rig.Post[view.AlertReceipt](ctx, node.Client, "/v1/alerts/prod", want.Alert))(t); got.CardID != want.AlertCard {
		t.Errorf("the firing alert has the card %s, not %s", got.CardID, want.AlertCard)
	}
	if got := rig.Must(rig.Post[view.Detail](ctx, node.Client, "/v1/cards/"+want.Held+"/release", view.Order{}))(t); got.State != card.Open {
		t.Errorf("the held card is %s after its release", got.State)
	}
	if log := node.Log(); strings.Contains(log, "ERROR") {
		t.Errorf("the node logged an error:\n%s", log)
	}
}

// compare reports each value that is lost or changed. A later release may add members.
func compare(t *testing.T, path string, then, now any) {
	t.Helper()
	switch then := then.(type) {
	case map[string]any:
		members, _ := now.(map[string]any)
		for name, value := range then {
			compare(t, path+"."+name, value, members[name])
		}
	case []any:
		items, _ := now.([]any)
		if len(items) != len(then) {
			t.Errorf("%s had %d items, and has %d", path, len(then), len(items))
			return
		}
		for i, item := range then {
			compare(t, fmt.Sprintf("%s[%d]", path, i), item, items[i])
		}
	default:
		if then != now {
			t.Errorf("%s was %v, and is %v", path, then, now)
		}
	}
}

package format_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/store"
)

var makeFixture = flag.Bool("make", false, "write the fixture of a new format")

// timedRef marks the card with timers. It will expire, so no listing has it.
const timedRef = "timed"

func TestMakeFixture(t *testing.T) {
	if !*makeFixture {
		t.Skip("run with -make when the format has been raised")
	}
	dir := fixtureDir(store.Format)
	rig.Check(t, os.Mkdir(dir, 0o755)) // a fixture is never replaced

	s := newStory(t)
	s.liveThroughEveryState()
	s.involvePeople()
	s.leaveWorkWaiting()
	node := s.cluster.Nodes[0]
	rig.Check(t, s.cluster.Run(t.Context(), "backup", "--out", filepath.Join(dir, backupFile)).Err)
	rig.Check(t, node.Stop())
	checkEveryBucketIsUsed(t, filepath.Join(node.DataDir(), "dibs.db"))

	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	rig.Check(t, w.AddFS(os.DirFS(node.DataDir())))
	rig.Check(t, w.Close())
	rig.Check(t, os.WriteFile(filepath.Join(dir, folderFile), archive.Bytes(), 0o644))

	s.Listings = listings(t, serveFolder(t, dir).API())
	text := rig.Must(json.MarshalIndent(s.contents, "", " "))(t)
	rig.Check(t, os.WriteFile(filepath.Join(dir, contentsFile), append(text, '\n'), 0o644))
}

func checkEveryBucketIsUsed(t *testing.T, path string) {
	db := rig.Must(bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true}))(t)
	defer db.Close()
	rig.Check(t, db.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(name []byte, b *bbolt.Bucket) error {
			if b.Stats().KeyN == 0 && string(name) != "series" { // Only format 1 writes that one.
				return fmt.Errorf("the story leaves the bucket %s empty", name)
			}
			return nil
		})
	}))
}

// listings reads everything that the API can list.
func listings(t *testing.T, api rig.Client) map[string]json.RawMessage {
	paths := []string{
		"/v1/cards?user=u0001", "/v1/cards?ref=T-4711", "/v1/cards?state=held", "/v1/cards?state=failed",
		"/v1/queue/app:ops/jobs", "/v1/queue/backend:erp/jobs", "/v1/queue/backend:erp/jobs?state=dead",
		"/v1/cards?pool=desk", "/v1/cards?pending=u0004", "/v1/cards?requester=u0005", "/v1/cards?winner=u0003",
		"/v1/directory/ops/people", "/v1/directory/ops/departments",
		"/v1/rotas/ops/shifts?since=2090-01-01T00:00:00Z&until=2090-01-10T00:00:00Z",
	}
	for _, c := range rig.Must(rig.Get[view.Page[view.Detail]](t.Context(), api, "/v1/cards"))(t).Items {
		if c.Ref != timedRef {
			at := c.CreatedAt.UTC()
			made := "/v1/cards?since=" + at.Format(time.RFC3339Nano) + "&until=" + at.Add(time.Millisecond).Format(time.RFC3339Nano)
			paths = append(paths, made, "/v1/cards/"+c.ID+"/people", "/v1/cards/"+c.ID+"/events")
		}
	}
	all := map[string]json.RawMessage{}
	for _, path := range paths {
		all[path] = listing(t, api, path)
	}
	return all
}

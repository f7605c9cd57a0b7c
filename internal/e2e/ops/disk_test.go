package ops

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"dibs/internal/e2e/rig"
)

func TestServe_DamagedFileStopsTheStartAndNamesTheCure(t *testing.T) {
	s := start(t, rig.Options{})
	told := s.claim(5)
	n := s.Others(s.leader())[0]
	for _, damage := range []struct {
		file string
		of   func(whole []byte) []byte
	}{
		{"dibs.db", func(whole []byte) []byte { return whole[:3*os.Getpagesize()] }},
		{"dibs.db", func(whole []byte) []byte {
			headers := 2 * os.Getpagesize()
			return append(whole[:headers], bytes.Repeat([]byte{0xA5}, len(whole)-headers)...)
		}},
		{"raft.db", func(whole []byte) []byte { return make([]byte, len(whole)) }},
		{"raft.db", func([]byte) []byte { return nil }},
	} {
		rig.Check(t, n.Stop())
		path := filepath.Join(n.DataDir(), damage.file)
		rig.Check(t, os.WriteFile(path, damage.of(rig.Must(os.ReadFile(path))(t)), 0o600))

		refusal := s.on(n, 65, "serve")
		refusal.says(damage.file+" is damaged", "It rejoins")
		s.cure(refusal.Stderr)
		s.startAll()
		s.holds(told)
	}
}

package config

import (
	"strings"
	"testing"
)

func TestWithPeers_KeepsTheFileAsItWasWritten(t *testing.T) {
	const head = "name = \"n1\"\n# peers.n1 = \"a:1\"\n"
	for before, after := range map[string]string{
		"peers.n1 = \"a:1\" # here\npeers.n2 = 'old:2'\n\n[log]\n": "peers.n1 = \"a:1\" # here\npeers.n2 = \"b:2\"\npeers.n3 = \"c:3\"\n\n[log]\n",
		"[peers]\r\n\"n1\"=\"a:1\"\r\n[log]\r\n":                   "[peers]\r\n\"n1\"=\"a:1\"\r\nn2 = \"b:2\"\r\nn3 = \"c:3\"\r\n[log]\r\n",
		"peers = { n1 = \"a:1\" }":                                 "peers = { n1 = \"a:1\", n2 = \"b:2\", n3 = \"c:3\" }",
		"peers.n1 = \"a:1\"":                                       "peers.n1 = \"a:1\"\npeers.n2 = \"b:2\"\npeers.n3 = \"c:3\"",
		"peers.n1 = \"\"\"a:1\"\"\"\n[log]\n":                      "",
	} {
		got, err := WithPeers(write(t, t.TempDir(), FileName, head+before), map[string]string{"n1": "a:1", "n2": "b:2", "n3": "c:3"})
		if after == "" && (err == nil || !strings.Contains(err.Error(), "give each peer a line")) || after != "" && string(got) != head+after {
			t.Errorf("%q became %q: %v", before, got, err)
		}
	}
}

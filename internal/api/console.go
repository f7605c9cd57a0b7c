package api

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"time"
)

//go:embed console
var consoleFiles embed.FS

// contentPolicy allows nothing inline and nothing from another host, so that
// users' text could not run even if the console mishandled it.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// serveConsole gives each file a route of its own, and index.html the root.
func (s *Server) serveConsole() error {
	return fs.WalkDir(consoleFiles, "console", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := consoleFiles.ReadFile(name)
		path := strings.TrimPrefix(name, "console")
		if path == "/index.html" {
			path = "/{$}"
		}
		s.serveFile(path, name, content)
		return err
	})
}

// serveFile has browsers ask each time, so that an upgrade shows at once.
func (s *Server) serveFile(path, name string, content []byte) {
	etag := fmt.Sprintf(`"%x"`, sha256.Sum256(content))
	s.mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-cache")
		w.Header().Set("ETag", etag)
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	})
}

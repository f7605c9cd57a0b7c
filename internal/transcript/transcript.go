// Package transcript keeps a log or a command's output, for tests that read it
// while it is being written.
package transcript

import (
	"strings"
	"sync"
)

// Buffer is safe for concurrent use. Its zero value is empty.
type Buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

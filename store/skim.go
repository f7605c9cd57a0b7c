package store

// skimmer picks a few fields out of a stored record, many times faster than
// decoding it. It knows only the CBOR that kv.Encode writes, in which every item
// begins with its kind and its length.
type skimmer struct {
	record []byte
	at     int
	// texts holds those met so far, since a million cards have few between them.
	texts map[string]string
}

// The kinds of item that have contents.
const (
	cborBytes = 2
	cborText  = 3
	cborArray = 4
	cborMap   = 5
)

// cborHead reads the start of the item at a place: n is its value, or else its length.
func cborHead(record []byte, at int) (kind byte, n, next int) {
	const firstLong = 24 // from here on, n follows in 1, 2, 4 or 8 bytes
	kind, n, next = record[at]>>5, int(record[at]&31), at+1
	if n >= firstLong {
		end := next + 1<<(n-firstLong)
		for n = 0; next < end; next++ {
			n = n<<8 | int(record[next])
		}
	}
	return kind, n, next
}

// number reads a key or a time, or the length of the map or the list that follows.
func (s *skimmer) number() (n int) {
	_, n, s.at = cborHead(s.record, s.at)
	return n
}

// text reads one that is likely to be the same as before, and has otherwise been met.
func (s *skimmer) text(before string) string {
	length := s.number()
	raw := s.record[s.at:][:length]
	if s.at += length; string(raw) == before {
		return before
	}
	text, met := s.texts[string(raw)]
	if !met {
		text = string(raw)
		s.texts[text] = text
	}
	return text
}

func (s *skimmer) skip() {
	at := s.at
	for left := 1; left > 0; left-- {
		var kind byte
		var n int
		switch kind, n, at = cborHead(s.record, at); kind {
		case cborBytes, cborText:
			at += n
		case cborArray:
			left += n
		case cborMap:
			left += 2 * n
		}
	}
	s.at = at
}

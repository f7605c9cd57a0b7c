package wecomsim

import (
	"crypto/cipher"
	"encoding/base64"
	"strings"
	"testing"
)

// The key of WeCom's own worked example.
const (
	exampleKey  = "jWmYm7qr5nMoAUwZRjGtBxmz3KA1tkAj3ykkR6q2B2C"
	exampleCorp = "wx5823bf96d3bd56c7"
)

func mustSealer(t *testing.T, key, receiver string) sealer {
	t.Helper()
	s, err := newSealer("QDG6eK", key, receiver)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestSealer_Vectors(t *testing.T) {
	for _, v := range []struct{ name, key, corp, timestamp, nonce, signature, salt, message, ciphertext string }{
		{"URL check, from Tencent's sample", exampleKey, exampleCorp, "1409659589", "263014780", "5c45ff5e21c57e6ad56bac8758b79b1d9ac89fd3",
			"c41b64491c2468d0", "1616140317555161061",
			"P9nAzCzyDtyTWESHep1vC5X9xho/qYX3Zpb4yKa9SKld1DsH3Iyt3tP3zNdtp+4RPcs8TgAE7OaBO+FZXvnaqQ=="},
		{"30 bytes of padding, from WeCom's documents", exampleKey, exampleCorp, "1409659813", "1372623149", "477715d11cdb4164915debcba66cb864d751f3e6",
			"0960688932c47ef1", "<xml><ToUserName><![CDATA[wx5823bf96d3bd56c7]]></ToUserName>\n<FromUserName><![CDATA[mycreate]]></FromUserName>\n<CreateTime>1409659813</CreateTime>\n<MsgType><![CDATA[text]]></MsgType>\n<Content><![CDATA[hello]]></Content>\n<MsgId>4561255354251345929</MsgId>\n<AgentID>218</AgentID>\n</xml>",
			"RypEvHKD8QQKFhvQ6QleEB4J58tiPdvo+rtK1I9qca6aM/wvqnLSV5zEPeusUiX5L5X/0lWfrf0QADHHhGd3QczcdCUpj911L3vg3W/sYYvuJTs3TUUkSUXxaccAS0qhxchrRYt66wiSpGLYL42aM6A8dTT+6k4aSknmPj48kzJs8qLjvd4Xgpue06DOdnLxAUHzM6+kDZ+HMZfJYuR+LtwGc2hgf5gsijff0ekUNXZiqATP7PF5mZxZ3Izoun1s4zG4LUMnvw2r+KqCKIw+3IQH03v+BCA9nMELNqbSf6tiWSrXJB3LAVGUcallcrw8V2t9EL4EhzJWrQUax5wLVMNS0+rUPA3k22Ncx4XXZS9o0MBH27Bo6BpNelZpS+/uh9KsNlY6bHCmJU9p8g7m3fVKn28H3KDYA5Pl/T8Z1ptDAVe0lXdQ2YoyyH2uyPIGHBZZIs2pDBS8R07+qN+E7Q=="},
		{"multi-byte text, from WxJava's tests", "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFG", "wxb11529c136998cb6", "", "", "",
			"aaaabbbbccccdddd", "我是中文abcd123",
			"jn1L23DB+6ELqJ+6bruv21Y6MD7KeIfP82D6gU39rmkgczbWwt5+3bnyg5K55bgVtVzd832WzZGMhkP72vVOfg=="},
		{"a whole block of padding", exampleKey, exampleCorp, "1700000000", "42", "c4d33c550479b405df13a5c4d47400697be0441d",
			"0123456789abcdef", strings.Repeat("a", 26),
			"sKqRbbiSUnDhFHOvPjtUMS1Nd7fI/rcjsVC1btvu0fmrCwNN39ALC5WIhyzhiSe/DJmXnNV7eRA2j6lJACJANf5Uwcqjd6aUyfMJBUYulBZJHjfzchd14r1SiKn7O/aK"},
	} {
		t.Run(v.name, func(t *testing.T) {
			s := mustSealer(t, v.key, v.corp)
			if got := s.seal([saltSize]byte([]byte(v.salt)), []byte(v.message)); got != v.ciphertext {
				t.Errorf("sealed to %s", got)
			}
			if got, err := s.open(v.ciphertext); err != nil || string(got) != v.message {
				t.Errorf("opened to %q, %v", got, err)
			}
			if got := s.sign(v.timestamp, v.nonce, v.ciphertext); v.signature != "" && got != v.signature {
				t.Errorf("signed as %s", got)
			}
		})
	}
}

func TestSealer_EveryPadLength(t *testing.T) {
	s := mustSealer(t, exampleKey, exampleCorp)
	for n := range padBlock {
		message := strings.Repeat("x", n)
		if got, err := s.open(s.seal([saltSize]byte{}, []byte(message))); err != nil || string(got) != message {
			t.Errorf("%d bytes: got %q, %v", n, got, err)
		}
	}
}

func TestSealer_RefusesBadPlaintext(t *testing.T) {
	s := mustSealer(t, exampleKey, "corp")
	const salt = "0123456789abcdef"
	for want, plaintext := range map[string]string{
		"not a multiple of 32": salt + "\x00\x00\x00\x0a0123456789corp" + strings.Repeat("\x0e", 14),
		"bad padding":          salt + "\x00\x00\x00\x01xcorp\x00\x00\x00\x00\x00\x00\x07",
		"length field":         salt + "\xff\xff\xff\xffxcorp" + strings.Repeat("\x07", 7),
		"receiveid":            salt + "\x00\x00\x00\x01xelse" + strings.Repeat("\x07", 7),
	} {
		text := []byte(plaintext)
		cipher.NewCBCEncrypter(s.block, s.iv).CryptBlocks(text, text)
		if _, err := s.open(base64.StdEncoding.EncodeToString(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

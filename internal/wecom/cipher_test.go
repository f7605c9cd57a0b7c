package wecom

import (
	"bytes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"strings"
	"testing"
	"time"
)

// The settings of the examples in WeCom's documentation.
const (
	sampleToken = "QDG6eK"
	sampleKey   = "jWmYm7qr5nMoAUwZRjGtBxmz3KA1tkAj3ykkR6q2B2C"
	sampleCorp  = "wx5823bf96d3bd56c7"
	otherKey    = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFG"
)

func mustCipher(t testing.TB, token, key, corp string) *Cipher {
	t.Helper()
	c, err := NewCipher(token, key, corp)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func signed(c *Cipher, ciphertext []byte) Signature {
	digest := c.sign("1", "2", ciphertext)
	return Signature{string(digest[:]), "1", "2"}
}

func TestCipher_KnownVectors(t *testing.T) {
	for _, v := range []struct {
		name, key, corp, ciphertext, random, message string
		sig                                          Signature
	}{
		{
			"URL check, from Tencent's sample", sampleKey, sampleCorp,
			"P9nAzCzyDtyTWESHep1vC5X9xho/qYX3Zpb4yKa9SKld1DsH3Iyt3tP3zNdtp+4RPcs8TgAE7OaBO+FZXvnaqQ==",
			"c41b64491c2468d0", "1616140317555161061",
			Signature{"5c45ff5e21c57e6ad56bac8758b79b1d9ac89fd3", "1409659589", "263014780"},
		},
		{
			"pad of 30, from WeCom's documentation", sampleKey, sampleCorp,
			"RypEvHKD8QQKFhvQ6QleEB4J58tiPdvo+rtK1I9qca6aM/wvqnLSV5zEPeusUiX5L5X/0lWfrf0QADHHhGd3QczcdCUpj911L3vg3W/sYYvuJTs3TUUkSUXxaccAS0qhxchrRYt66wiSpGLYL42aM6A8dTT+6k4aSknmPj48kzJs8qLjvd4Xgpue06DOdnLxAUHzM6+kDZ+HMZfJYuR+LtwGc2hgf5gsijff0ekUNXZiqATP7PF5mZxZ3Izoun1s4zG4LUMnvw2r+KqCKIw+3IQH03v+BCA9nMELNqbSf6tiWSrXJB3LAVGUcallcrw8V2t9EL4EhzJWrQUax5wLVMNS0+rUPA3k22Ncx4XXZS9o0MBH27Bo6BpNelZpS+/uh9KsNlY6bHCmJU9p8g7m3fVKn28H3KDYA5Pl/T8Z1ptDAVe0lXdQ2YoyyH2uyPIGHBZZIs2pDBS8R07+qN+E7Q==",
			"0960688932c47ef1",
			"<xml><ToUserName><![CDATA[wx5823bf96d3bd56c7]]></ToUserName>\n<FromUserName><![CDATA[mycreate]]></FromUserName>\n<CreateTime>1409659813</CreateTime>\n<MsgType><![CDATA[text]]></MsgType>\n<Content><![CDATA[hello]]></Content>\n<MsgId>4561255354251345929</MsgId>\n<AgentID>218</AgentID>\n</xml>",
			Signature{"477715d11cdb4164915debcba66cb864d751f3e6", "1409659813", "1372623149"},
		},
		{
			"multi-byte text, from WxJava's tests", otherKey, "wxb11529c136998cb6",
			"jn1L23DB+6ELqJ+6bruv21Y6MD7KeIfP82D6gU39rmkgczbWwt5+3bnyg5K55bgVtVzd832WzZGMhkP72vVOfg==",
			"aaaabbbbccccdddd", "我是中文abcd123", Signature{},
		},
		{
			"a whole block of padding", sampleKey, sampleCorp,
			"sKqRbbiSUnDhFHOvPjtUMS1Nd7fI/rcjsVC1btvu0fmrCwNN39ALC5WIhyzhiSe/DJmXnNV7eRA2j6lJACJANf5Uwcqjd6aUyfMJBUYulBZJHjfzchd14r1SiKn7O/aK",
			"0123456789abcdef", strings.Repeat("a", 26),
			Signature{"c4d33c550479b405df13a5c4d47400697be0441d", "1700000000", "42"},
		},
	} {
		t.Run(v.name, func(t *testing.T) {
			c := mustCipher(t, sampleToken, v.key, v.corp)
			if v.sig == (Signature{}) {
				v.sig = signed(c, []byte(v.ciphertext))
			}
			if got, err := c.Open(v.sig, []byte(v.ciphertext)); err != nil || string(got) != v.message {
				t.Errorf("Open = %q, %v; want %q", got, err, v.message)
			}
			if got := c.encrypt([]byte(v.random), []byte(v.message)); string(got) != v.ciphertext {
				t.Errorf("encrypt = %s; want %s", got, v.ciphertext)
			}
		})
	}
}

func TestCipher_SealOpensAtEveryPadLength(t *testing.T) {
	c := mustCipher(t, sampleToken, sampleKey, sampleCorp)
	for size := range 2 * padBlock {
		message := bytes.Repeat([]byte{byte(size)}, size)
		var envelope struct{ Encrypt, MsgSignature, TimeStamp, Nonce string }
		if err := xml.Unmarshal(c.Seal(message, time.Unix(1790000000, 0)), &envelope); err != nil {
			t.Fatal(err)
		}
		got, err := c.Open(Signature{envelope.MsgSignature, envelope.TimeStamp, envelope.Nonce}, []byte(envelope.Encrypt))
		if err != nil || !bytes.Equal(got, message) || envelope.TimeStamp != "1790000000" {
			t.Errorf("%d bytes: got %x at %s, %v", size, got, envelope.TimeStamp, err)
		}
		if raw, _ := base64.StdEncoding.DecodeString(envelope.Encrypt); len(raw)%padBlock != 0 {
			t.Errorf("%d bytes: padded to %d", size, len(raw))
		}
	}
}

func TestCipher_NamesTheWrongSetting(t *testing.T) {
	ours := mustCipher(t, sampleToken, sampleKey, sampleCorp)
	for want, theirs := range map[error]*Cipher{
		ErrSignature: mustCipher(t, "other", sampleKey, sampleCorp),
		ErrKey:       mustCipher(t, sampleToken, otherKey, sampleCorp),
		ErrReceiver:  mustCipher(t, sampleToken, sampleKey, "ww0123456789abcdef"),
	} {
		ciphertext := theirs.encrypt(make([]byte, randomBytes), []byte("hello"))
		if _, err := ours.Open(signed(theirs, ciphertext), ciphertext); !errors.Is(err, want) {
			t.Errorf("got %v; want %v", err, want)
		}
	}
}

// encryptBlocks encrypts any plaintext, however wrong its length or padding.
func encryptBlocks(c *Cipher, plain []byte) []byte {
	plain = bytes.Clone(plain)
	whole := plain[:len(plain)/16*16]
	cipher.NewCBCEncrypter(c.block, c.iv).CryptBlocks(whole, whole)
	return base64.StdEncoding.AppendEncode(nil, plain)
}

func brokenPlaintexts() map[string][]byte {
	return map[string][]byte{
		"empty":             {},
		"15 bytes":          make([]byte, 15),
		"one block":         bytes.Repeat([]byte{16}, 16),
		"length 0xFFFFFFFF": append(bytes.Repeat([]byte{0xff}, 63), 1),
		"pad 0":             make([]byte, 64),
		"pad 255":           bytes.Repeat([]byte{0xff}, 64),
		"nothing but pad":   bytes.Repeat([]byte{32}, 32),
	}
}

func TestCipher_RefusesWellSignedNonsense(t *testing.T) {
	c := mustCipher(t, sampleToken, sampleKey, sampleCorp)
	for name, plain := range brokenPlaintexts() {
		ciphertext := encryptBlocks(c, plain)
		if got, err := c.Open(signed(c, ciphertext), ciphertext); err == nil {
			t.Errorf("%s: opened as %q", name, got)
		}
	}
}

func TestNewCipher_RefusesShortKey(t *testing.T) {
	_, err := NewCipher(sampleToken, sampleKey[:42], sampleCorp)
	if err == nil || !strings.Contains(err.Error(), "43") || strings.Contains(err.Error(), sampleKey[:8]) {
		t.Errorf("got %v; want the length named and the key not", err)
	}
}

func FuzzCipher_Open(f *testing.F) {
	c := mustCipher(f, sampleToken, sampleKey, sampleCorp)
	for _, plain := range brokenPlaintexts() {
		f.Add(plain)
	}
	f.Add([]byte("0123456789abcdef\x00\x00\x00\x19" + strings.Repeat("a", 25) + sampleCorp + "\x01"))
	f.Fuzz(func(t *testing.T, plain []byte) {
		ciphertext := encryptBlocks(c, plain)
		got, err := c.Open(signed(c, ciphertext), ciphertext)
		if err == nil && !bytes.HasPrefix(plain[headerBytes:], append(got, sampleCorp...)) {
			t.Errorf("opened %q as %q", plain, got)
		}
	})
}

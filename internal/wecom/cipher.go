package wecom

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha1"
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
)

const (
	aesKeyChars = 43
	// WeCom pads to 32 bytes although AES blocks have 16.
	padBlock    = 32
	randomBytes = 16
	headerBytes = randomBytes + 4
)

// The ways in which a callback can fail to open. Each points at one setting.
var (
	ErrSignature = errors.New("the signature does not match: check that token is the Token on the app's callback page")
	ErrKey       = errors.New("the message does not decrypt: check that aes_key is the EncodingAESKey on the app's callback page")
	ErrReceiver  = errors.New("the message is for another company: check corp_id")
	ErrMalformed = errors.New("the message is not a WeCom callback")
)

// Signature is the part of a callback that travels in the query.
type Signature struct {
	Digest    string
	Timestamp string
	Nonce     string
}

// Cipher opens one app's callbacks and seals its replies. It is safe for
// concurrent use.
type Cipher struct {
	token  string
	corpID string
	block  cipher.Block
	iv     []byte
}

// NewCipher takes the Token and EncodingAESKey of an app's callback page.
func NewCipher(token, aesKey, corpID string) (*Cipher, error) {
	// Not Strict: real keys have spare bits set in their last character.
	key, err := base64.StdEncoding.DecodeString(aesKey + "=")
	if err != nil || len(aesKey) != aesKeyChars || len(key) != 32 {
		return nil, fmt.Errorf("aes_key must be the EncodingAESKey of %d letters and digits; this one has %d characters", aesKeyChars, len(aesKey))
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, fmt.Errorf("aes_key: %w", err)
	}
	return &Cipher{token: token, corpID: corpID, block: block, iv: key[:aes.BlockSize]}, nil
}

// Open checks the signature of a base64 ciphertext and returns its message.
func (c *Cipher) Open(sig Signature, ciphertext []byte) ([]byte, error) {
	want := c.sign(sig.Timestamp, sig.Nonce, ciphertext)
	if subtle.ConstantTimeCompare(want[:], []byte(sig.Digest)) != 1 {
		return nil, ErrSignature
	}
	return c.decrypt(ciphertext)
}

// Seal returns the signed envelope that carries a reply.
func (c *Cipher) Seal(message []byte, now time.Time) []byte {
	var random [randomBytes + 8]byte
	rand.Read(random[:])
	ciphertext := c.encrypt(random[:randomBytes], message)
	timestamp, nonce := strconv.FormatInt(now.Unix(), 10), hex.EncodeToString(random[randomBytes:])
	digest := c.sign(timestamp, nonce, ciphertext)

	const envelope = `<xml><Encrypt><![CDATA[%s]]></Encrypt><MsgSignature><![CDATA[%s]]></MsgSignature>` +
		`<TimeStamp>%s</TimeStamp><Nonce><![CDATA[%s]]></Nonce></xml>`
	size := len(envelope) + len(ciphertext) + len(digest) + len(timestamp) + len(nonce)
	return fmt.Appendf(make([]byte, 0, size), envelope, ciphertext, digest[:], timestamp, nonce)
}

func (c *Cipher) sign(timestamp, nonce string, ciphertext []byte) (digest [2 * sha1.Size]byte) {
	parts := [][]byte{[]byte(c.token), []byte(timestamp), []byte(nonce), ciphertext}
	slices.SortFunc(parts, bytes.Compare)
	hash := sha1.New()
	for _, part := range parts {
		hash.Write(part)
	}
	var sum [sha1.Size]byte
	hex.Encode(digest[:], hash.Sum(sum[:0]))
	return digest
}

func (c *Cipher) encrypt(random, message []byte) []byte {
	size := headerBytes + len(message) + len(c.corpID)
	pad := padBlock - size%padBlock
	plain := append(make([]byte, 0, size+pad), random...)
	plain = binary.BigEndian.AppendUint32(plain, uint32(len(message)))
	plain = append(append(plain, message...), c.corpID...)
	for range pad {
		plain = append(plain, byte(pad))
	}
	cipher.NewCBCEncrypter(c.block, c.iv).CryptBlocks(plain, plain)
	return base64.StdEncoding.AppendEncode(nil, plain)
}

func (c *Cipher) decrypt(ciphertext []byte) ([]byte, error) {
	plain, err := base64.StdEncoding.AppendDecode(nil, ciphertext)
	if err != nil || len(plain) < padBlock || len(plain)%aes.BlockSize != 0 {
		return nil, fmt.Errorf("%w: the ciphertext is not whole AES blocks in base64", ErrMalformed)
	}
	cipher.NewCBCDecrypter(c.block, c.iv).CryptBlocks(plain, plain)

	pad := int(plain[len(plain)-1])
	if pad < 1 || pad > padBlock || len(plain)-pad < headerBytes {
		return nil, ErrKey
	}
	size := binary.BigEndian.Uint32(plain[randomBytes:])
	rest := plain[headerBytes : len(plain)-pad]
	if uint64(size) > uint64(len(rest)) {
		return nil, ErrKey
	}
	if receiver := rest[size:]; string(receiver) != c.corpID {
		return nil, fmt.Errorf("%w (the message names %.40q)", ErrReceiver, receiver)
	}
	return rest[:size], nil
}

package wecomsim

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	padBlock = 32 // not AES's 16
	saltSize = 16
	headSize = saltSize + 4
)

// A sealer is WeCom's half of the callback cipher.
type sealer struct {
	token, receiver string
	block           cipher.Block
	iv              []byte
}

func newSealer(token, aesKey, receiver string) (sealer, error) {
	key, err := base64.StdEncoding.DecodeString(aesKey + "=")
	if err != nil || len(key) != 32 {
		return sealer{}, errors.New("the AES key must be 43 letters and digits")
	}
	block, err := aes.NewCipher(key)
	return sealer{token, receiver, block, key[:aes.BlockSize]}, err
}

func (s sealer) sign(timestamp, nonce, ciphertext string) string {
	parts := []string{s.token, timestamp, nonce, ciphertext}
	slices.Sort(parts)
	sum := sha1.Sum([]byte(strings.Join(parts, "")))
	return hex.EncodeToString(sum[:])
}

func (s sealer) seal(salt [saltSize]byte, message []byte) string {
	text := binary.BigEndian.AppendUint32(salt[:], uint32(len(message)))
	text = append(append(text, message...), s.receiver...)
	pad := padBlock - len(text)%padBlock
	text = append(text, bytes.Repeat([]byte{byte(pad)}, pad)...)
	cipher.NewCBCEncrypter(s.block, s.iv).CryptBlocks(text, text)
	return base64.StdEncoding.EncodeToString(text)
}

func (s sealer) open(ciphertext string) ([]byte, error) {
	text, err := base64.StdEncoding.DecodeString(ciphertext)
	if err != nil {
		return nil, fmt.Errorf("ciphertext: %w", err)
	}
	if len(text) == 0 || len(text)%padBlock != 0 {
		return nil, fmt.Errorf("%d bytes of ciphertext are not a multiple of %d", len(text), padBlock)
	}
	cipher.NewCBCDecrypter(s.block, s.iv).CryptBlocks(text, text)
	pad := text[len(text)-1]
	text, padded := bytes.CutSuffix(text, bytes.Repeat([]byte{pad}, int(pad)))
	if !padded || pad == 0 || pad > padBlock || len(text) < headSize {
		return nil, errors.New("bad padding")
	}
	size, rest := binary.BigEndian.Uint32(text[saltSize:]), text[headSize:]
	if uint64(size) > uint64(len(rest)) {
		return nil, fmt.Errorf("length field %d exceeds the message", size)
	}
	if receiver := string(rest[size:]); receiver != s.receiver {
		return nil, fmt.Errorf("receiveid is %q, not the corp id", receiver)
	}
	return rest[:size], nil
}

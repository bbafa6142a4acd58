// Package seal encrypts and authenticates what a client holds for the server:
// session ids, and the state of a request that waits for an answer.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
)

// MinSecretBytes is the least length of a secret.
const MinSecretBytes = 32

// formatVersion is the first byte of everything sealed.
const formatVersion = 1

var encoding = base64.RawURLEncoding.Strict()

// A keyring seals with its first key and opens with any.
type keyring []cipher.AEAD

// newKeyring derives one AES-256-GCM key for purpose from each secret.
func newKeyring(purpose string, secrets [][]byte) (keyring, error) {
	var keys keyring
	for _, secret := range secrets {
		key, err := hkdf.Key(sha256.New, secret, nil, "mcpkit "+purpose, 32)
		if err != nil {
			return nil, err
		}
		block, err := aes.NewCipher(key)
		if err != nil {
			return nil, err
		}
		aead, err := cipher.NewGCMWithRandomNonce(block)
		if err != nil {
			return nil, err
		}
		keys = append(keys, aead)
	}
	return keys, nil
}

// seal returns text that opens only together with the same bound bytes.
func (k keyring) seal(plain, bound []byte) string {
	return encoding.EncodeToString(k[0].Seal([]byte{formatVersion}, nil, plain, bound))
}

// open works in space, into which its result may point.
func (k keyring) open(space []byte, text string, bound []byte) ([]byte, bool) {
	sealed, err := encoding.AppendDecode(space[:0], []byte(text))
	// The decoder skips line breaks; the length shows whether there were any.
	if err != nil || len(sealed) == 0 || sealed[0] != formatVersion || encoding.EncodedLen(len(sealed)) != len(text) {
		return nil, false
	}
	plain, _, ok := k.decrypt(sealed[len(sealed):], sealed[1:], bound)
	return plain, ok
}

func (k keyring) decrypt(dst, sealed, bound []byte) (plain []byte, stale, ok bool) {
	for i, key := range k {
		if plain, err := key.Open(dst, nil, sealed, bound); err == nil {
			return plain, i > 0, true
		}
	}
	return nil, false, false
}

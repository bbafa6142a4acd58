package seal

// A Box encrypts for one purpose, for packages with formats of their own.
type Box struct{ keys keyring }

// NewBox returns a box that seals with the first secret and opens with any.
// What one purpose sealed, no other opens.
func NewBox(purpose string, secrets [][]byte) (Box, error) {
	keys, err := newKeyring(purpose, secrets)
	return Box{keys}, err
}

// Seal returns URL-safe text that opens only together with the same bound bytes.
func (b Box) Seal(plain, bound []byte) string { return b.keys.seal(plain, bound) }

// Open undoes [Box.Seal].
func (b Box) Open(text string, bound []byte) ([]byte, bool) { return b.keys.open(nil, text, bound) }

// Encrypt is [Box.Seal] for a store: it appends bytes to dst, with no format version.
func (b Box) Encrypt(dst, plain, bound []byte) []byte { return b.keys[0].Seal(dst, nil, plain, bound) }

// Decrypt undoes [Box.Encrypt]. stale is true if it took a secret other than the first.
func (b Box) Decrypt(sealed, bound []byte) (plain []byte, stale, ok bool) {
	return b.keys.decrypt(nil, sealed, bound)
}

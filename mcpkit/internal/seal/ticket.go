package seal

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	"github.com/mcpkit/mcpkit/internal/clip"
	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

// MaxTicketBytes bounds a sealed session id.
const MaxTicketBytes = 2048

// A ticket's plain form: the fixed fields below, then the protocol version,
// the client's version and the client's name, each after a length byte.
// Optional fields may follow, each a tag, two bytes of length and a value.
// Readers skip those that they do not know, and must do without any.
const (
	ownerAt        = 16 // the random part comes first
	expiryAt       = ownerAt + 16
	capabilitiesAt = expiryAt + 8
	textsAt        = capabilitiesAt + 2
	maxTextBytes   = 64
	serverBytes    = 8

	serverTag     = 's' // a hash of the server's name, and the epoch
	extensionsTag = 'x'
)

// Why a session id is refused.
var (
	ErrUnknown  = errors.New("the session id is not valid, or has expired")
	ErrNotOwner = errors.New("the session belongs to another caller")
)

// A Session is all that a server knows of a session without asking its store.
type Session struct {
	ID      string // the random part, which is safe to log
	Expires time.Time
	Version string
	Client  wire.Client
	// Epoch is the store's for the owner when the session opened, or zero.
	Epoch int64
}

// Tickets issues and opens session ids.
type Tickets struct {
	keys   keyring
	bound  []byte
	server string
}

// NewTickets returns tickets that any holder of one of the secrets can open,
// provided that it gives the same server name and process, which may be empty.
func NewTickets(secrets [][]byte, server, process string) (*Tickets, error) {
	keys, err := newKeyring("session id", secrets)
	return &Tickets{keys: keys, bound: []byte(process), server: string(hashOf(server)[:serverBytes])}, err
}

// Issue opens a session for owner. It keeps a clipped copy of the client's
// name and version.
func (t *Tickets) Issue(owner string, expires time.Time, version string, client wire.Client, epoch int64) (string, Session) {
	plain := make([]byte, ownerAt, 144)
	rand.Read(plain)
	plain = append(plain, hashOf(owner)...)
	plain = binary.BigEndian.AppendUint64(plain, uint64(expires.UnixMilli()))
	plain = binary.BigEndian.AppendUint16(plain, uint16(client.Capabilities))
	for _, text := range []string{version, client.Version, client.Name} {
		text = clip.Text(text, maxTextBytes)
		plain = append(append(plain, byte(len(text))), text...)
	}
	plain = appendOptional(plain, serverTag, string(binary.BigEndian.AppendUint64([]byte(t.server), uint64(epoch))))
	plain = appendOptional(plain, extensionsTag, client.Extensions)
	session, _ := decodeSession(plain)
	return t.keys.seal(plain, t.bound), session
}

func appendOptional(plain []byte, tag byte, value string) []byte {
	if value == "" {
		return plain
	}
	return append(binary.BigEndian.AppendUint16(append(plain, tag), uint16(len(value))), value...)
}

// Open returns the session of a ticket that owner presents.
func (t *Tickets) Open(ticket, owner string, now time.Time) (Session, error) {
	if len(ticket) > MaxTicketBytes {
		return Session{}, ErrUnknown
	}
	space := wire.NewBuffer()
	defer space.Free()
	plain, ok := t.keys.open(space.B, ticket, t.bound)
	if !ok {
		return Session{}, ErrUnknown
	}
	session, server := decodeSession(plain)
	if !now.Before(session.Expires) || server != "" && server != t.server {
		return Session{}, ErrUnknown
	}
	if subtle.ConstantTimeCompare(plain[ownerAt:expiryAt], hashOf(owner)) != 1 {
		return Session{}, ErrNotOwner
	}
	return session, nil
}

func hashOf(name string) []byte {
	sum := sha256.Sum256([]byte(name))
	return sum[:expiryAt-ownerAt]
}

// decodeSession reads authenticated bytes, which Issue wrote.
func decodeSession(plain []byte) (_ Session, server string) {
	rest := string(plain[textsAt:])
	next := func() string {
		text := rest[1 : 1+int(rest[0])]
		rest = strings.TrimPrefix(rest[1:], text)
		return text
	}
	session := Session{
		ID:      hex.EncodeToString(plain[:ownerAt]),
		Expires: time.UnixMilli(int64(binary.BigEndian.Uint64(plain[expiryAt:]))),
	}
	session.Client.Capabilities = wire.Capabilities(binary.BigEndian.Uint16(plain[capabilitiesAt:]))
	session.Version, session.Client.Version, session.Client.Name = next(), next(), next()
	for rest != "" {
		end := 3 + int(rest[1])<<8 + int(rest[2])
		switch value := rest[3:end]; rest[0] {
		case serverTag:
			server, session.Epoch = value[:serverBytes], int64(binary.BigEndian.Uint64([]byte(value[serverBytes:])))
		case extensionsTag:
			session.Client.Extensions = value
		}
		rest = rest[end:]
	}
	return session, server
}

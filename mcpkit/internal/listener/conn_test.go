package listener

import (
	"bytes"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mcpkit/mcpkit/internal/rig"
)

func TestADeadlineHoldsWheneverItIsSet(t *testing.T) {
	for name, use := range map[string]func(*Conn, []byte) (int, error){"read": (*Conn).Read, "write": (*Conn).Write} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				near, far := net.Pipe()
				defer far.Close()
				c := &Conn{Conn: near}
				blockedFor := func() time.Duration {
					start := time.Now()
					_, err := use(c, []byte{1})
					require.ErrorIs(t, err, os.ErrDeadlineExceeded)
					return time.Since(start)
				}

				require.NoError(t, c.SetDeadline(time.Now().Add(time.Minute)))
				assert.Equal(t, time.Minute, blockedFor(), "set before")

				require.NoError(t, c.SetDeadline(time.Time{}))
				time.AfterFunc(time.Hour, func() { assert.NoError(t, c.SetDeadline(time.Unix(1, 0))) })
				assert.Equal(t, time.Hour, blockedFor(), "lifted, and then set meanwhile")
				assert.Zero(t, blockedFor(), "still set")

				require.NoError(t, c.SetDeadline(time.Now().Add(time.Minute)))
				time.AfterFunc(time.Second, func() { assert.NoError(t, c.SetDeadline(time.Now().Add(time.Hour))) })
				assert.Equal(t, time.Second+time.Hour, blockedFor(), "put off meanwhile")
			})
		})
	}
}

// sockets returns both ends of a connection on loopback.
func sockets(t *testing.T) (near *net.TCPConn, far net.Conn) {
	listener, _ := rig.Listen(t)
	far, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	accepted, err := listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = accepted.Close(), far.Close() })
	return accepted.(*net.TCPConn), far
}

// shouting embeds a socket, and so has its vectored write too.
type shouting struct{ *net.TCPConn }

func (s shouting) Write(p []byte) (int, error) { return s.TCPConn.Write(bytes.ToUpper(p)) }

func TestGatherKeepsNothingBackAndGoesAroundNoWrapper(t *testing.T) {
	for _, sizes := range [][]int{{}, {1}, {HTTPBuffer}, {HTTPBuffer + 1}, {HTTPBuffer, 1}, {HTTPBuffer, 20_000, 5}, {0, 3, 4}} {
		for _, wrapped := range []bool{false, true} {
			near, far := sockets(t)
			c, want := &Conn{Conn: near}, ""
			if wrapped {
				c.Conn = shouting{near}
			}
			c.Gather(func() {
				for i, size := range sizes {
					text := strings.Repeat("abc"[i:i+1], size)
					n, err := c.Write([]byte(text))
					require.NoError(t, err)
					require.Len(t, text, n)
					want += text
				}
			})
			if wrapped {
				want = strings.ToUpper(want)
			}
			require.NoError(t, near.CloseWrite())
			got, err := io.ReadAll(far)
			require.NoError(t, err)
			assert.Equal(t, want, string(got), sizes)
		}
	}
}

func TestGatherClosesAConnectionThatLostWhatItHeld(t *testing.T) {
	near, _ := sockets(t)
	require.NoError(t, near.CloseWrite())
	c := &Conn{Conn: near}
	c.Gather(func() {
		_, err := c.Write([]byte("held"))
		require.NoError(t, err)
	})
	assert.ErrorIs(t, near.Close(), net.ErrClosed)
}

package listener

import (
	"bytes"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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

type countingConn struct {
	net.Conn
	sent   bytes.Buffer
	writes int
	fail   error
	closed bool
}

func (c *countingConn) SetWriteDeadline(time.Time) error { return nil }

func (c *countingConn) Close() error { c.closed = true; return nil }

func (c *countingConn) Write(p []byte) (int, error) {
	if c.writes++; c.fail != nil {
		return 0, c.fail
	}
	return c.sent.Write(p)
}

func TestGatherKeepsNothingBack(t *testing.T) {
	for _, sizes := range [][]int{{}, {1}, {HTTPBuffer}, {HTTPBuffer + 1}, {HTTPBuffer, 1}, {HTTPBuffer, 1 << 20, 5}, {0, 3, 4}} {
		socket := new(countingConn)
		c, want := &Conn{Conn: socket}, ""
		write := func(text string) {
			n, err := c.Write([]byte(text))
			require.NoError(t, err)
			require.Len(t, text, n)
			want += text
		}
		c.Gather(func() {
			for i, size := range sizes {
				write(strings.Repeat(strconv.Itoa(i), size))
			}
		})
		assert.Equal(t, want, socket.sent.String(), sizes)
		write("later")
		assert.Equal(t, want, socket.sent.String(), sizes)
	}
}

func TestGatherClosesAConnectionThatLostWhatItHeld(t *testing.T) {
	socket := &countingConn{fail: io.ErrClosedPipe}
	c := &Conn{Conn: socket}
	c.Gather(func() {
		_, err := c.Write([]byte("held"))
		require.NoError(t, err)
		require.Zero(t, socket.writes)
	})
	assert.True(t, socket.closed)
}

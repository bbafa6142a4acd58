package transport

import (
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADeadlineHoldsWheneverItIsSet(t *testing.T) {
	for name, use := range map[string]func(*connection, []byte) (int, error){"read": (*connection).Read, "write": (*connection).Write} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				near, far := net.Pipe()
				defer far.Close()
				c := &connection{Conn: near}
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

package mcpkit_test

import (
	"log/slog"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/mcpkit/mcpkit/auth"
	"github.com/mcpkit/mcpkit/mcpkit"
)

func TestTrustedProxiesCannotIncludeEveryAddress(t *testing.T) {
	for ranges, everyone := range map[string]bool{
		"0.0.0.0/0":                            true,
		"::/0":                                 true,
		"0.0.0.0/1 128.0.0.0/1":                true,
		"8000::/1 10.0.0.0/8 ::/1":             true,
		"200.1.2.3/2 1.2.3.4/1 128.0.0.0/2":    true,
		"0.0.0.0/1 0.0.0.0/1":                  false,
		"0.0.0.0/1 8000::/1":                   false,
		"0.0.0.0/1 128.0.0.0/2 224.0.0.0/3":    false,
		"0.0.0.0/32 255.255.255.255/32 ::/128": false,
	} {
		config := mcpkit.Config{Name: "test", StdioPrincipal: &auth.Principal{Subject: "me"}, Logger: slog.New(slog.DiscardHandler)}
		for text := range strings.FieldsSeq(ranges) {
			config.TrustedProxies = append(config.TrustedProxies, netip.MustParsePrefix(text))
		}
		server, err := mcpkit.New(config)
		if everyone {
			assert.ErrorContains(t, err, "TrustedProxies includes every address", ranges)
		} else if assert.NoError(t, err, ranges) {
			assert.NoError(t, server.Shutdown(t.Context()))
		}
	}
}

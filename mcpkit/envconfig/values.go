package envconfig

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/mcpkit/mcpkit/internal/iprange"
	"github.com/mcpkit/mcpkit/internal/weburl"
	"github.com/mcpkit/mcpkit/mcpkit/internal/seal"
	"github.com/mcpkit/mcpkit/mcpkit/internal/transport"
)

// These types make the checks that mcpkit.New would, so that a mistake is
// reported with the others and under its variable's name.
type (
	publicURL   string
	secret      string
	host        string
	origin      string
	proxyRanges []netip.Prefix
)

const howToMakeASecret = "make one with: openssl rand -hex 32"

func (u *publicURL) UnmarshalText(text []byte) error {
	if *u = publicURL(strings.TrimSpace(string(text))); weburl.Parse(string(*u)) == nil {
		return requirement("must be an http or https URL with no credentials, query or fragment, such as https://mcp.example.com/mcp")
	}
	return nil
}

func (s *secret) UnmarshalText(text []byte) error {
	*s = secret(text)
	switch {
	case len(text) < seal.MinSecretBytes:
		return requirement(fmt.Sprintf("has a secret of fewer than %d bytes; %s", seal.MinSecretBytes, howToMakeASecret))
	case strings.ContainsAny(string(text), ", \t\r\n"):
		// Trimming would make it another secret, and a comma could not be listed in a rotation.
		return requirement("has a secret with a comma, a space or a line break in it")
	case strings.ContainsAny(string(text), `"'`) || strings.HasPrefix(string(text), "$"):
		return requirement("has a secret with a quotation mark or a leading $, which suggests that no shell has read it")
	}
	return nil
}

func (h *host) UnmarshalText(text []byte) error {
	if *h = host(strings.TrimSpace(string(text))); *h == "" || strings.ContainsAny(string(*h), `/* "';$`) {
		return requirement("must be host names separated by commas, such as mcp.example.com")
	}
	return nil
}

func (o *origin) UnmarshalText(text []byte) error {
	if *o = origin(strings.TrimSpace(string(text))); transport.ParseOrigin(string(*o)) == nil {
		return requirement("must be origins separated by commas, such as https://app.example.com")
	}
	return nil
}

func (p *proxyRanges) UnmarshalText(text []byte) error {
	for i, item := range strings.Split(string(text), ",") {
		item = strings.TrimSpace(item)
		prefix, err := netip.ParsePrefix(item)
		if address, addressErr := netip.ParseAddr(item); addressErr == nil {
			prefix, err = address.Unmap().Prefix(address.Unmap().BitLen())
		}
		if err != nil {
			return requirement(fmt.Sprintf("must be IP addresses or CIDR ranges separated by commas, such as 10.0.0.0/24; item %d is neither", i+1))
		}
		*p = append(*p, prefix)
	}
	if err := iprange.CheckProxies(*p); err != nil {
		return requirement(err.Error())
	}
	return nil
}

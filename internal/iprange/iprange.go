// Package iprange checks the ranges of addresses that an operator configures.
package iprange

import (
	"errors"
	"net/netip"
	"slices"
)

// CheckProxies refuses trusted proxies that together hold every IPv4 address, or
// every IPv6 address. The error's text goes after the name of the setting.
func CheckProxies(ranges []netip.Prefix) error {
	if cover(ranges, netip.MustParsePrefix("0.0.0.0/0")) || cover(ranges, netip.MustParsePrefix("::/0")) {
		return errors.New("includes every address, which would let any client forge its own; list only your proxies")
	}
	return nil
}

// cover reports whether one range holds all of whole, or the ranges cover both of its halves.
func cover(ranges []netip.Prefix, whole netip.Prefix) bool {
	bits := whole.Bits()
	if slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Overlaps(whole) && r.Bits() <= bits }) {
		return true
	}
	if !slices.ContainsFunc(ranges, whole.Overlaps) {
		return false
	}
	octets := whole.Addr().AsSlice()
	octets[bits/8] |= 0x80 >> (bits % 8)
	middle, _ := netip.AddrFromSlice(octets)
	return cover(ranges, netip.PrefixFrom(whole.Addr(), bits+1)) && cover(ranges, netip.PrefixFrom(middle, bits+1))
}

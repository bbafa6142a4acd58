package addon

import (
	"errors"
	"fmt"
	"maps"
	"net/http"

	"github.com/mcpkit/mcpkit/auth"
)

// In returns the add-ons among a verifier and those that it holds.
func In(v auth.Verifier) (found []Addon) {
	switch v := v.(type) {
	case Addon:
		return []Addon{v}
	case interface{ Unwrap() []auth.Verifier }:
		for _, member := range v.Unwrap() {
			found = append(found, In(member)...)
		}
	}
	return found
}

// Attach attaches each add-on, and joins their parts.
func Attach(host Host, addons []Addon) (Parts, error) {
	all := Parts{Routes: map[string]http.Handler{}, Accounts: map[string]Connected{}}
	var mistakes []error
	for _, a := range addons {
		parts, err := a.Attach(host)
		mistakes = append(mistakes, err)
		for route, handler := range parts.Routes {
			if all.Routes[route] != nil {
				return all, fmt.Errorf("two parts of the server would both answer at %s", route)
			}
			all.Routes[route] = handler
		}
		maps.Copy(all.Accounts, parts.Accounts)
		if parts.Approver != nil {
			all.Approver = parts.Approver
		}
	}
	return all, errors.Join(mistakes...)
}

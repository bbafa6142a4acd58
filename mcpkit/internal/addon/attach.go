package addon

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"sync"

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

var deferred sync.Map // from an Addon to its mistake

// Defer has [Attach] report a mistake in something that is built on a, and whose
// constructor cannot return an error. Only the first mistake is kept.
func Defer(a Addon, mistake error) {
	if reflect.ValueOf(a).Comparable() {
		deferred.LoadOrStore(a, mistake)
	}
}

func takeDeferred(a Addon) error {
	if !reflect.ValueOf(a).Comparable() { // a team's own struct that embeds an add-on may be no key
		return nil
	}
	found, _ := deferred.LoadAndDelete(a)
	mistake, _ := found.(error)
	return mistake
}

// Attach attaches each add-on, and joins their parts.
func Attach(host Host, addons []Addon) (Parts, error) {
	all := Parts{Routes: map[string]http.Handler{}, Accounts: map[string]Connected{}}
	var mistakes []error
	for _, a := range addons {
		parts, err := a.Attach(host)
		mistakes = append(mistakes, err, takeDeferred(a))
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

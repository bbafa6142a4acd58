package upstream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/singleflight"

	"github.com/mcpkit/mcpkit/auth"
	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/mcpkit/internal/addon"
	"github.com/mcpkit/mcpkit/mcpkit/internal/outgoing"
)

const (
	maxCachedTokens = 10_000
	fetchTimeout    = 20 * time.Second
	// margin is how long before its end a token is replaced.
	margin = 30 * time.Second
	// storedFor is how long a token from the records is reused, and so outlasts a sign-out on another replica.
	storedFor = 5 * time.Second
	// undatedFor is how long a token with no expiry is reused.
	undatedFor = time.Minute
)

// A Source supplies each caller's credential for an API. Create one with [FromLogin],
// [Exchange], [OnBehalfOf], [Connect] or [FromFunc].
type Source interface {
	// token returns the caller's, and until when to reuse it. rejected, if it is
	// set, is one that the API has just answered with 401.
	token(ctx context.Context, caller auth.Principal, rejected string) (cached, error)
}

type cached struct {
	value string
	until time.Time
}

// untilExpiry reuses a token until shortly before its end, or for half of a short life.
func untilExpiry(value string, expiry time.Time) cached {
	if expiry.IsZero() {
		return cached{value, time.Now().Add(undatedFor)}
	}
	return cached{value, expiry.Add(-min(margin, time.Until(expiry)/2))}
}

func (c cached) atMostUntil(limit time.Time) cached {
	if !limit.IsZero() && limit.Before(c.until) {
		c.until = limit
	}
	return c
}

type sourceFunc func(context.Context, auth.Principal) (cached, error)

func (f sourceFunc) token(ctx context.Context, caller auth.Principal, _ string) (cached, error) {
	return f(ctx, caller)
}

// FromFunc returns a source that calls your own function, which might read a secrets
// manager. The token is reused until shortly before expiry, or for a minute if expiry
// is zero. If the caller has no credential, return [ErrNoCredential].
func FromFunc(credential func(ctx context.Context, caller auth.Principal) (token string, expiry time.Time, err error)) Source {
	return sourceFunc(func(ctx context.Context, caller auth.Principal) (cached, error) {
		token, expiry, err := credential(ctx, caller)
		return untilExpiry(token, expiry), err
	})
}

// Login is implemented by *login.Server. It is an interface so that this package does
// not link package login.
type Login interface {
	ProviderToken(ctx context.Context, caller auth.Principal) (token string, expiry time.Time, err error)
}

// FromLogin returns a source that uses the access token that the provider issued when
// the caller signed in.
func FromLogin(signIn Login) Source {
	return sourceFunc(func(ctx context.Context, caller auth.Principal) (cached, error) {
		token, expiry, err := signIn.ProviderToken(ctx, caller)
		switch {
		case errors.Is(err, addon.ErrSignedOut):
			return cached{}, ErrNoCredential
		case err != nil:
			return cached{}, ErrUnavailable.Because(err)
		}
		return untilExpiry(token, expiry).atMostUntil(time.Now().Add(storedFor)), nil
	})
}

// tokens is the cache of one client, and so of one audience.
type tokens struct {
	source  Source
	cache   *otter.Cache[string, cached]
	flights singleflight.Group
}

func newTokens(source Source) *tokens {
	return &tokens{source: source, cache: otter.Must(&otter.Options[string, cached]{MaximumSize: maxCachedTokens})}
}

// get shares one fetch between a caller's requests, and lets it finish if they hang up.
func (t *tokens) get(ctx context.Context, caller auth.Principal, rejected string) (string, error) {
	// A token that was had with wide scopes must not serve the same user's narrower client.
	key := fmt.Sprintf("%q %q %q", caller.Owner(), caller.ClientID, caller.Scopes)
	if account, ok := t.source.(*Account); ok {
		key += account.epoch(caller)
	}
	usable := func() (string, bool) {
		c, ok := t.cache.GetIfPresent(key)
		return c.value, ok && c.value != rejected && time.Now().Before(c.until)
	}
	if token, ok := usable(); ok {
		return token, nil
	}
	flight := t.flights.DoChan(key+"\n"+rejected, func() (any, error) {
		if token, ok := usable(); ok { // a flight has just ended
			return token, nil
		}
		t.cache.Invalidate(key)
		c, err := t.fetch(ctx, caller, rejected)
		if err == nil {
			t.cache.Set(key, c)
		}
		return c.value, err
	})
	select {
	case landed := <-flight:
		return landed.Val.(string), landed.Err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (t *tokens) fetch(ctx context.Context, caller auth.Principal, rejected string) (c cached, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
	defer cancel()
	err = errboundary.Catch(func() (err error) {
		c, err = t.source.token(ctx, caller, rejected)
		return err
	})
	switch {
	case err != nil:
	case c.value == "":
		err = ErrNoCredential
	case outgoing.From(ctx).Presented(c.value): // once cached, it would pass on a call with the client's next token
		err = errPassthrough
	}
	return c, err
}

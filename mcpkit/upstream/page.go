package upstream

import (
	"crypto/rand"
	_ "embed" // for the page
	"errors"
	"html/template"
	"net/http"
	"sync"

	"golang.org/x/oauth2"

	"github.com/mcpkit/mcpkit/auth"
	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/mcpkit/internal/addon"
	"github.com/mcpkit/mcpkit/mcpkit/internal/vault"
	"github.com/mcpkit/mcpkit/mcpkit/internal/website"
	"github.com/mcpkit/mcpkit/ratelimit"
)

const callbackPath = "/callback"

var pageRate = ratelimit.Rate{Burst: 60, PerSecond: 2}

// A view is the one page, in one of its states.
type view struct {
	status                 int
	Heading, Text, Account string
	Action, Button         string
	Scopes                 []string
	Page                   string
	CanSwitch, CanRetry    bool
}

//go:embed page.html
var pageSource string

var page = sync.OnceValue(func() *template.Template { return website.Templates(pageSource).Lookup("connection") })

func problem(status int, text string) *view {
	return &view{status: status, Heading: "That did not work", Text: text, CanRetry: true}
}

// route serves handle, which returns the page to show, or nil if it has answered.
func (s *accounts) route(handle func(http.ResponseWriter, *http.Request) (*view, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		v, err := s.refuse(r)
		if v == nil && err == nil {
			v, err = handle(w, r)
		}
		if err != nil {
			errboundary.Resolve(r.Context(), s.Logger.With("service", s.service.Name), err)
			v = problem(http.StatusServiceUnavailable, "The connection could not be changed just now.")
		}
		if v != nil {
			v.Page = s.page
			if s.Show(w, max(v.status, http.StatusOK), page(), v.Heading, v) != nil {
				http.Error(w, v.Text, http.StatusInternalServerError)
			}
		}
	})
}

func (s *accounts) refuse(r *http.Request) (*view, error) {
	switch decision, err := s.Charge(r, "connect", pageRate); {
	case err != nil:
		return nil, err
	case decision.Refused != ratelimit.None:
		return problem(http.StatusTooManyRequests, "There have been too many requests. Wait a moment."), nil
	case r.Method != http.MethodGet && r.Method != http.MethodPost, s.CrossOrigin.Check(r) != nil:
		return problem(http.StatusForbidden, "The request came from another site."), nil
	}
	return nil, nil
}

// visit shows whoever is at the browser their own connection. Its address names
// nobody, so a link that is passed on cannot join one user's account to another.
func (s *accounts) visit(w http.ResponseWriter, r *http.Request) (*view, error) {
	visitor, known := s.browser.Visitor(w, r, s.page)
	if !known {
		return nil, nil
	}
	user := s.userAt(visitor)
	_, own := s.browser.(Session)
	v, title := &view{Account: visitor.Label, CanSwitch: !own}, s.service.Title
	switch e, err := s.connections.Get(r.Context(), user, ""); {
	case errors.Is(err, vault.ErrNotFound):
		v.status, v.Heading = http.StatusNotFound, "Nothing to connect"
		v.Text = "No recent call of yours has needed " + title + ". Ask your assistant again, and check that it uses this account."
	case err != nil:
		return nil, err
	case r.Method == http.MethodPost && r.URL.Query().Get("do") == "connect":
		s.begin(w, user)
		return nil, nil
	case r.Method == http.MethodPost && r.URL.Query().Get("do") == "disconnect":
		v.Heading, v.Text = title+" is disconnected", s.Title+" no longer acts as you there."
		return v, s.disconnect(r.Context(), user)
	case e.Value.Access == "":
		v.Heading, v.Text = "Connect "+title+"?", s.Title+" will act as you at "+title+" when your assistant calls its tools."
		v.Scopes, v.Action, v.Button = s.oauth.Scopes, "connect", "Connect"
	default:
		v.Heading, v.Text = title+" is connected", "Go back to your assistant, and tell it to continue if it has stopped."
		v.Action, v.Button = "disconnect", "Disconnect"
	}
	return v, nil
}

func (s *accounts) userAt(visitor addon.Visitor) string {
	return s.userOf(auth.Principal{Issuer: visitor.Issuer, Tenant: visitor.Tenant, Subject: visitor.Subject})
}

// An attempt is a visit to the service's pages. It waits in a cookie, so that no other browser can finish it.
type attempt struct {
	Verifier string `json:"v"`
	User     []byte `json:"u"` // which need not be UTF-8
}

func (s *accounts) attemptCookie() string { return "connect-" + s.service.Name }

func (s *accounts) begin(w http.ResponseWriter, user string) {
	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	s.SetCookie(w, s.attemptCookie(), s.SealBriefly(state, attempt{verifier, []byte(user)}))
	options := append([]oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier)}, s.service.AuthOptions...)
	website.Redirect(w, s.oauth.AuthCodeURL(state, options...))
}

func (s *accounts) callback(w http.ResponseWriter, r *http.Request) (*view, error) {
	a, ok := website.OpenBrief[attempt](s.Site, r.URL.Query().Get("state"), s.Cookie(r, s.attemptCookie()))
	if !ok {
		return problem(http.StatusBadRequest, "This took too long, has been used, or began in another browser."), nil
	}
	// Someone else may have signed in at this browser since.
	visitor, known := s.browser.Visitor(w, r, s.page+callbackPath+"?"+r.URL.Query().Encode())
	if !known {
		return nil, nil
	}
	s.SetCookie(w, s.attemptCookie(), "")
	user := s.userAt(visitor)
	if user != string(a.User) {
		return problem(http.StatusForbidden, "Another user began this."), nil
	}
	code := r.URL.Query().Get("code")
	if code == "" {
		return problem(http.StatusForbidden, s.service.Title+" did not grant access."), nil
	}
	token, err := s.oauth.Exchange(withOAuthClient(r.Context(), s.service.Transport), code, oauth2.VerifierOption(a.Verifier))
	if err != nil {
		return nil, tokenFailure(err)
	}
	if _, err := s.connections.Update(r.Context(), user, "", func(e *entry) error { fill(e, token); return nil }); err != nil {
		return nil, err
	}
	s.epochOf(user).Add(1)
	s.Logger.InfoContext(r.Context(), "a user connected an account", "service", s.service.Name, "user", user)
	website.Redirect(w, s.page)
	return nil, nil
}

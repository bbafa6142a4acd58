package mcpkit

import (
	"cmp"
	"net/url"

	"github.com/mcpkit/mcpkit/mcpkit/internal/addon"
	"github.com/mcpkit/mcpkit/mcpkit/internal/catalog"
	"github.com/mcpkit/mcpkit/mcpkit/internal/vault"
	"github.com/mcpkit/mcpkit/mcpkit/store"
	"github.com/mcpkit/mcpkit/ratelimit"
)

// attach opens the durable records, and joins the optional packages to the rooms.
func (s *Server) attach(c *catalog.Catalog, public *url.URL, secrets [][]byte, limits ratelimit.Store) (err error) {
	config := &s.config
	records := config.Records
	if records == nil {
		records, _ = config.Store.(store.Records)
	}
	unshared := !config.storeIsLocal() && (records == nil || len(config.Secret) == 0)
	if records == nil {
		records = store.NewMemoryRecords()
	}
	if s.records, err = vault.New(records, secrets, config.Logger, s.reporter(DependencyStore)); err != nil {
		return err
	}
	if s.wireTasks(); unshared && c.HasTasks() {
		config.Logger.Warn("Config.Store is shared but the durable records are not, so other replicas will not know this one's tasks")
	}
	addons := addon.In(config.Verifier)
	for _, pack := range s.packs {
		if a, ok := pack.(addon.Addon); ok {
			addons = append(addons, a)
		}
	}
	parts, err := addon.Attach(addon.Host{
		Title: cmp.Or(config.Title, config.Name), PublicURL: public, Secrets: secrets,
		Records: s.records, LocalRecords: unshared, Limits: limits,
		BaseScopes: s.baseScopes(c), KnownScopes: func() []string { return s.knownScopes(s.dispatcher.Offer.Load().Catalog) },
		ImpliedScopes: config.ImpliedScopes, TrustedProxies: config.TrustedProxies, Logger: config.Logger, Life: s.life,
	}, addons)
	s.http.Routes, s.pipeline.Approver, s.pipeline.Accounts = parts.Routes, parts.Approver, parts.Accounts
	return err
}

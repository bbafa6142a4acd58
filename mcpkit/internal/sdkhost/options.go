package sdkhost

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

// mergeOptions makes one set of go-sdk options from those of all sources.
func (h *Host) mergeOptions() (*mcp.ServerOptions, error) {
	merged, versions := new(mcp.ServerOptions), slices.Clone(wire.Implemented)
	capabilities := &mcp.ServerCapabilities{Logging: &mcp.LoggingCapabilities{}}
	if h.catalog.HasTools() {
		capabilities.Tools = &mcp.ToolCapabilities{ListChanged: true}
	}
	if extensions := h.catalog.Extensions; extensions != nil {
		mergeCapabilities(capabilities, &mcp.ServerCapabilities{Extensions: extensions})
	}
	for _, source := range h.sources {
		earlier, o := *merged, source.Options
		overlay(merged, o)
		merged.PageSize = max(earlier.PageSize, o.PageSize)
		merged.InitializedHandler = both(earlier.InitializedHandler, o.InitializedHandler)
		merged.RootsListChangedHandler = both(earlier.RootsListChangedHandler, o.RootsListChangedHandler)
		merged.ProgressNotificationHandler = both(earlier.ProgressNotificationHandler, o.ProgressNotificationHandler)
		if o.SetCacheable != nil {
			merged.SetCacheable = func(ctx context.Context, req mcp.Request, cacheable *mcp.Cacheable) {
				if earlier.SetCacheable != nil {
					earlier.SetCacheable(ctx, req, cacheable)
				}
				if exchangeFrom(ctx) != nil { // not for mcpkit's own look-ups
					o.SetCacheable(ctx, req, cacheable)
				}
			}
		}
		if o.Capabilities != nil {
			mergeCapabilities(capabilities, o.Capabilities)
		}
		if len(o.SupportedProtocolVersions) > 0 {
			versions = slices.DeleteFunc(versions, func(v string) bool { return !slices.Contains(o.SupportedProtocolVersions, v) })
		}
	}
	if len(versions) == 0 {
		return nil, fmt.Errorf("the adopted packs' SupportedProtocolVersions leave none of %v", wire.Implemented)
	}
	merged.Instructions, merged.Capabilities, merged.SupportedProtocolVersions = h.catalog.Instructions, capabilities, versions
	merged.KeepAlive, merged.GetSessionID = 0, nil // mcpkit does both itself
	merged.SchemaCache = mcp.NewSchemaCache()
	if merged.CompletionHandler != nil {
		merged.CompletionHandler = h.complete
	}
	// These two only make go-sdk announce the capability. It never calls them,
	// since subscriptions are kept outside its servers.
	if merged.UnsubscribeHandler = nil; merged.SubscribeHandler != nil {
		merged.UnsubscribeHandler = func(context.Context, *mcp.UnsubscribeRequest) error { return nil }
	}
	return merged, nil
}

// overlay copies every field that is set, so that one which a newer go-sdk
// adds is not lost.
func overlay[T any](into, from *T) {
	target := reflect.ValueOf(into).Elem()
	for field, value := range reflect.ValueOf(from).Elem().Fields() {
		if field.IsExported() && !value.IsZero() {
			target.FieldByIndex(field.Index).Set(value)
		}
	}
}

func both[R any](first, second func(context.Context, R)) func(context.Context, R) {
	switch {
	case first == nil:
		return second
	case second == nil:
		return first
	}
	return func(ctx context.Context, req R) {
		first(ctx, req)
		second(ctx, req)
	}
}

func mergeCapabilities(into, from *mcp.ServerCapabilities) {
	experimental, extensions := map[string]any{}, map[string]any{}
	for _, c := range []*mcp.ServerCapabilities{into, from} {
		maps.Copy(experimental, c.Experimental)
		maps.Copy(extensions, c.Extensions)
	}
	overlay(into, from)
	into.Experimental, into.Extensions = experimental, extensions
}

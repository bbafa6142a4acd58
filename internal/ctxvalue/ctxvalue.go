// Package ctxvalue keeps a value in a context under its own type. It takes one
// allocation where [context.WithValue] takes two, and each request adds several.
package ctxvalue

import "context"

type key[V any] struct{}

type carrier[V any] struct {
	context.Context
	value V
}

func (c *carrier[V]) Value(k any) any {
	if _, own := k.(key[V]); own {
		return &c.value
	}
	return c.Context.Value(k)
}

// String keeps package fmt from showing the value, or racing with whoever changes it.
func (c *carrier[V]) String() string { return "mcpkit.Context" }

// With returns a context that carries value, in place of any other of its type.
func With[V any](ctx context.Context, value V) context.Context { return &carrier[V]{ctx, value} }

// Lookup returns the value of type V that ctx carries, and whether it carries one.
func Lookup[V any](ctx context.Context) (value V, ok bool) {
	if found, ok := ctx.Value(key[V]{}).(*V); ok {
		return *found, true
	}
	return value, false
}

// Get is [Lookup], with the zero value for none.
func Get[V any](ctx context.Context) V {
	value, _ := Lookup[V](ctx)
	return value
}

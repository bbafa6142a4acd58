package validate

import (
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"
	"unsafe"

	"github.com/mcpkit/mcpkit/envelope"
	"github.com/mcpkit/mcpkit/errboundary"
	"github.com/mcpkit/mcpkit/mcpkit/internal/jsontree"
)

// A checker holds one value to a schema, within a budget.
//
// The library that compiles schemas can validate too, but cannot be stopped,
// builds an error for every fault, and takes time that doubles with each level
// of a recursive anyOf. A test holds the two to the same verdicts.
//
// Go visits a map in any order. So that a value always costs the same, no loop
// over an object's members ends at the first fault.
type checker struct {
	budget
	mode       mode
	checkCase  bool // a key must not differ from a property in case alone
	dropBlanks bool
	depthLeft  int
	verdicts   map[verdictKey]bool
	key        []byte  // scratch for jsontree.AppendKey
	applied    []*node // a stack; see gather

	parsed     map[unsafe.Pointer]any // the JSON that strings hold, by their identity
	misspelled bool                   // an integer is not plain, or a key is in another case
	changed    bool

	path          []string
	problems      []errboundary.Field
	problemsLimit int
}

type mode uint8

const (
	strict     mode = iota
	lenient         // would the value fit, once converted?
	explaining      // strict, but goes on after a fault, and words each
)

type verdictKey struct {
	schema *node
	value  unsafe.Pointer
	mode   mode
}

// worthRemembering is the steps above which a verdict is kept.
const worthRemembering = 32

// fits gives a verdict without words. It remembers those that were costly, so
// that branches which lead to the same schema do not repeat each other's work.
func (c *checker) fits(n *node, value any, m mode) bool {
	outer := c.mode
	c.mode = m
	var ok bool
	if n.referenced && jsontree.TypeOf(value)&jsontree.Container != 0 {
		ok = c.checkOnce(n, value)
	} else {
		ok = c.check(n, value)
	}
	c.mode = outer
	return ok
}

func (c *checker) checkOnce(n *node, value any) bool {
	key := verdictKey{n, jsontree.Identity(value), c.mode}
	if ok, known := c.verdicts[key]; known {
		return c.spend(1) && ok
	}
	before := c.steps
	ok := c.check(n, value)
	if before-c.steps > worthRemembering && key.value != nil && c.allocate(entryBytes) {
		if c.verdicts == nil {
			c.verdicts = map[verdictKey]bool{}
		}
		c.verdicts[key] = ok
	}
	return ok
}

// apply holds a value to a subschema, which may be nil, in the current mode.
func (c *checker) apply(n *node, value any) bool {
	switch {
	case n == nil:
		return true
	case c.mode != explaining:
		return c.fits(n, value, c.mode)
	}
	return len(c.problems) < c.problemsLimit && (c.fits(n, value, strict) || c.check(n, value))
}

// applyBelow is apply for a member or an item.
func (c *checker) applyBelow(n *node, key string, value any) bool {
	if c.mode == explaining {
		c.path = append(c.path, key)
	}
	c.depthLeft--
	ok := c.apply(n, value)
	c.depthLeft++
	if c.mode == explaining {
		c.path = c.path[:len(c.path)-1]
	}
	return ok
}

// goesOn reports whether there is a reason to check further.
func (c *checker) goesOn(ok bool) bool {
	return ok || c.mode == explaining && len(c.problems) < c.problemsLimit
}

func (c *checker) check(n *node, value any) bool {
	if c.mode == lenient {
		value = c.convert(n.wanted, value)
	}
	if !c.spend(1) || !c.checkKind(n, value) {
		return false
	}
	ok := true
	switch value := value.(type) {
	case string:
		ok = c.checkString(n, value)
	case json.Number:
		ok = c.checkNumber(n, value)
	case []any:
		ok = c.checkList(n, value)
	case map[string]any:
		ok = c.checkObject(n, value)
	}
	for _, part := range n.all {
		ok = c.goesOn(ok) && c.apply(part, value) && ok
	}
	return ok && c.checkConditions(n, value) && c.checkUnevaluated(n, value)
}

// checkKind checks type, const and enum.
func (c *checker) checkKind(n *node, value any) bool {
	if n.refusesAll() {
		return c.fail(func() string { return "is not allowed" })
	}
	fits := n.types.MayHold(value)
	if number, ok := value.(json.Number); ok && n.types&jsontree.Integer != 0 && c.spend(len(number)/16) && !jsontree.IsPlainInteger(number) {
		c.misspelled = true
		fits = n.types&jsontree.Number != 0 || jsontree.IsInteger(number)
	}
	if !fits {
		return c.fail(func() string {
			return fmt.Sprintf("must be %v, not %v%s", n.types, jsontree.TypeOf(value), allowedValues(n))
		})
	}
	for _, allowed := range n.choices {
		if !n.wanted.MayHold(value) || !allowed.keys[string(c.keyOf(value))] {
			return c.fail(func() string {
				if n.Enum == nil {
					return "must be " + listValues(allowed.values)
				}
				return "must be one of " + listValues(allowed.values) + ", not " + envelope.Quote(textOf(value))
			})
		}
	}
	return true
}

// keyOf returns a value's key, good until the next call.
func (c *checker) keyOf(value any) []byte {
	c.key = jsontree.AppendKey(c.key[:0], value)
	if jsontree.TypeOf(value) == jsontree.String {
		c.spend(len(c.key) / 64)
	} else {
		c.spend(len(c.key) / 2)
	}
	return c.key
}

func (c *checker) checkString(n *node, text string) bool {
	// A text has no more characters than bytes.
	if n.MinLength != nil || n.MaxLength != nil && len(text) > *n.MaxLength {
		c.spend(len(text) / 16)
		if !c.checkCount(utf8.RuneCountInString(text), n.MinLength, n.MaxLength, "characters") {
			return false
		}
	}
	switch {
	case n.Format != nil && (!c.spend(len(text)) || n.Format.Validate(text) != nil):
		return c.fail(func() string {
			if n.Format.Name == "date-time" {
				return "must be a date and time such as 2026-01-31T09:30:00Z"
			}
			return "must be in the format " + n.Format.Name
		})
	case n.Pattern != nil && (!c.spend(len(text)*n.patternSteps) || !n.Pattern.MatchString(text)):
		return c.fail(func() string { return "must match the pattern " + n.Pattern.String() })
	case n.ContentEncoding != nil && c.spend(len(text)/16):
		if _, err := n.ContentEncoding.Decode(text); err != nil {
			return c.fail(func() string { return "must be encoded as " + n.ContentEncoding.Name })
		}
	}
	return true
}

func (c *checker) checkCount(count int, least, most *int, what string) bool {
	switch {
	case least != nil && count < *least:
		return c.fail(func() string { return fmt.Sprintf("must have at least %d %s, not %d", *least, what, count) })
	case most != nil && count > *most:
		return c.fail(func() string { return fmt.Sprintf("must have at most %d %s, not %d", *most, what, count) })
	}
	return true
}

// checkConditions checks not, if, anyOf and oneOf.
func (c *checker) checkConditions(n *node, value any) bool {
	if n.not != nil && c.fits(n.not, value, strict) {
		return c.fail(func() string { return "is not allowed" })
	}
	if n.when != nil {
		consequence := n.otherwise
		if c.fits(n.when, value, strict) {
			consequence = n.then
		}
		if !c.apply(consequence, value) {
			return false
		}
	}
	return (n.anyOf == nil || c.checkUnion(n.anyOf, value, false)) && (n.oneOf == nil || c.checkUnion(n.oneOf, value, true))
}

func (c *checker) checkUnion(branches []*node, value any, exclusive bool) bool {
	m := strict
	if c.mode == lenient {
		m, exclusive = lenient, false
	}
	first := c.firstFit(branches, value, m)
	switch {
	case first < 0 && c.mode == explaining:
		c.explainUnion(branches, value)
	case first >= 0 && exclusive && c.firstFit(branches[first+1:], value, m) >= 0:
		return c.fail(func() string { return "fits more than one of the allowed forms, and must fit exactly one" })
	}
	return first >= 0
}

// firstFit returns the index of the first branch that the value fits, or -1.
func (c *checker) firstFit(branches []*node, value any, m mode) int {
	return slices.IndexFunc(branches, func(branch *node) bool { return c.fits(branch, value, m) })
}

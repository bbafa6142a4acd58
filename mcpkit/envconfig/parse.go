package envconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"reflect"

	"github.com/caarlos0/env/v11"
)

// A requirement is what a value failed to meet, such as "must be a number". It
// never includes the value, so it is the only parser's error that is shown.
type requirement string

func (r requirement) Error() string { return string(r) }

// parse fills in target, and returns its mistakes by variable. The library's
// own errors name a Go field instead, and quote the value.
func parse(target any, options env.Options) []error {
	invalid, mistakes := attempt(target, options)
	if invalid == nil {
		return mistakes
	}

	// The variable at fault is the one that adds a failure when it alone is set.
	failures := func(environment map[string]string) []env.ParseError {
		alone := options
		alone.Environment = environment
		found, _ := attempt(reflect.New(reflect.TypeOf(target).Elem()).Interface(), alone)
		return found
	}
	names := map[string][]string{} // by Go field, in the order of the fields
	if len(failures(map[string]string{})) == 0 {
		for _, name := range variablesOf(target, options) {
			for _, failure := range failures(map[string]string{name: options.Environment[name]}) {
				names[failure.Name] = append(names[failure.Name], name)
			}
		}
	}
	for _, failure := range invalid {
		name := "the variable or default for the field " + failure.Name
		if queue := names[failure.Name]; len(queue) > 0 {
			name, names[failure.Name] = queue[0], queue[1:]
		}
		unmet, ok := errors.AsType[requirement](failure.Err)
		if !ok {
			unmet = requirement("is not a valid " + failure.Type.String())
		}
		mistakes = append(mistakes, fmt.Errorf("%s %w", name, unmet))
	}
	return mistakes
}

// attempt fills in target, and tells the values that did not parse from its other mistakes.
func attempt(target any, options env.Options) (invalid []env.ParseError, others []error) {
	err := env.ParseWithOptions(target, options)
	all, ok := errors.AsType[env.AggregateError](err)
	if !ok && err != nil {
		all.Errors = []error{err}
	}
	for _, err := range all.Errors {
		if failure, ok := errors.AsType[env.ParseError](err); ok {
			invalid = append(invalid, failure)
		} else {
			others = append(others, reword(err, target))
		}
	}
	return invalid, others
}

func reword(err error, target any) error {
	if missing, ok := errors.AsType[env.VarIsNotSetError](err); ok {
		return fmt.Errorf("%s is required", missing.Key)
	}
	if empty, ok := errors.AsType[env.EmptyVarError](err); ok {
		return fmt.Errorf("%s is required, and must not be empty", empty.Key)
	}
	if file, ok := errors.AsType[env.LoadFileContentError](err); ok {
		// The path is left out, since someone may have put the secret itself there.
		if cause, ok := errors.AsType[*fs.PathError](file.Err); ok {
			return fmt.Errorf("%s names a file that cannot be read: %w", file.Key, cause.Err)
		}
		return fmt.Errorf("%s names a file that cannot be read", file.Key)
	}
	return fmt.Errorf("cannot load settings into a %T: %w", target, err)
}

func variablesOf(target any, options env.Options) (names []string) {
	fields, _ := env.GetFieldParamsWithOptions(target, options) // parse reports a bad target
	for _, field := range fields {
		names = append(names, field.Key)
	}
	return names
}

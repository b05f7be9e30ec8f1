package stencil

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
)

type function func(args []any) (any, error)

// functions mean what they do in text/template, which lacks the last four.
var functions = map[string]function{
	"and": last, // the caller stops at the argument that decides
	"or":  last,
	"not": unary(func(v any) (any, error) { return !truth(v), nil }),
	"eq":  equal,
	"ne": func(args []any) (any, error) {
		same, err := equal(args)
		return !truth(same), err
	},
	"lt":     binary(func(a, b int) (any, error) { return a < b, nil }),
	"gt":     binary(func(a, b int) (any, error) { return a > b, nil }),
	"len":    unary(length),
	"index":  binary(index),
	"printf": printf,

	"json":  unary(toJSON),
	"join":  binary(func(sep string, list []string) (any, error) { return strings.Join(list, sep), nil }),
	"upper": unary(func(s string) (any, error) { return strings.ToUpper(s), nil }),
	"date":  binary(func(layout string, t time.Time) (any, error) { return t.Format(layout), nil }),
}

// functionNames is the table in the form that the parser wants.
func functionNames() map[string]any {
	names := map[string]any{}
	for name := range functions {
		names[name] = true
	}
	return names
}

var errArguments = errors.New("wrong number or type of arguments")

func unary[A any](f func(A) (any, error)) function {
	return func(args []any) (any, error) {
		if len(args) == 1 {
			if a, ok := args[0].(A); ok {
				return f(a)
			}
		}
		return nil, errArguments
	}
}

func binary[A, B any](f func(A, B) (any, error)) function {
	return func(args []any) (any, error) {
		if len(args) == 2 {
			if a, ok := args[0].(A); ok {
				return unary(func(b B) (any, error) { return f(a, b) })(args[1:])
			}
		}
		return nil, errArguments
	}
}

func last(args []any) (any, error) {
	if len(args) == 0 {
		return nil, errArguments
	}
	return args[len(args)-1], nil
}

func truth(v any) bool {
	switch v := v.(type) {
	case bool:
		return v
	case int:
		return v != 0
	case time.Time:
		return !v.IsZero()
	}
	n, _ := length(v)
	return n != 0
}

func length(v any) (any, error) {
	switch v := v.(type) {
	case string:
		return len(v), nil
	case []string:
		return len(v), nil
	case map[string]string:
		return len(v), nil
	}
	return nil, errArguments
}

// equal reports whether the first argument equals any other.
func equal(args []any) (any, error) {
	if len(args) < 2 {
		return nil, errArguments
	}
	kind := reflect.TypeOf(args[0])
	for _, other := range args[1:] {
		if reflect.TypeOf(other) != kind || !kind.Comparable() {
			return nil, errArguments
		}
		if other == args[0] {
			return true, nil
		}
	}
	return false, nil
}

func index(of, key any) (any, error) {
	if name, ok := key.(string); ok {
		return field(of, name)
	}
	return binary(func(list []string, i int) (any, error) {
		if i < 0 || i >= len(list) {
			return nil, fmt.Errorf("there is no item %d in a list of %d", i, len(list))
		}
		return list[i], nil
	})([]any{of, key})
}

func printf(args []any) (any, error) {
	return unary(func(format string) (any, error) { return fmt.Sprintf(format, args[1:]...), nil })(args[:min(len(args), 1)])
}

func toJSON(v any) (any, error) {
	text, err := json.Marshal(v)
	return json.RawMessage(text), err
}

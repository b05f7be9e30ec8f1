// Package stencil runs templates in the syntax of text/template, over plain data.
//
// It exists because text/template looks methods up by name, which makes the linker keep
// every exported method in the program. With client-go's types, that more than doubles the
// agent. So the standard parser reads the template, and this package turns its tree into
// closures over a closed set of values: string, bool, int, time.Time, []string,
// map[string]string, json.RawMessage and [Record].
//
// A template has if, with, range, variables, pipelines and the functions in funcs.go. It has
// no methods, and no define, template, break or continue. A zero time is false.
package stencil

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template/parse"
)

// Record is the data that a template starts from. Unlike in a map, a missing field is an error.
type Record map[string]any

// Template is safe for concurrent use.
type Template struct{ root statement }

// scope is what an action sees. A block copies vars, so its declarations end with it,
// while its assignments reach through the pointers.
type scope struct {
	dot  any
	vars map[string]*any
	out  *strings.Builder
}

type (
	statement  func(scope) error
	expression func(scope) (any, error)
)

// Parse compiles a template. Each value that it prints goes through show.
func Parse(name, text string, show func(value any) string) (*Template, error) {
	trees, err := parse.Parse(name, text, "", "", functionNames())
	if err != nil {
		return nil, err
	}
	if len(trees) != 1 || trees[name] == nil {
		return nil, fmt.Errorf("template: %s: define and block are not supported", name)
	}
	c := &compiler{tree: trees[name], show: show}
	root := c.list(c.tree.Root)
	if len(c.errs) > 0 {
		return nil, errors.Join(c.errs...)
	}
	return &Template{root}, nil
}

// Execute returns the template's text for some data.
func (t *Template) Execute(data Record) (string, error) {
	var out strings.Builder
	err := t.root(scope{dot: data, vars: map[string]*any{"$": new(any(data))}, out: &out})
	return out.String(), err
}

type compiler struct {
	tree *parse.Tree
	show func(any) string
	errs []error
}

// at says where in the template an error arose.
func (c *compiler) at(node parse.Node, err error) error {
	if err == nil {
		return nil
	}
	place, text := c.tree.ErrorContext(node)
	return fmt.Errorf("template: %s: %s: %w", place, text, err)
}

func (c *compiler) refuse(node parse.Node) {
	c.errs = append(c.errs, c.at(node, errors.New("not supported")))
}

func (c *compiler) list(list *parse.ListNode) statement {
	var statements []statement
	if list != nil {
		for _, node := range list.Nodes {
			statements = append(statements, c.statement(node))
		}
	}
	return func(s scope) error {
		for _, run := range statements {
			if err := run(s); err != nil {
				return err
			}
		}
		return nil
	}
}

func (c *compiler) statement(node parse.Node) statement {
	switch n := node.(type) {
	case *parse.TextNode:
		return func(s scope) error {
			s.out.Write(n.Text)
			return nil
		}
	case *parse.ActionNode:
		value := c.pipeline(n.Pipe)
		return func(s scope) error {
			v, err := value(s)
			if err == nil && len(n.Pipe.Decl) == 0 {
				s.out.WriteString(c.show(v))
			}
			return err
		}
	case *parse.IfNode:
		return c.branch(&n.BranchNode)
	case *parse.WithNode:
		return c.branch(&n.BranchNode)
	case *parse.RangeNode:
		return c.branch(&n.BranchNode)
	}
	c.refuse(node)
	return nil
}

func (c *compiler) branch(n *parse.BranchNode) statement {
	value, body, otherwise := c.pipeline(n.Pipe), c.list(n.List), c.list(n.ElseList)
	return func(s scope) error {
		s.vars = maps.Clone(s.vars)
		v, err := value(s)
		switch {
		case err != nil:
			return err
		case !truth(v):
			return otherwise(s)
		case n.NodeType == parse.NodeRange:
			return c.each(n.Pipe, v, s, body)
		case n.NodeType == parse.NodeWith:
			s.dot = v
		}
		return body(s)
	}
}

// each runs a range's body for each of a list's items or, in the order of its keys, a map's.
func (c *compiler) each(pipe *parse.PipeNode, over any, s scope, body statement) error {
	var pairs [][]any
	switch over := over.(type) {
	case []string:
		for i, item := range over {
			pairs = append(pairs, []any{i, item})
		}
	case map[string]string:
		for _, key := range slices.Sorted(maps.Keys(over)) {
			pairs = append(pairs, []any{key, over[key]})
		}
	default:
		return c.at(pipe, errors.New("range needs a list or a map"))
	}
	for _, pair := range pairs {
		inner := scope{dot: pair[1], vars: maps.Clone(s.vars), out: s.out}
		// Two variables take the key and the item, and one takes the item.
		for i, variable := range pipe.Decl {
			*inner.vars[variable.Ident[0]] = pair[2-len(pipe.Decl)+i]
		}
		if err := body(inner); err != nil {
			return err
		}
	}
	return nil
}

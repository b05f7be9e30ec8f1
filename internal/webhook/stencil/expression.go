package stencil

import (
	"errors"
	"fmt"
	"text/template/parse"
	"time"
)

func (c *compiler) pipeline(pipe *parse.PipeNode) expression {
	var value expression
	for _, command := range pipe.Cmds {
		value = c.command(command.Args, value)
	}
	return func(s scope) (any, error) {
		v, err := value(s)
		for _, variable := range pipe.Decl {
			name := variable.Ident[0]
			if !pipe.IsAssign || s.vars[name] == nil {
				s.vars[name] = new(any)
			}
			*s.vars[name] = v
		}
		return v, err
	}
}

// command compiles one stage of a pipeline. What is piped in, if anything, is its last argument.
func (c *compiler) command(words []parse.Node, piped expression) expression {
	var args []expression
	for _, word := range words[1:] {
		args = append(args, c.operand(word))
	}
	if piped != nil {
		args = append(args, piped)
	}
	name, isFunction := words[0].(*parse.IdentifierNode)
	if !isFunction {
		if len(args) > 0 {
			c.errs = append(c.errs, c.at(words[0], errors.New("not a function, so it takes no arguments")))
		}
		return c.operand(words[0])
	}
	return func(s scope) (any, error) {
		var values []any
		for _, arg := range args {
			v, err := arg(s)
			if err != nil {
				return nil, err
			}
			values = append(values, v)
			if (name.Ident == "and" && !truth(v)) || (name.Ident == "or" && truth(v)) {
				break
			}
		}
		v, err := functions[name.Ident](values)
		return v, c.at(name, err)
	}
}

func (c *compiler) operand(node parse.Node) expression {
	constant := func(v any) expression { return func(scope) (any, error) { return v, nil } }
	dot := func(s scope) (any, error) { return s.dot, nil }
	switch n := node.(type) {
	case *parse.StringNode:
		return constant(n.Text)
	case *parse.BoolNode:
		return constant(n.True)
	case *parse.NumberNode:
		if n.IsInt {
			return constant(int(n.Int64))
		}
	case *parse.DotNode:
		return dot
	case *parse.FieldNode:
		return c.fields(n, dot, n.Ident)
	case *parse.ChainNode:
		return c.fields(n, c.operand(n.Node), n.Field)
	case *parse.PipeNode:
		return c.pipeline(n)
	case *parse.VariableNode:
		return c.fields(n, func(s scope) (any, error) {
			if v := s.vars[n.Ident[0]]; v != nil {
				return *v, nil
			}
			return nil, c.at(n, errors.New("not set here"))
		}, n.Ident[1:])
	}
	c.refuse(node)
	return nil
}

func (c *compiler) fields(node parse.Node, of expression, names []string) expression {
	return func(s scope) (any, error) {
		v, err := of(s)
		for i := 0; i < len(names) && err == nil; i++ {
			v, err = field(v, names[i])
			err = c.at(node, err)
		}
		return v, err
	}
}

func field(of any, name string) (any, error) {
	switch of := of.(type) {
	case Record:
		if v, ok := of[name]; ok {
			return v, nil
		}
	case map[string]string:
		return of[name], nil
	case time.Time:
		if name == "Unix" {
			return int(of.Unix()), nil
		}
	}
	return nil, fmt.Errorf("there is no field %s", name)
}

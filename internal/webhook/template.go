package webhook

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"mime"
	"net/url"
	"strings"
	"text/template"
	"text/template/parse"
	"time"
)

// compile turns a user's template into an encoder that escapes whatever the template
// prints. It tries the template once, so that a mistake stops the program at start-up
// and does not wait for the first termination.
func compile(text, contentType string) (encoder, error) {
	escape, isJSON, err := escaperFor(contentType)
	if err != nil {
		return nil, err
	}
	t, err := template.New("webhook").Option("missingkey=zero").Funcs(template.FuncMap{
		"join":  func(separator string, list []string) string { return strings.Join(list, separator) },
		"upper": strings.ToUpper,
		"date":  func(layout string, t time.Time) string { return t.Format(layout) },
		"json":  func(v any) (json.RawMessage, error) { return json.Marshal(v) },
		escaper: func(v any) string {
			if raw, ok := v.(json.RawMessage); ok && isJSON {
				return string(raw)
			}
			return escape(printed(v))
		},
	}).Parse(text)
	if err != nil {
		return nil, err
	}
	for _, defined := range t.Templates() {
		escapeActions(defined.Root)
	}
	encode := func(m Message) ([]byte, error) {
		var body bytes.Buffer
		err := t.Execute(&body, m)
		if err == nil && isJSON {
			if err := json.Unmarshal(body.Bytes(), new(json.RawMessage)); err != nil {
				return nil, fmt.Errorf(`the webhook template does not make JSON (write "{{.Node}}" in quotes, and {{json .Pods}} without): %w`, err)
			}
		}
		return body.Bytes(), err
	}
	_, err = encode(Message{
		Node: "node", ProviderID: "cloud://node", Phase: "draining", Kind: "preemption", Detail: "detail", Summary: "summary",
		Time: time.Unix(0, 0), Deadline: time.Unix(120, 0),
		Labels: map[string]string{"key": "value", "other": "value"}, Pods: []string{"default/a", "default/b"},
	})
	return encode, err
}

const escaper = "_escape"

// escapeActions ends each pipeline that prints with the escaper, as html/template does.
func escapeActions(list *parse.ListNode) {
	if list == nil {
		return
	}
	branch := func(b parse.BranchNode) {
		escapeActions(b.List)
		escapeActions(b.ElseList)
	}
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.ActionNode:
			if len(n.Pipe.Decl) == 0 {
				n.Pipe.Cmds = append(n.Pipe.Cmds, &parse.CommandNode{NodeType: parse.NodeCommand, Args: []parse.Node{parse.NewIdentifier(escaper)}})
			}
		case *parse.IfNode:
			branch(n.BranchNode)
		case *parse.WithNode:
			branch(n.BranchNode)
		case *parse.RangeNode:
			branch(n.BranchNode)
		}
	}
}

func escaperFor(contentType string) (escape func(string) string, isJSON bool, err error) {
	media, _, _ := mime.ParseMediaType(contentType) // an unreadable type is "", and refused below
	switch {
	case strings.HasSuffix(media, "json"):
		return escapeJSON, true, nil
	case strings.HasSuffix(media, "xml"), media == "text/html":
		return html.EscapeString, false, nil
	case media == "application/x-www-form-urlencoded":
		return url.QueryEscape, false, nil
	case media == "text/plain":
		return func(s string) string { return s }, false, nil
	}
	return nil, false, errors.New("the Content-Type in --webhook-headers must be JSON, XML, HTML, a URL-encoded form or text/plain, so that a template's values can be escaped")
}

// escapeJSON returns s as it would stand between the quotes of a JSON string.
func escapeJSON(s string) string {
	quoted, _ := json.Marshal(s) // every string has a JSON form
	return string(quoted[1 : len(quoted)-1])
}

// printed is how a value reads in a message.
func printed(v any) string {
	switch v := v.(type) {
	case json.RawMessage:
		return string(v)
	case []string:
		return strings.Join(v, ", ")
	case time.Time:
		if v.IsZero() {
			return ""
		}
		return v.Format(time.RFC3339)
	}
	return fmt.Sprint(v)
}

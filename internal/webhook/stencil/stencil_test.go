package stencil_test

import (
	"fmt"
	"strings"
	"testing"
	"text/template"
	"time"

	"github.com/lastcall/lastcall/internal/webhook/stencil"
)

var data = stencil.Record{
	"Name": "n1", "Empty": "", "Yes": true, "At": time.Unix(60, 0).UTC(), "Never": time.Time{},
	"List": []string{"a", "b"}, "None": []string{}, "Map": map[string]string{"z": "1", "a/b": "2"},
}

func run(text string) (string, error) {
	t, err := stencil.Parse("t", text, func(v any) string { return fmt.Sprint(v) })
	if err != nil {
		return "", err
	}
	return t.Execute(data)
}

func standard(text string) (string, error) {
	t, err := template.New("t").Option("missingkey=zero").Parse(text)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = t.Execute(&out, data)
	return out.String(), err
}

var common = []string{
	``,
	`a {{- /* note */ -}} b {{.Name}} {{1}} {{"s"}} {{true}} {{.At.Unix}} {{.Map.z}}{{.Map.none}} {{(.Map).z}}`,
	`{{if .Empty}}1{{else if .None}}2{{else if .Yes}}3{{.Name}}{{else}}4{{end}}`,
	`{{with .Name}}{{.}}{{$.Yes}}{{end}}{{with .Empty}}1{{else with $m := .Map}}{{.z}}{{$m.z}}{{end}}`,
	`{{range .List}}{{.}}{{end}}{{range $v := .List}}{{$v}}{{end}}{{range $i, $v := .List}}{{if $i}},{{end}}{{$v}}{{end}}`,
	`{{range $k, $v := .Map}}{{$k}}={{$v}}{{range $.List}}{{.}}{{end}}{{end}}{{range .None}}1{{else}}{{.Name}}{{end}}`,
	`{{$v := 1}}{{if .Yes}}{{$v := 2}}{{$v}}{{end}}{{$v}}{{range .List}}{{$v = .}}{{end}}{{$v}}`,
	`{{or .Empty .Name 1}} {{and .Name .Empty 1}} {{and .None (index .None 0)}} {{.Name | or .Empty}} {{not .Map}}`,
	`{{eq .Name "a" "n1"}} {{ne .Name "n1"}} {{eq .Yes false}} {{lt 1 2}} {{gt (len .List) 2}} {{len .Map}} {{len .Name}}`,
	`{{index .Map "a/b"}}{{index .Map "none"}}{{index .List 1}} {{.Name | printf "%s-%.1s" "x" | printf "%q"}}`,
}

func TestItAgreesWithTextTemplate(t *testing.T) {
	for _, text := range common {
		got, err := run(text)
		want, wantErr := standard(text)
		if got != want || err != nil || wantErr != nil {
			t.Errorf("%s\n got %q, %v\nwant %q, %v", text, got, err, want, wantErr)
		}
	}
}

func TestItsOwnAdditions(t *testing.T) {
	got, err := run(`{{.List | join "+" | upper}} {{date "15:04" .At}} {{if .Never}}1{{else}}0{{end}} {{printf "%s" (json .Map)}}`)
	if want := `A+B 00:01 0 {"a/b":"2","z":"1"}`; got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestMistakesAreNamedWithTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"\n{{.Nome}}":             "t:2:2: .Nome: there is no field Nome",
		`{{.At.Format "15"}}`:     "not a function",
		`{{lower .Name}}`:         `function "lower" not defined`,
		`{{index .List 2}}`:       "no item 2 in a list of 2",
		`{{eq .Name 1}}`:          "eq: wrong number or type",
		`{{eq .List .List}}`:      "eq: wrong number or type",
		`{{join .List ","}}`:      "join: wrong number or type",
		`{{printf}}`:              "printf: wrong number or type",
		`{{or}}`:                  "or: wrong number or type",
		`{{range .Name}}{{end}}`:  "range needs a list or a map",
		`{{define "a"}}1{{end}}2`: "not supported",
		// These are refused although their branch is not taken.
		`{{if .Empty}}{{template "a"}}{{end}}`: "not supported",
		`{{range .None}}{{break}}{{end}}`:      "not supported",
		`{{if .Empty}}{{1.5}}{{end}}`:          "not supported",
	} {
		if _, err := run(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzNoTemplatePanics(f *testing.F) {
	for _, text := range common {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := run(text); err != nil && !strings.HasPrefix(err.Error(), "template: ") {
			t.Errorf("an error that does not say where: %v", err)
		}
	})
}

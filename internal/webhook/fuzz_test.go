package webhook

import (
	"bufio"
	"bytes"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

// The request is written to memory and read back. Nothing is dialled.
func FuzzOptions(f *testing.F) {
	f.Add("https://user:pass@example.com:8443/a%2Fb?c=d\n", "Authorization: Bearer x\r\n\r\nX-Team: a:b", "120")
	f.Add("\ufeffhttp://[::1]/", `{"Content-Type": "text/plain"}`, "Mon, 01 Jan 2027 00:00:00 GMT")
	f.Add("http://a/?b c", "", "")
	f.Add("http://a", "Host: b", "")
	f.Add("http://a", "content-length: 1", "")
	f.Add("http://a", "Transfer-Encoding: chunked", "")
	f.Add("http://a", "Trailer: b", "")
	f.Fuzz(func(t *testing.T, address, headers, wait string) {
		if d := retryAfter(wait); d < 0 && !strings.Contains(wait, ":") {
			t.Errorf("Retry-After %q is %v", wait, d)
		}
		e, err := newEndpoint(Options{URL: address, Headers: headers})
		if err != nil {
			if !strings.HasPrefix(err.Error(), "--webhook-") || len(err.Error()) > 100 {
				t.Errorf("want a flag's name and none of its value, got %q", err)
			}
			return
		}
		req, err := http.NewRequest(http.MethodPost, e.url.String(), strings.NewReader("body"))
		if err != nil {
			t.Fatalf("an accepted URL makes no request: %v", err)
		}
		req.Header = e.header
		var wire bytes.Buffer
		if err := req.Write(&wire); err != nil {
			return // the host has no ASCII form, which is for the resolver to say
		}
		got, err := http.ReadRequest(bufio.NewReader(&wire))
		if err != nil {
			t.Fatalf("a receiver cannot read the request: %v", err)
		}
		for name := range e.header {
			if got.Header.Get(name) != e.header.Get(name) {
				t.Errorf("%s is %q, and arrives as %q", name, e.header.Get(name), got.Header.Get(name))
			}
		}
	})
}

// Whatever a template does with a value, the value adds no markup to the body.
func FuzzTemplate(f *testing.F) {
	f.Add(`<a b="{{.Detail}}">{{range .Pods}}{{upper .}}{{else}}-{{end}}</a>`, `"><b>`)
	f.Add(`{{define "x"}}{{json .}}{{end}}{{with $d := .Detail}}{{template "x" $d}}{{end}}{{block "y" .}}{{.Labels}}{{end}}`, "'&")
	f.Add(`{{$v := join "," .Pods}}{{if .Node}}{{printf "%s" $v}}{{end}}{{date .Detail .Time}}`, "<")
	// A template may count to any number, and may take as long as it likes over that.
	counts := regexp.MustCompile(`range[^}]*\d|\d{4}`)
	f.Fuzz(func(t *testing.T, text, value string) {
		if counts.MatchString(text) {
			return
		}
		// With none of the template's own, any < in the body came from a value.
		encode, err := compile(strings.ReplaceAll(text, "<", "["), "text/html")
		if err != nil {
			return
		}
		value += "<"
		m := Message{Node: value, Detail: value, Summary: value, Labels: map[string]string{value: value}, Pods: []string{value}}
		if body, _ := encode(m); bytes.ContainsRune(body, '<') {
			t.Errorf("a value became markup: %s", body)
		}
	})
}

package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/test/cloud"
)

// skewed is a cloud whose clock is off: every time in its metadata, its messages and its
// API's answers is moved on the way to Lastcall, while its machines and holds keep true time.
// A mock's queue cannot be tapped, so Lastcall reads a second mock's, which a relay fills.
type skewed struct {
	cloud.Cloud
	by      time.Duration
	outbox  account
	env     []string
	proxies []*httptest.Server
	stop    context.CancelFunc
}

func (a account) skewedBy(by time.Duration) account {
	ctx, stop := context.WithCancel(context.Background())
	s := &skewed{Cloud: a.Cloud, by: by, outbox: newAccount(a.Name()), stop: stop}
	s.env = slices.Concat(a.Env(), s.outbox.queueEnv)
	if a.stampedAPI != "" {
		s.env = append(s.env, a.apiEnv+"="+s.proxy(a.stampedAPI))
	}
	go s.relay(ctx, a.mailbox)

	reboot := a.reboot
	a.reboot = func(m cloud.Machine, at time.Time) func() { return reboot(m.(skewedMachine).Machine, at) }
	a.Cloud, a.mailbox = s, s.outbox.mailbox
	return a
}

func (s *skewed) relay(ctx context.Context, from *cloud.Mailbox) {
	for ctx.Err() == nil {
		for _, letter := range from.Take(ctx, 1, time.Hour) {
			s.outbox.Send(restamp(letter.Body, s.by))
			from.Delete(letter.Receipt)
		}
	}
}

func (s *skewed) Queue() string { return s.outbox.Queue() }
func (s *skewed) Env() []string { return s.env }
func (s *skewed) Backlog() int  { return s.Cloud.Backlog() + s.outbox.Backlog() }

func (s *skewed) SetFault(f cloud.Fault) {
	s.Cloud.SetFault(f)
	s.outbox.SetFault(f)
}

func (s *skewed) Close() {
	s.stop()
	for _, proxy := range s.proxies {
		cloud.Stop(proxy)
	}
	s.outbox.Close()
	s.Cloud.Close()
}

type skewedMachine struct {
	cloud.Machine
	metadata string
}

func (m skewedMachine) MetadataURL() string { return m.metadata }

func (s *skewed) Launch(name string) cloud.Machine {
	m := s.Cloud.Launch(name)
	return skewedMachine{m, s.proxy(m.MetadataURL())}
}

func (s *skewed) proxy(mock string) string {
	target, _ := url.Parse(mock) // the mock's own
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) },
		ModifyResponse: func(answer *http.Response) error {
			defer answer.Body.Close()
			body, err := io.ReadAll(answer.Body)
			answer.Body = io.NopCloser(strings.NewReader(restamp(string(body), s.by)))
			answer.Header.Del("Content-Length")
			return err
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	s.proxies = append(s.proxies, server)
	return server.URL
}

// stamps are the forms in which clouds write times, up to the whole second.
var stamps = []struct {
	form   *regexp.Regexp
	layout string
}{
	{regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`), "2006-01-02T15:04:05"},
	{regexp.MustCompile(`\w{3}, \d\d \w{3} \d{4} \d\d:\d\d:\d\d`), "Mon, 02 Jan 2006 15:04:05"},
	{regexp.MustCompile(`"\d\d? \w{3} \d{4} \d\d:\d\d:\d\d`), `"2 Jan 2006 15:04:05`},
}

func restamp(text string, by time.Duration) string {
	for _, s := range stamps {
		text = s.form.ReplaceAllStringFunc(text, func(stamp string) string {
			at, err := time.Parse(s.layout, stamp)
			if err != nil {
				return stamp
			}
			return at.Add(by).Format(s.layout)
		})
	}
	return text
}

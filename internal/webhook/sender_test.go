package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// rig is a Sender with its log and its tally.
type rig struct {
	*Sender
	logs            bytes.Buffer
	delivered, lost atomic.Int32
}

func start(t *testing.T, o Options) *rig {
	t.Helper()
	r := &rig{}
	var err error
	r.Sender, err = New(o, slog.New(slog.NewTextHandler(&r.logs, nil)), func(ok bool) {
		if ok {
			r.delivered.Add(1)
		} else {
			r.lost.Add(1)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// expect flushes the Sender, then checks its tally and its log.
func (r *rig) expect(t *testing.T, delivered, lost int32, logged string) {
	t.Helper()
	r.Close(t.Context())
	if r.delivered.Load() != delivered || r.lost.Load() != lost {
		t.Errorf("delivered %d and lost %d, want %d and %d", r.delivered.Load(), r.lost.Load(), delivered, lost)
	}
	if logs := r.logs.String(); !strings.Contains(logs, logged) || strings.Contains(logs, "secret") || strings.Contains(logs, "127.0.0.1") {
		t.Errorf("the log should say %q, and no part of the URL:\n%s", logged, logs)
	}
}

// inMemory starts a Sender whose connections are pipes, so that synctest can skip its waits.
func inMemory(t *testing.T, dial func(server net.Conn) error) *rig {
	t.Helper()
	r := start(t, Options{URL: "http://secret.invalid/secret"})
	r.endpoint.transport.Proxy = nil
	r.endpoint.transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		return client, dial(server)
	}
	return r
}

// answering gives each connection the next answer, and notes when. "" is no answer.
func answering(times *[]time.Time, answers ...string) func(net.Conn) error {
	var mu sync.Mutex
	return func(conn net.Conn) error {
		mu.Lock()
		defer mu.Unlock()
		answer := answers[min(len(*times), len(answers)-1)]
		*times = append(*times, time.Now())
		go func() {
			_, _ = conn.Read(make([]byte, 4096))
			if answer != "" {
				go func() {
					_, _ = io.WriteString(conn, "HTTP/1.1 "+answer+"\r\nConnection: close\r\nContent-Length: 6\r\n\r\nsecret")
				}()
			}
			_, _ = io.Copy(io.Discard, conn)
		}()
		return nil
	}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestWithoutAURLNothingHappens(t *testing.T) {
	r := start(t, Options{URL: "\n"})
	r.Send(spot())
	r.expect(t, 0, 0, "")
}

func TestSecretsWorkAsPeopleSaveThem(t *testing.T) {
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		got := fmt.Sprintln(r.Method, r.RequestURI, user, password, r.Header["X-Key"], r.Header["Content-Type"])
		if got != "POST /secret?a=b me pw [a:b] [application/json]\n" {
			t.Error(got)
		}
	})
	for _, headers := range []string{"x-key: a:b\n", "\ufeffA: 1\r\n\r\nX-Key:a:b\r\n", `{"Content-type":"application/json","X-Key":"a:b\n"}` + "\n"} {
		r := start(t, Options{URL: strings.Replace(base, "//", "//me:pw@", 1) + "/secret?a=b\r\n", Headers: headers})
		r.Send(spot())
		r.expect(t, 1, 0, "")
	}
}

func TestAReclaimOf500NodesWaitsOutAStalledReceiverInOrder(t *testing.T) {
	var mu sync.Mutex
	got, stall := map[string][]string{}, make(chan struct{})
	r := start(t, Options{URL: serve(t, func(_ http.ResponseWriter, r *http.Request) {
		<-stall
		var m Message
		if err := json.NewDecoder(r.Body).Decode(&m); err != nil {
			t.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		got[m.Node] = append(got[m.Node], m.Phase)
	})})
	phases := []string{"noticed", "draining", "drained", "released", "restored"}
	for _, phase := range phases {
		for node := range 500 {
			r.Send(Message{Node: fmt.Sprint("node-", node), Phase: phase})
		}
	}
	close(stall)
	r.expect(t, 2500, 0, "")
	for node, seen := range got {
		if !slices.Equal(seen, phases) {
			t.Errorf("%s: %v", node, seen)
		}
	}
}

func TestRetries(t *testing.T) {
	for name, c := range map[string]struct {
		answers  []string
		attempts int
		gap      time.Duration // the least time between the first two
		lost     int32
		logged   string
	}{
		"a passing fault":        {[]string{"503 x", "408 x", "204 x"}, 3, time.Millisecond, 0, ""},
		"Retry-After in seconds": {[]string{"429 x\r\nRetry-After: 90", "200 x"}, 2, 90 * time.Second, 0, ""},
		"Retry-After as a date":  {[]string{"503 x\r\nRetry-After: Sat, 01 Jan 2000 00:05:00 GMT", "200 x"}, 2, 5 * time.Minute, 0, ""},
		"Retry-After for a week": {[]string{"429 x\r\nRetry-After: 604800"}, 1, 0, 1, "too old"},
		"a lasting fault":        {[]string{"500 secret"}, maxAttempts, 0, 1, "500 Internal Server Error"},
		"a refusal":              {[]string{"403 secret"}, 1, 0, 1, "403 Forbidden"},
		"a redirect":             {[]string{"307 x\r\nLocation: /secret2"}, 1, 0, 1, "redirects are not followed"},
		"silence":                {[]string{""}, maxAttempts, attemptTimeout, 1, "no answer within"},
		"not HTTP":               {[]string{"secret"}, maxAttempts, 0, 1, "without an HTTP answer"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var times []time.Time
				r := inMemory(t, answering(&times, c.answers...))
				r.Send(spot())
				r.expect(t, 1-c.lost, c.lost, c.logged)
				if len(times) != c.attempts || c.gap > 0 && times[1].Sub(times[0]) < c.gap {
					t.Errorf("attempts at %v, want %d, the first two at least %s apart", times, c.attempts, c.gap)
				}
			})
		})
	}
}

func TestAnUnknownHostIsNotNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := inMemory(t, func(net.Conn) error { return &net.DNSError{Name: "secret.invalid", Err: "no such host"} })
		r.Send(spot())
		r.expect(t, 0, 1, "did not resolve")
	})
}

func TestAHangingReceiverBlocksNeitherSendNorClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := inMemory(t, answering(new([]time.Time), "")), time.Now()
		for range laneDepth + 10 {
			r.Send(spot())
		}
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		r.Close(ctx)
		if took := time.Since(began); took != 3*time.Second {
			t.Errorf("took %s of simulated time", took)
		}
		r.Send(spot())
		r.expect(t, 0, laneDepth+11, "the queue is full")
	})
}

func TestTLSIsVerified(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	defer server.Close()

	r := start(t, Options{URL: server.URL + "/secret"})
	r.Send(spot())
	r.expect(t, 0, 1, "unknown authority")

	r = start(t, Options{URL: server.URL + "/secret"})
	r.endpoint.transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	r.endpoint.transport.TLSClientConfig.RootCAs.AddCert(server.Certificate())
	r.Send(spot())
	r.expect(t, 1, 0, "")
}

func TestTheProxyComesFromTheFlagOrElseTheEnvironment(t *testing.T) {
	const target = "http://receiver.invalid/secret"
	seen := make(chan string, 2)
	proxy := func(name string) string {
		return serve(t, func(_ http.ResponseWriter, r *http.Request) { seen <- name + " " + r.RequestURI })
	}
	for _, name := range []string{"NO_PROXY", "no_proxy", "http_proxy"} {
		t.Setenv(name, "")
	}
	t.Setenv("HTTP_PROXY", proxy("environment"))
	for name, flag := range map[string]string{"environment": "", "flag": proxy("flag") + "\n"} {
		r := start(t, Options{URL: target, Proxy: flag})
		r.Send(spot())
		r.expect(t, 1, 0, "")
		if got := <-seen; got != name+" "+target {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestAProxysRefusalIsNamed(t *testing.T) {
	e, err := newEndpoint(Options{URL: "https://receiver.invalid/", Proxy: serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusProxyAuthRequired)
	})})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := e.post(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "the proxy answered 407") {
		t.Errorf("got %v", err)
	}
}

package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var usual = options{name: "web-1", propagation: 5 * time.Second, finish: 10 * time.Second}

func TestReadyOnlyBetweenWarmUpAndDrain(t *testing.T) {
	o := usual
	o.warmUp = 3 * time.Second
	withApp(t, o, func(t *testing.T, r *running) {
		wantStatus(t, r.admin.get("/readyz"), http.StatusServiceUnavailable)
		time.Sleep(o.warmUp)
		wantStatus(t, r.admin.get("/readyz"), http.StatusOK)

		hook := r.admin.start("/drain")
		wantStatus(t, r.admin.get("/readyz"), http.StatusServiceUnavailable)
		wantStatus(t, r.admin.get("/healthz"), http.StatusOK)
		<-hook
	})
}

func TestDrainWaitsOnceHoweverOftenItIsCalled(t *testing.T) {
	withApp(t, usual, func(t *testing.T, r *running) {
		began := time.Now()
		first := r.admin.start("/drain")
		time.Sleep(2 * time.Second)
		for _, reply := range []reply{r.admin.get("/drain"), <-first, r.admin.get("/drain")} {
			wantStatus(t, reply, http.StatusOK)
			if took := reply.at.Sub(began); took != usual.propagation {
				t.Errorf("a hook returned %s after the first began, want %s", took, usual.propagation)
			}
		}
	})
}

func TestDrainingServesRequestsButKeepsNoConnection(t *testing.T) {
	withApp(t, usual, func(t *testing.T, r *running) {
		if got := r.public.get("/"); got.body != "web-1\n" || got.closed {
			t.Errorf("before the drain: %+v, want the name on a connection kept alive", got)
		}
		hook := r.admin.start("/drain")
		if got := r.public.get("/"); got.body != "web-1\n" || !got.closed {
			t.Errorf("during the drain: %+v, want the name on a closing connection", got)
		}
		<-hook
	})
}

func TestClientsCannotDrainIt(t *testing.T) {
	withApp(t, usual, func(t *testing.T, r *running) {
		wantStatus(t, r.public.get("/drain"), http.StatusNotFound)
		wantStatus(t, r.admin.get("/readyz"), http.StatusOK)
	})
}

func TestBadWorkIsRefused(t *testing.T) {
	withApp(t, usual, func(t *testing.T, r *running) {
		for _, work := range []string{"soon", "-1s", "2m"} {
			wantStatus(t, r.public.get("/?work="+work), http.StatusBadRequest)
		}
	})
}

func TestSIGTERMFinishesRequestsInFlightAndTakesNoMore(t *testing.T) {
	withApp(t, usual, func(t *testing.T, r *running) {
		slow := r.public.start("/?work=9s")
		r.sigterm()
		synctest.Wait()
		if got := r.public.get("/"); got.err == nil {
			t.Errorf("a new request got %+v, want a refusal", got)
		}
		wantStatus(t, <-slow, http.StatusOK)
		if err := r.exit(); err != nil {
			t.Error(err)
		}
	})
}

func TestSIGTERMCutsOffARequestThatOutlastsTheBound(t *testing.T) {
	withApp(t, usual, func(t *testing.T, r *running) {
		slow := r.public.start("/?work=1m")
		began := time.Now()
		r.sigterm()
		if err := r.exit(); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != usual.finish {
			t.Errorf("exited after %s with %v, want a timeout after %s", time.Since(began), err, usual.finish)
		}
		if got := <-slow; got.err == nil {
			t.Errorf("the slow request got %+v, want it cut off", got)
		}
	})
}

func TestStreamsAreToldToReconnect(t *testing.T) {
	for name, stop := range map[string]func(*running){
		"by the hook": func(r *running) { r.admin.get("/drain") },
		"by SIGTERM":  func(r *running) { r.sigterm() },
	} {
		t.Run(name, func(t *testing.T) {
			withApp(t, usual, func(t *testing.T, r *running) {
				stream := r.public.start("/stream")
				time.Sleep(2500 * time.Millisecond)
				stop(r)
				got := <-stream
				if got.err != nil || !strings.HasSuffix(got.body, "data: 2\n\nevent: reconnect\nretry: 1000\ndata: draining\n\n") {
					t.Errorf("stream: %+v, want three ticks, then a reconnect and a clean end", got)
				}
			})
		})
	}
}

func TestABadAddressIsNamed(t *testing.T) {
	for flag, o := range map[string]options{
		"--listen": {listen: "127.0.0.1", admin: "127.0.0.1:0"},
		"--admin":  {listen: "127.0.0.1:0", admin: "127.0.0.1"},
	} {
		err := run(t.Context(), o, slog.New(slog.DiscardHandler))
		if err == nil || !strings.HasPrefix(err.Error(), flag) {
			t.Errorf("got %v, want an error about %s", err, flag)
		}
	}
}

type running struct {
	public, admin *port
	sigterm       func()
	exit          func() error
}

// withApp serves the app over in-memory connections, on a fake clock.
func withApp(t *testing.T, o options, story func(*testing.T, *running)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		exited := make(chan error, 1)
		r := &running{public: newPort(), admin: newPort(), sigterm: cancel}
		r.exit = sync.OnceValue(func() error { return <-exited })
		go func() { exited <- newApp(o, slog.New(slog.DiscardHandler)).serve(ctx, r.public, r.admin) }()
		story(t, r)
		cancel()
		_ = r.exit() // the stories that care have checked it
	})
}

// port is a listener, and a client of it.
type port struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newPort() *port { return &port{conns: make(chan net.Conn), closed: make(chan struct{})} }

func (p *port) Addr() net.Addr { return &net.UnixAddr{} }

func (p *port) Close() error {
	p.once.Do(func() { close(p.closed) })
	return nil
}

func (p *port) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *port) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case p.conns <- server:
		return client, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

type reply struct {
	status int
	body   string
	closed bool
	at     time.Time
	err    error
}

func (p *port) get(path string) reply {
	transport := &http.Transport{DialContext: p.dial}
	defer transport.CloseIdleConnections()
	req, err := http.NewRequestWithContext(context.Background(), http.MethodGet, "http://app"+path, nil)
	if err != nil {
		return reply{err: err}
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return reply{err: err}
	}
	body, err := io.ReadAll(resp.Body)
	return reply{resp.StatusCode, string(body), resp.Close, time.Now(), errors.Join(err, resp.Body.Close())}
}

// start returns once the request has reached its handler.
func (p *port) start(path string) <-chan reply {
	done := make(chan reply, 1)
	go func() { done <- p.get(path) }()
	synctest.Wait()
	return done
}

func wantStatus(t *testing.T, got reply, want int) {
	t.Helper()
	if got.status != want {
		t.Errorf("got %+v, want status %d", got, want)
	}
}

package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"
)

const (
	maxWork      = time.Minute
	tickInterval = time.Second
)

type app struct {
	options
	log     *slog.Logger
	readyAt time.Time

	drainOnce  sync.Once
	draining   chan struct{} // closed when the drain begins
	propagated time.Time     // when the proxies should have forgotten this replica
}

func newApp(o options, log *slog.Logger) *app {
	return &app{options: o, log: log, readyAt: time.Now().Add(o.warmUp), draining: make(chan struct{})}
}

func (a *app) publicRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", a.work)
	mux.HandleFunc("GET /stream", a.stream)
	return mux
}

// adminRoutes have a port of their own, so that no client of the Service can drain a pod.
func (a *app) adminRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", a.ready)
	mux.HandleFunc("GET /drain", a.drain)
	// A draining replica is still alive.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) })
	return mux
}

func (a *app) beginDrain() {
	a.drainOnce.Do(func() {
		a.propagated = time.Now().Add(a.propagation)
		close(a.draining)
		a.log.Info("draining")
	})
}

func (a *app) isDraining() bool {
	select {
	case <-a.draining:
		return true
	default:
		return false
	}
}

func (a *app) ready(w http.ResponseWriter, _ *http.Request) {
	switch {
	case a.isDraining():
		http.Error(w, "draining", http.StatusServiceUnavailable)
	case time.Now().Before(a.readyAt):
		http.Error(w, "warming up", http.StatusServiceUnavailable)
	}
}

// drain is the preStop hook. Kubelet may call a hook twice, so the wait counts from the first call.
func (a *app) drain(_ http.ResponseWriter, r *http.Request) {
	a.beginDrain()
	pause(r.Context(), time.Until(a.propagated))
}

// work answers after the time given as ?work=, which stands for whatever a real service does.
func (a *app) work(w http.ResponseWriter, r *http.Request) {
	if text := r.URL.Query().Get("work"); text != "" {
		d, err := time.ParseDuration(text)
		if err != nil || d < 0 || d > maxWork {
			http.Error(w, "work must be a duration from 0s to "+maxWork.String(), http.StatusBadRequest)
			return
		}
		pause(r.Context(), d)
	}
	if a.isDraining() {
		// Proxies route connections, not requests: one kept alive would stay with this pod to the end.
		w.Header().Set("Connection", "close")
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = fmt.Fprintln(w, a.name)
}

// stream sends server-sent events until the drain begins, and then tells the client to reconnect.
func (a *app) stream(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	// The reconnection must be a new connection, or it would come straight back here.
	w.Header().Set("Connection", "close")
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for n := 0; ; n++ {
		_, _ = fmt.Fprintf(w, "event: tick\ndata: %d\n\n", n)
		if http.NewResponseController(w).Flush() != nil {
			return
		}
		select {
		case <-ticker.C:
		case <-r.Context().Done():
			return
		case <-a.draining:
			_, _ = fmt.Fprint(w, "event: reconnect\nretry: 1000\ndata: draining\n\n")
			return
		}
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

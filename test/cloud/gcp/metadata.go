package gcp

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/lastcall/lastcall/test/cloud"
)

// The metadata keys, under /computeMetadata/v1/instance/.
const (
	IDKey          = "id"
	PreemptedKey   = "preempted"
	MaintenanceKey = "maintenance-event"
	UpcomingKey    = "upcoming-maintenance"
	StopStateKey   = "shutdown-details/stop-state"
	ShutdownKey    = "shutdown-details/"
	SchedulingKey  = "scheduling/"
)

// MetadataURL is the value for --metadata-url.
func (m *Machine) MetadataURL() string { return m.server.URL }

// SetFault breaks the metadata server, and ends the long polls that are under way.
func (m *Machine) SetFault(f cloud.Fault) {
	m.breaker.Set(f)
	m.locked(m.wake)
}

// Broken counts the metadata requests that met a fault.
func (m *Machine) Broken() int { return m.breaker.Broken() }

// Set gives a metadata key any value. The empty value removes the key.
func (m *Machine) Set(key, value string) { m.locked(func() { m.set(key, value) }) }

// Hide sets whether the server acts like GKE's, which shows the instance's ID but none of its notices.
func (m *Machine) Hide(hidden bool) {
	m.locked(func() {
		m.hidden = hidden
		m.wake()
	})
}

// Stall sets whether long polls miss changes, as they do on a connection that has died silently.
func (m *Machine) Stall(stalled bool) { m.locked(func() { m.stalled = stalled }) }

// Requests counts the requests for a key, long polls included.
func (m *Machine) Requests(key string) (count int) {
	m.locked(func() { count = m.requests[key] })
	return count
}

// Polling reports whether a long poll of the key is under way.
func (m *Machine) Polling(key string) (polling bool) {
	m.locked(func() { polling = m.polls[key] > 0 })
	return polling
}

func (m *Machine) set(key, value string) {
	m.metadata[key] = value
	m.wake()
}

func (m *Machine) wake() {
	if !m.stalled {
		close(m.changed)
		m.changed = make(chan struct{})
	}
}

func (m *Machine) metadataServer() http.Handler {
	return m.breaker.Wrap(http.HandlerFunc(m.serveKey), func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "Too many requests.", http.StatusTooManyRequests)
	})
}

func (m *Machine) serveKey(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Metadata-Flavor", "Google")
	if r.Header.Get("Metadata-Flavor") != "Google" || r.Header.Get("X-Forwarded-For") != "" {
		http.Error(w, "Missing Metadata-Flavor:Google header.", http.StatusForbidden)
		return
	}
	key, query := strings.TrimPrefix(r.URL.Path, "/computeMetadata/v1/instance/"), r.URL.Query()
	m.locked(func() { m.requests[key]++ })
	if query.Get("wait_for_change") == "true" {
		ctx := r.Context()
		if seconds, err := strconv.Atoi(query.Get("timeout_sec")); err == nil {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
			defer cancel()
		}
		m.await(ctx, key, query.Get("last_etag"))
	}
	value, _ := m.lookup(key)
	switch {
	case m.breaker.Fault() != cloud.Healthy: // it began during the long poll
		http.Error(w, "Service Unavailable", http.StatusServiceUnavailable)
	case value == "":
		http.NotFound(w, r)
	case strings.HasSuffix(key, "/") && query.Get("recursive") != "true":
		http.Error(w, "the mock does not list directories", http.StatusBadRequest)
	default:
		w.Header().Set("ETag", etagOf(value))
		_, _ = io.WriteString(w, value)
	}
}

// await returns once the key's value has another ETag. With none given, it starts from the present value.
func (m *Machine) await(ctx context.Context, key, etag string) {
	m.locked(func() { m.polls[key]++ })
	defer m.locked(func() { m.polls[key]-- })
	value, changed := m.lookup(key)
	if etag == "" {
		etag = etagOf(value)
	}
	for value != "" && etagOf(value) == etag && m.breaker.Fault() == cloud.Healthy {
		select {
		case <-ctx.Done():
			return
		case <-changed:
			value, changed = m.lookup(key)
		}
	}
}

func (m *Machine) lookup(key string) (value string, changed <-chan struct{}) {
	m.locked(func() {
		changed = m.changed
		if !m.hidden || key == IDKey {
			value = m.metadata[key]
		}
	})
	return value, changed
}

func etagOf(value string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(value))) }

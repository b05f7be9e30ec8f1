package aws

import (
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/lastcall/lastcall/test/cloud"
)

// The signals' paths, below /latest/meta-data/.
const (
	SpotPath      = "spot/instance-action"
	RebalancePath = "events/recommendations/rebalance"
	ScheduledPath = "events/maintenance/scheduled"
	LifecyclePath = "autoscaling/target-lifecycle-state"
	PurchasePath  = "instance-life-cycle"
)

const (
	tokenHeader = "X-aws-ec2-metadata-token"
	ttlHeader   = "X-aws-ec2-metadata-token-ttl-seconds"
)

// MetadataURL is the value for --metadata-url.
func (m *Machine) MetadataURL() string { return m.server.URL }

// SetFault breaks the metadata service.
func (m *Machine) SetFault(f cloud.Fault) { m.breaker.Set(f) }

// Broken counts the metadata requests that met a fault.
func (m *Machine) Broken() int { return m.breaker.Broken() }

// SetMetadata serves any text at a path. An empty text makes it a 404.
func (m *Machine) SetMetadata(path, text string) {
	m.cloud.mu.Lock()
	defer m.cloud.mu.Unlock()
	m.metadata[path] = text
}

// Requests counts the reads of a path that carried a good token.
func (m *Machine) Requests(path string) int {
	m.cloud.mu.Lock()
	defer m.cloud.mu.Unlock()
	return m.requests[path]
}

// RevokeTokens makes every token so far invalid before its time.
func (m *Machine) RevokeTokens() {
	m.cloud.mu.Lock()
	defer m.cloud.mu.Unlock()
	clear(m.tokens)
}

func (m *Machine) imds() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /latest/api/token", m.serveToken)
	mux.HandleFunc("GET /latest/meta-data/{path...}", m.serveMetadata)
	return m.breaker.Wrap(mux, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) })
}

func (m *Machine) serveToken(w http.ResponseWriter, r *http.Request) {
	ttl, err := strconv.Atoi(r.Header.Get(ttlHeader))
	if err != nil || ttl < 1 || ttl > 21600 {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	token := randomHex(28)
	m.cloud.mu.Lock()
	defer m.cloud.mu.Unlock()
	m.tokens[token] = time.Now().Add(seconds(ttl))
	w.Header().Set(ttlHeader, strconv.Itoa(ttl))
	_, _ = io.WriteString(w, token)
}

func (m *Machine) serveMetadata(w http.ResponseWriter, r *http.Request) {
	text, status := m.lookUp(r.PathValue("path"), r.Header.Values(tokenHeader))
	w.Header().Set("Content-Type", "text/plain")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text)
}

func (m *Machine) lookUp(path string, tokens []string) (text string, status int) {
	m.cloud.mu.Lock()
	defer m.cloud.mu.Unlock()
	if len(tokens) != 1 || time.Now().After(m.tokens[tokens[0]]) {
		return "", http.StatusUnauthorized
	}
	m.requests[path]++
	if m.metadata[path] == "" {
		return "<html><h1>404 - Not Found</h1></html>", http.StatusNotFound
	}
	return m.metadata[path], http.StatusOK
}

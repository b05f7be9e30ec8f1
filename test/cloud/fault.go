package cloud

import (
	"bytes"
	"io"
	"net/http"
	"sync/atomic"
)

// Breaker makes an HTTP service misbehave. The zero value is healthy.
type Breaker struct {
	fault  atomic.Int32
	broken atomic.Int64
}

// Set applies to every request that arrives from now on.
func (b *Breaker) Set(f Fault) { b.fault.Store(int32(f)) }

// Fault is the fault in force, for a mock that does not speak plain HTTP.
func (b *Breaker) Fault() Fault { return Fault(b.fault.Load()) }

// Broken counts the requests that met a fault, so that a test can wait until one has been felt.
func (b *Breaker) Broken() int { return int(b.broken.Load()) }

// Wrap serves next while healthy. Each cloud says "slow down" in its own way: throttled does that.
func (b *Breaker) Wrap(next http.Handler, throttled http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fault := b.Fault()
		if fault != Healthy {
			b.broken.Add(1)
		}
		switch fault {
		case Healthy:
			next.ServeHTTP(w, r)
		case Down:
			panic(http.ErrAbortHandler) // how net/http is told to drop the connection
		case Failing:
			http.Error(w, "<html><h1>503 Service Unavailable</h1></html>", http.StatusServiceUnavailable)
		case Throttled:
			throttled(w, r)
		case Garbled:
			_, _ = io.WriteString(w, "<html><h1>Welcome to the proxy\x00{[")
		case Empty:
			w.WriteHeader(http.StatusOK)
		case Huge:
			_, _ = w.Write(bytes.Repeat([]byte("x"), 4<<20))
		}
	})
}

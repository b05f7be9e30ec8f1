package cloud

import (
	"slices"
	"sync"
	"time"
)

// Hold is a mock cloud waiting for an answer, and its log. It is used once.
type Hold struct {
	mu       sync.Mutex
	log      HoldLog
	timer    *time.Timer // nil until Start
	timeout  time.Duration
	limit    time.Time
	released chan struct{}
}

// NewHold returns a hold that has not started, so that its channel can be handed out early.
func NewHold() *Hold { return &Hold{released: make(chan struct{})} }

// Start waits for timeout, and for as long again after each heartbeat, but for limit at most.
// It does nothing to a hold that has started before.
func (h *Hold) Start(timeout, limit time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.timer == nil {
		h.timeout, h.limit = timeout, time.Now().Add(limit)
		h.timer = time.AfterFunc(min(timeout, limit), func() { h.End(TimedOut) })
	}
}

// Waiting reports whether the hold has started and not yet ended.
func (h *Hold) Waiting() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.waiting()
}

func (h *Hold) waiting() bool { return h.timer != nil && h.log.Result == "" }

// Heartbeat restarts the timeout. It reports false if the cloud is not waiting.
func (h *Hold) Heartbeat() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.waiting() {
		return false
	}
	h.log.Heartbeats = append(h.log.Heartbeats, time.Now())
	h.timer.Reset(min(h.timeout, time.Until(h.limit)))
	return true
}

// End ends the wait with a result. It reports false if the cloud was not waiting.
func (h *Hold) End(result string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.waiting() {
		return false
	}
	h.timer.Stop()
	h.log.Result, h.log.Ended = result, time.Now()
	close(h.released)
	return true
}

// Released is closed when the wait ends.
func (h *Hold) Released() <-chan struct{} { return h.released }

// Log is a copy of the history so far.
func (h *Hold) Log() HoldLog {
	h.mu.Lock()
	defer h.mu.Unlock()
	log := h.log
	log.Heartbeats = slices.Clone(log.Heartbeats)
	return log
}

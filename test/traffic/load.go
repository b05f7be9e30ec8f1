package traffic

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// Each request lasts longer than the gap to the next, so some are always in flight.
	interval, work = 25 * time.Millisecond, 60 * time.Millisecond
	// mostInFlight slows the load down on a machine that cannot keep up.
	mostInFlight = 32
	patience     = time.Minute
)

// Load is a steady 40 requests a second, none of them retried.
type Load struct {
	stop func()

	mu     sync.Mutex
	counts Counts
}

// Counts are the requests that have ended.
type Counts struct {
	Requests, Failures int
	// Served counts the answers by pod, and Errors the failures by cause.
	Served, Errors map[string]int
}

func (c Counts) String() string {
	return fmt.Sprintf("%d requests, %d failed %v, served by %v", c.Requests, c.Failures, c.Errors, c.Served)
}

// Load sends requests through the proxy until Stop, or the story's end.
func (p *Proxy) Load() *Load {
	l := &Load{counts: Counts{Served: map[string]int{}, Errors: map[string]int{}}}
	story := p.runtime.world.Context()
	sending, cancel := context.WithCancel(story)
	var sender sync.WaitGroup
	sender.Go(func() {
		var requests errgroup.Group
		requests.SetLimit(mostInFlight)
		for ticks := time.Tick(interval); sending.Err() == nil; <-ticks {
			requests.Go(func() error {
				ctx, cancel := context.WithTimeout(story, patience)
				defer cancel()
				l.count(get(ctx, p.URL+"/?work="+work.String()))
				return nil
			})
		}
		_ = requests.Wait() // failures are counted, not returned
	})
	l.stop = func() {
		cancel()
		sender.Wait()
	}
	p.runtime.t.Cleanup(l.stop)
	return l
}

func (l *Load) count(pod string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts.Requests++
	if err != nil {
		l.counts.Failures++
		l.counts.Errors[err.Error()]++
		return
	}
	l.counts.Served[pod]++
}

// Counts are the counts so far. It may be called from any goroutine.
func (l *Load) Counts() Counts {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts := l.counts
	counts.Served, counts.Errors = maps.Clone(counts.Served), maps.Clone(counts.Errors)
	return counts
}

// Stop sends no more, waits for the requests in flight, and returns the final counts.
func (l *Load) Stop() Counts {
	l.stop()
	return l.Counts()
}

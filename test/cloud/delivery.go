package cloud

import (
	"math/rand/v2"
	"sync"
	"time"
)

// Courier carries announcements to a queue as badly as a [Delivery] says.
// The zero value delivers each once, at once.
type Courier struct {
	mu       sync.Mutex
	delivery Delivery
	random   *rand.Rand
	underway int
}

// Set applies to later calls of Deliver.
func (c *Courier) Set(d Delivery) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.delivery, c.random = d, rand.New(rand.NewPCG(d.Seed, 0))
}

// Deliver calls put once for each copy: before it returns, unless there is a delay.
func (c *Courier) Deliver(put func()) {
	for _, delay := range c.plan() {
		arrive := func() {
			put()
			c.mu.Lock()
			defer c.mu.Unlock()
			c.underway--
		}
		if delay == 0 {
			arrive()
		} else {
			time.AfterFunc(delay, arrive)
		}
	}
}

// Underway counts the copies that are held back. They are part of a queue's backlog.
func (c *Courier) Underway() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.underway
}

// plan draws one delay for each copy.
func (c *Courier) plan() []time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	delays := make([]time.Duration, 1+c.delivery.Copies)
	if c.delivery.Delay > 0 {
		for i := range delays {
			delays[i] = time.Duration(c.random.Int64N(int64(c.delivery.Delay)))
		}
	}
	c.underway += len(delays)
	return delays
}

package queue

import (
	"context"
	"maps"
	"sync"
	"time"
)

const (
	cacheLife = 5 * time.Second
	// loadTimeout bounds how long a stalled Auto Scaling API holds up a drain.
	loadTimeout = 3 * time.Second
)

// cache lets the many messages of one scale-in share a call. It keeps failures too,
// so that an API that throttles is not asked once for each message.
type cache[V any] struct {
	mu      sync.Mutex
	entries map[string]entry[V]
}

type entry[V any] struct {
	made  time.Time
	value func() (V, error)
}

func (c *cache[V]) get(ctx context.Context, key string, load func(context.Context, string) (V, error)) (V, error) {
	c.mu.Lock()
	maps.DeleteFunc(c.entries, func(_ string, e entry[V]) bool { return time.Since(e.made) > cacheLife })
	e, ok := c.entries[key]
	if !ok {
		e = entry[V]{time.Now(), sync.OnceValues(func() (V, error) {
			ctx, cancel := context.WithTimeout(ctx, loadTimeout)
			defer cancel()
			return load(ctx, key)
		})}
		if c.entries == nil {
			c.entries = map[string]entry[V]{}
		}
		c.entries[key] = e
	}
	c.mu.Unlock()
	return e.value()
}

package cache

import (
	"cmp"
	"fmt"

	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/internal/kube"
	"github.com/lastcall/lastcall/internal/kube/watch"
)

func watchWorkloads[T kube.Object](c *Cache, kind string, spec watch.Spec[T]) list {
	return watchOnce(c, spec, func(old, now T) {
		swap(old, now, func(object T, present bool) { c.Snapshot.Set(object, present) })
		object := cmp.Or(now, old)
		c.options.Listener.WorkloadChanged(cluster.Workload{Namespace: object.GetNamespace(), Kind: kind, Name: object.GetName()})
	})
}

func watchKind[T kube.Object](c *Cache, spec watch.Spec[T]) list {
	return watchOnce(c, spec, func(old, now T) {
		swap(old, now, func(object T, present bool) { c.Snapshot.Set(object, present) })
		c.options.Listener.ClusterChanged()
	})
}

// watchOnce starts a watch, unless one of that resource and namespace is running.
func watchOnce[T kube.Object](c *Cache, spec watch.Spec[T], changed func(old, now T)) list {
	key := keyOf(spec)
	if c.watches[key] == nil {
		c.watches[key] = startWatch(c, spec, changed)
	}
	return c.watches[key]
}

// startWatch calls changed with the lock held.
func startWatch[T kube.Object](c *Cache, spec watch.Spec[T], changed func(old, now T)) list {
	spec.Client = c.options.Client
	spec.Changed = func(old, now T) { c.locked(func() { changed(old, now) }) }
	spec.Listed = func(err error) {
		if err != nil {
			err = fmt.Errorf("read %s: %w", spec.Resource.Name, err)
		}
		c.locked(func() { c.options.Listener.Listed(err) })
	}
	return watch.Start(c.ctx, spec)
}

func keyOf[T kube.Object](spec watch.Spec[T]) string {
	return spec.Resource.Name + "/" + spec.Namespace
}

// locked calls f with the lock held, unless the Cache has stopped.
func (c *Cache) locked(f func()) {
	c.options.Lock.Lock()
	defer c.options.Lock.Unlock()
	if c.ctx.Err() == nil {
		f()
	}
}

func swap[T comparable](old, now T, set func(T, bool)) {
	var none T
	if old != none {
		set(old, false)
	}
	if now != none {
		set(now, true)
	}
}

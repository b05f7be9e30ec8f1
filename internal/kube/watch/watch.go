// Package watch keeps a list of Kubernetes objects current.
//
// It is client-go's reflector without the shared informer around it, because an
// informer backs off for up to 30 s after an outage and is polled for readiness
// every 100 ms. A drain can afford neither. A cache retries about once a second, unless it
// is told that nothing waits for it: see [Cache.SetIdle].
package watch

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/lastcall/lastcall/internal/kube"
)

// Spec says what to watch.
type Spec[T kube.Object] struct {
	Client    rest.Interface
	Resource  kube.Resource[T]
	Namespace string // empty for all
	Fields    string // a field selector
	Labels    string // a label selector
	// Fresh asks for a consistent, paged first list, not for the server's cached one.
	Fresh bool
	// Trim drops what the caller never reads, to save memory. It may be nil.
	Trim func(T)
	// Changed is told of each change, one at a time. For a new object old is nil, and
	// for a deleted one now is.
	Changed func(old, now T)
	// Listed is told how each attempt to list ended, and of each watch that could not be opened.
	Listed func(error)
}

// Cache holds the objects, which must not be modified.
type Cache[T kube.Object] struct {
	store  *store[T]
	pace   *pace
	denied atomic.Bool
}

// Start watches until ctx ends.
func Start[T kube.Object](ctx context.Context, spec Spec[T]) *Cache[T] {
	c := &Cache[T]{store: &store[T]{spec: spec, objects: map[string]T{}}, pace: newPace()}
	request := func(o metav1.ListOptions) *rest.Request {
		o.FieldSelector, o.LabelSelector = spec.Fields, spec.Labels
		return spec.Resource.In(spec.Client.Get(), spec.Namespace).VersionedParams(&o, metav1.ParameterCodec)
	}
	// A list, its pages and the watch that follows are one attempt.
	var listed atomic.Bool
	source := &cache.ListWatch{}
	source.WatchFuncWithContext = func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
		if !listed.Load() {
			c.pace.wait(ctx)
		}
		listed.Store(false)
		o.Watch = true
		changes, err := request(o).Watch(ctx)
		if err != nil && ctx.Err() == nil {
			spec.Listed(err) // while connections are refused, the reflector retries the watch and does not list
		}
		return changes, err
	}
	source.ListWithContextFunc = func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		if o.Continue == "" {
			c.pace.wait(ctx)
		}
		if spec.Fresh && o.ResourceVersion == "0" {
			o.ResourceVersion = ""
		}
		page, err := request(o).Do(ctx).Get()
		listed.Store(err == nil)
		c.denied.Store(apierrors.IsForbidden(err))
		if err != nil {
			spec.Listed(err)
			return nil, err
		}
		// Page by page, so that a large cluster is never in memory whole.
		return page, meta.EachListItem(page, func(item runtime.Object) error {
			c.store.trim(item.(T))
			return nil
		})
	}
	var example T
	reflector := cache.NewReflectorWithOptions(listThenWatch{source}, example, c.store, cache.ReflectorOptions{
		Name:    spec.Resource.Name,
		Backoff: &wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.3, Steps: 4, Cap: 800 * time.Millisecond},
	})
	go reflector.RunWithContext(ctx)
	return c
}

// listThenWatch turns streaming lists off: a server without them refuses the first
// request, which costs a round trip when it matters most.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// SetIdle says whether nothing waits for the cache. While the API server is away, an idle
// cache retries more and more slowly, so that a fleet does not flood the server as it
// comes back. One that stops being idle retries at once.
func (c *Cache[T]) SetIdle(idle bool) { c.pace.setIdle(idle) }

// Synced reports whether a first list has been delivered in full.
func (c *Cache[T]) Synced() bool { return c.store.synced.Load() }

// Denied reports whether the latest list was forbidden, so that waiting is no use.
func (c *Cache[T]) Denied() bool { return c.denied.Load() }

// Get returns the object, or nil.
func (c *Cache[T]) Get(namespace, name string) T { return c.store.get(namespace + "/" + name) }

// Newer picks between a cached object and what a write returned, which the cache may not
// show yet. Either may be nil.
func Newer[T kube.Object](cached, written T) T {
	var none T
	if cached == none || written == none {
		return cmp.Or(cached, written)
	}
	order, err := resourceversion.CompareResourceVersion(written.GetResourceVersion(), cached.GetResourceVersion())
	if err == nil && order > 0 {
		return written
	}
	return cached
}

// Package slots lets only a few drains that can wait run at once, across a whole cluster.
//
// A slot is a Lease whose holder is a node's name, so the agent and the queue consumer
// share one slot for one node, and a slot whose processes died frees itself.
package slots

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/lastcall/lastcall/internal/kube"
	"github.com/lastcall/lastcall/internal/watch"
)

const (
	label = "lastcall.io/slot"
	// Renewal is how often Take and Hold must be called.
	Renewal = 15 * time.Second
	term    = 60 * time.Second
	// pause follows a failed write, and gives the watch time to show who won.
	pause = 500 * time.Millisecond
)

// Slots is the cluster's slots. It watches nothing until one is asked for.
type Slots struct {
	ctx       context.Context
	client    rest.Interface
	namespace string
	count     int
	log       *slog.Logger
	wake      func(node string)

	mu      sync.Mutex
	cache   *watch.Cache[*coordinationv1.Lease]
	written map[string]*coordinationv1.Lease
	waiting map[string]bool
	resume  time.Time
	writing bool
}

// New returns count slots, which call wake when a waiting node should ask again.
func New(ctx context.Context, client rest.Interface, namespace string, count int, log *slog.Logger, wake func(node string)) *Slots {
	return &Slots{
		ctx: ctx, client: client, namespace: namespace, count: count, log: log, wake: wake,
		written: map[string]*coordinationv1.Lease{}, waiting: map[string]bool{},
	}
}

// Take reports whether the node has a slot, and takes one if it can.
func (s *Slots) Take(node string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting[node] = true
	if !s.watch() {
		return false
	}
	taken := s.find(node) != nil
	if free := s.find(""); !taken && free != nil {
		taken = s.write(free, node)
	}
	if taken {
		delete(s.waiting, node)
	}
	return taken
}

// Hold renews the node's slot, if it has one.
func (s *Slots) Hold(node string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.watch() {
		return
	}
	if lease := s.find(node); lease != nil && time.Since(lease.Spec.RenewTime.Time) >= Renewal/2 {
		s.write(lease, node)
	}
}

// Release frees the node's slots, and reports whether that is done.
func (s *Slots) Release(node string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.waiting, node)
	for s.cache != nil {
		lease := s.find(node)
		if lease == nil {
			break
		}
		if !s.write(lease, "") {
			return false
		}
	}
	return true
}

func (s *Slots) watch() (synced bool) {
	if s.cache == nil {
		s.cache = watch.Start(s.ctx, watch.Spec[*coordinationv1.Lease]{
			Client: s.client, Resource: kube.Leases, Namespace: s.namespace, Labels: label,
			Listed: func(error) { s.wakeAll() },
			Changed: func(_, now *coordinationv1.Lease) {
				if now == nil || holder(now) == "" {
					// Spread out, so that a fleet's agents do not all ask for the one slot.
					time.AfterFunc(rand.N(time.Second), s.wakeAll)
				}
			},
		})
	}
	return s.cache.Synced()
}

func (s *Slots) wakeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for node := range s.waiting {
		s.wake(node)
	}
}

// find returns a slot that the node holds or, for "", a free one.
func (s *Slots) find(node string) *coordinationv1.Lease {
	for i := range s.count {
		name := fmt.Sprintf("lastcall-slot-%d", i)
		lease := watch.Newer(s.cache.Get(s.namespace, name), s.written[name])
		if lease == nil {
			lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name, Labels: map[string]string{label: "true"}}}
		}
		if holder(lease) == node {
			return lease
		}
	}
	return nil
}

func holder(lease *coordinationv1.Lease) string {
	if lease.Spec.RenewTime == nil || time.Since(lease.Spec.RenewTime.Time) > term {
		return ""
	}
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

// write makes one request at a time and lets go of the lock meanwhile, so that a slow
// API server holds up one node and not all. The others are woken afterwards.
func (s *Slots) write(lease *coordinationv1.Lease, node string) bool {
	if s.writing || time.Now().Before(s.resume) {
		return false
	}
	s.writing = true
	s.mu.Unlock()
	written, err := s.send(lease.DeepCopy(), node)
	s.mu.Lock()
	s.writing = false

	var again time.Duration
	if err == nil {
		s.written[lease.Name] = written
	} else {
		delete(s.written, lease.Name)
		again, s.resume = pause, time.Now().Add(pause)
		if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			s.log.Warn("cannot write a slot", "lease", lease.Name, "error", err)
		}
	}
	time.AfterFunc(again, s.wakeAll)
	return err == nil
}

func (s *Slots) send(lease *coordinationv1.Lease, node string) (*coordinationv1.Lease, error) {
	ctx, cancel := context.WithTimeout(s.ctx, 5*time.Second)
	defer cancel()
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity: &node, RenewTime: ptr.To(metav1.NowMicro()), LeaseDurationSeconds: ptr.To(int32(term / time.Second)),
	}
	if lease.ResourceVersion == "" {
		return kube.Leases.Create(ctx, s.client, lease)
	}
	return kube.Leases.Update(ctx, s.client, lease)
}

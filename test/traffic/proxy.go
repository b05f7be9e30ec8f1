package traffic

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	discoveryinformers "k8s.io/client-go/informers/discovery/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

// Proxy deals requests out to a Service's endpoints in turn. It never retries, and knows
// nothing of a pod but what the EndpointSlices said a while ago.
type Proxy struct {
	URL string

	runtime *Runtime

	mu       sync.Mutex
	backends []corev1.ObjectReference
	version  int // of the backends
	turn     int
}

// Proxy starts a proxy for a Service, and waits until it has an endpoint. Each change
// reaches it lag after the API server announced it. It stops when the story ends.
func (r *Runtime) Proxy(service string, lag time.Duration) *Proxy {
	r.t.Helper()
	w := r.world
	p := &Proxy{runtime: r}
	informer := discoveryinformers.NewFilteredEndpointSliceInformer(w.Client, w.Namespace, 0, nil, func(o *metav1.ListOptions) {
		o.LabelSelector = discoveryv1.LabelServiceName + "=" + service
	})
	var version int
	changed := func() {
		version++
		version, backends := version, usable(informer.GetStore())
		time.AfterFunc(lag, func() { p.learn(version, backends) })
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(any) { changed() }, UpdateFunc: func(any, any) { changed() }, DeleteFunc: func(any) { changed() },
	})
	w.Must(err)
	ctx, cancel := context.WithCancel(klog.NewContext(w.Context(), klog.Logger{}))
	go informer.RunWithContext(ctx)

	server := httptest.NewServer(p)
	p.URL = server.URL
	r.t.Cleanup(func() {
		cancel()
		server.CloseClientConnections()
		server.Close()
	})
	w.Await("an endpoint of "+service, func() bool { return len(p.Backends()) > 0 })
	return p
}

// usable chooses as kube-proxy does: the ready endpoints or, with none, those that are
// terminating but still pass their probe.
func usable(store cache.Store) []corev1.ObjectReference {
	var ready, leaving []corev1.ObjectReference
	for _, slice := range store.List() {
		for _, e := range slice.(*discoveryv1.EndpointSlice).Endpoints {
			if ptr.Deref(e.Conditions.Ready, true) {
				ready = append(ready, *e.TargetRef)
			} else if ptr.Deref(e.Conditions.Serving, true) && ptr.Deref(e.Conditions.Terminating, false) {
				leaving = append(leaving, *e.TargetRef)
			}
		}
	}
	if len(ready) == 0 {
		return leaving
	}
	return ready
}

func (p *Proxy) learn(version int, backends []corev1.ObjectReference) {
	slices.SortFunc(backends, func(a, b corev1.ObjectReference) int { return strings.Compare(a.Name, b.Name) })
	p.mu.Lock()
	defer p.mu.Unlock()
	// Timers that are due together may fire in any order.
	if version > p.version {
		p.version, p.backends = version, backends
	}
}

// Backends names the pods that the proxy sends to now, in order.
func (p *Proxy) Backends() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var names []string
	for _, pod := range p.backends {
		names = append(names, pod.Name)
	}
	return names
}

func (p *Proxy) next() (corev1.ObjectReference, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.backends) == 0 {
		return corev1.ObjectReference{}, false
	}
	p.turn++
	return p.backends[p.turn%len(p.backends)], true
}

// What the proxy answers in a pod's place.
const (
	NoEndpoints = "the Service has no endpoints"
	Unreachable = "the endpoint does not answer"
)

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	pod, ok := p.next()
	if !ok {
		http.Error(w, NoEndpoints, http.StatusServiceUnavailable)
		return
	}
	fail := func(w http.ResponseWriter, _ *http.Request, _ error) {
		http.Error(w, Unreachable, http.StatusBadGateway)
	}
	address := p.runtime.address(pod.UID)
	if address == "" {
		fail(w, r, nil)
		return
	}
	forward := httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: address}) },
		Transport: oneShot, ErrorHandler: fail, ErrorLog: log.New(io.Discard, "", 0),
	}
	forward.ServeHTTP(w, r)
}

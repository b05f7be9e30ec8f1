package account

import (
	"context"
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/lastcall/lastcall/api/v1alpha1"
	"github.com/lastcall/lastcall/internal/kube"
)

const (
	requestLimit = 10 * time.Second
	// inFlight is how many requests are made at once, so that a mass reclaim's evictions get the API server.
	inFlight = 4
)

// store reads and writes Terminations. A custom resource has no protobuf form, so it speaks JSON.
type store struct {
	client         rest.Interface
	turns, recalls chan struct{}
	// pausedUntil is guarded by the Book's lock.
	pausedUntil time.Time
}

func newStore(client rest.Interface) *store {
	return &store{client: client, turns: make(chan struct{}, inFlight), recalls: make(chan struct{}, recallsAtOnce)}
}

// put creates a Termination or, given one with a resourceVersion, replaces that version.
func (s *store) put(ctx context.Context, t *v1alpha1.Termination) (*v1alpha1.Termination, error) {
	if err := t.SetDigest(); err != nil {
		return nil, err
	}
	body, err := json.Marshal(t)
	if err != nil {
		return nil, err
	}
	request := s.client.Post().AbsPath(v1alpha1.TerminationsPath)
	if t.ResourceVersion != "" {
		request = s.client.Put().AbsPath(v1alpha1.TerminationsPath, t.Name)
	}
	return fetch[v1alpha1.Termination](ctx, s, request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body), runtime.ContentTypeJSON)
}

func (s *store) get(ctx context.Context, name string) (*v1alpha1.Termination, error) {
	return fetch[v1alpha1.Termination](ctx, s, s.client.Get().AbsPath(v1alpha1.TerminationsPath, name), runtime.ContentTypeJSON)
}

// list reads from the API server's cache. A write that is made from a stale copy is refused.
func (s *store) list(ctx context.Context, selector string) (*v1alpha1.TerminationList, error) {
	return fetch[v1alpha1.TerminationList](ctx, s, s.selecting(selector).Param("resourceVersion", "0"), runtime.ContentTypeJSON)
}

// listFresh has every write that was answered before it.
func (s *store) listFresh(ctx context.Context, selector string) (*v1alpha1.TerminationList, error) {
	return fetch[v1alpha1.TerminationList](ctx, s, s.selecting(selector), runtime.ContentTypeJSON)
}

func (s *store) selecting(selector string) *rest.Request {
	return s.client.Get().AbsPath(v1alpha1.TerminationsPath).Param("labelSelector", selector)
}

// listMetadata returns one page.
func (s *store) listMetadata(ctx context.Context, selector, next string) (*metav1.PartialObjectMetadataList, error) {
	request := s.selecting(selector).Param("limit", "250").Param("continue", next)
	return fetch[metav1.PartialObjectMetadataList](ctx, s, request, runtime.ContentTypeJSON+";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
}

func (s *store) delete(ctx context.Context, name string) error {
	_, err := fetch[metav1.TypeMeta](ctx, s, s.client.Delete().AbsPath(v1alpha1.TerminationsPath, name), runtime.ContentTypeJSON)
	return err
}

func fetch[T any](ctx context.Context, s *store, request *rest.Request, accept string) (*T, error) {
	select {
	case s.turns <- struct{}{}:
		defer func() { <-s.turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	ctx, cancel := kube.UntilAnswered(ctx, requestLimit)
	defer cancel()
	result := request.SetHeader("Accept", accept).MaxRetries(0).Do(ctx)
	body, err := result.Raw()
	if err != nil {
		return nil, result.Error()
	}
	answer := new(T)
	return answer, json.Unmarshal(body, answer)
}

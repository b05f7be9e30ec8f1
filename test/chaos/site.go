package main

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registration "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/lastcall/lastcall/test/lab"
)

// site is a lab, with what its worlds share.
type site struct {
	lab      *lab.Lab
	patience time.Duration
	nodes    cache.Store // so that waiting costs the control plane nothing
	webhook  *httptest.Server
	denials  sync.Map // of denial
	pulse    pulse
	stop     context.CancelFunc
}

// denial has the admission webhook refuse one user's writes to a resource.
type denial struct{ user, resource, subresource string }

// unneeded are controllers that would only write what no story here reads.
const unneeded = "--controllers=-root-ca-certificate-publisher-controller,-serviceaccount-token-controller"

func openSite(ctx context.Context, patience time.Duration) (*site, error) {
	// No node falls silent here but for a moment, and their heartbeats cost time.
	l, err := lab.Start(ctx, lab.Options{NodeGrace: time.Hour, ControllerManagerFlags: []string{unneeded}})
	if err != nil {
		return nil, err
	}
	s := &site{lab: l, patience: patience}
	ctx, s.stop = context.WithCancel(ctx)
	var watch cache.Controller
	s.nodes, watch = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(l.Client.CoreV1().RESTClient(), "nodes", "", fields.Everything()),
		ObjectType:    &corev1.Node{}, Handler: cache.ResourceEventHandlerFuncs{},
	})
	go watch.RunWithContext(ctx)
	go s.pulse.take(ctx, l.Client)

	s.webhook = l.ServeTLS(http.HandlerFunc(s.admit))
	_, err = l.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(ctx, &registration.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "chaos"},
		Webhooks: []registration.ValidatingWebhook{{
			Name:            "chaos.lab.lastcall.io",
			ClientConfig:    registration.WebhookClientConfig{URL: &s.webhook.URL, CABundle: l.CA},
			MatchConditions: []registration.MatchCondition{{Name: "lastcall", Expression: `request.userInfo.username.endsWith(":lastcall")`}},
			Rules: []registration.RuleWithOperations{{
				Operations: []registration.OperationType{registration.OperationAll},
				Rule:       registration.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"nodes", "pods", "pods/eviction"}},
			}},
			SideEffects: new(registration.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		}},
	}, metav1.CreateOptions{})
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *site) close() {
	s.stop()
	_ = s.webhook.Config.Close()
	_ = s.lab.Close() // only scratch files can be left
}

func (s *site) admit(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	asked := review.Request
	_, denied := s.denials.Load(denial{asked.UserInfo.Username, asked.Resource.Resource, asked.SubResource})
	review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: asked.UID, Allowed: !denied}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review)
}

// node is the Node as last seen. Do not change it.
func (s *site) node(n *lab.Node) *corev1.Node {
	if object, known, _ := s.nodes.GetByKey(n.Name); known { // a store's lookups do not fail
		return object.(*corev1.Node)
	}
	return &corev1.Node{}
}

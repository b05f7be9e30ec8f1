package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"

	admissionv1 "k8s.io/api/admission/v1"
	registration "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// placedLabel marks the pods that the placement webhook is asked about.
const placedLabel = "lab.lastcall.io/placed"

// placement puts an app's first pods on chosen nodes, as they are admitted. Their
// template says nothing of it, so the scheduler is free with their replacements.
type placement struct {
	mu    sync.Mutex
	seats map[[2]string][]string // by namespace and app: a node for each replica, "" once taken
}

func (p *placement) reserve(namespace, app string, nodes []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seats[[2]string{namespace, app}] = nodes
}

func (p *placement) take(namespace string, labels map[string]string) (node string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	seats := p.seats[[2]string{namespace, labels[AppLabel]}]
	i, err := strconv.Atoi(labels[appsv1.PodIndexLabel])
	if err != nil {
		i = slices.IndexFunc(seats, func(node string) bool { return node != "" })
	}
	if i >= 0 && i < len(seats) {
		node, seats[i] = seats[i], ""
	}
	return node
}

func (p *placement) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review struct {
		metav1.TypeMeta
		Request struct {
			admissionv1.AdmissionRequest
			Object metav1.PartialObjectMetadata `json:"object"`
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	answer := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	if node := p.take(review.Request.Namespace, review.Request.Object.Labels); node != "" {
		answer.PatchType = new(admissionv1.PatchTypeJSONPatch)
		answer.Patch = fmt.Appendf(nil, `[{"op":"add","path":"/spec/nodeName","value":%q}]`, node)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: answer})
}

func (l *Lab) startPlacement(ctx context.Context) error {
	l.placement = &placement{seats: map[[2]string][]string{}}
	server := l.ServeTLS(l.placement)
	l.onClose(func() { _ = server.Config.Close() })
	placed := map[string]string{placedLabel: "true"}
	_, err := l.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(ctx, &registration.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "lab-placement"},
		Webhooks: []registration.MutatingWebhook{{
			Name:           "placement.lab.lastcall.io",
			ClientConfig:   registration.WebhookClientConfig{URL: &server.URL, CABundle: l.CA},
			ObjectSelector: &metav1.LabelSelector{MatchLabels: placed},
			Rules: []registration.RuleWithOperations{{
				Operations: []registration.OperationType{registration.Create},
				Rule:       registration.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
			SideEffects: new(registration.SideEffectClassNone), TimeoutSeconds: new(int32(30)), AdmissionReviewVersions: []string{"v1"},
		}},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return l.until(ctx, "the placement webhook", func(ctx context.Context) error {
		l.placement.reserve(metav1.NamespaceDefault, "", []string{"probe"})
		pod, err := l.Client.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: placed},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: simulatedImage}}},
		}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && pod.Spec.NodeName == "" {
			return errors.New("it is not called yet")
		}
		return err
	})
}

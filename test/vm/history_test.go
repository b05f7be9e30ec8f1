//go:build vm

package vm

import (
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/lastcall/lastcall/test/lab"
)

// history is every version of the guest's pods. Their last statuses matter most, and
// are deleted within moments.
type history struct {
	mu   sync.Mutex
	seen []sighting
}

type sighting struct {
	at   time.Time // by the host's clock
	pod  *corev1.Pod
	gone bool
}

func watchPods(w *lab.World) *history {
	h := &history{}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(w.Client.CoreV1().RESTClient(), "pods", metav1.NamespaceAll,
			fields.OneTermEqualSelector("spec.nodeName", guestName)),
		ObjectType: &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(pod any) { h.add(pod, false) },
			UpdateFunc: func(_, pod any) { h.add(pod, false) },
			DeleteFunc: func(pod any) { h.add(pod, true) },
		},
	})
	go informer.RunWithContext(w.Context())
	return h
}

func (h *history) add(object any, gone bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if pod, ok := object.(*corev1.Pod); ok {
		h.seen = append(h.seen, sighting{time.Now(), pod, gone})
	}
}

// first finds the earliest version of a pod that passes a test.
func (h *history) first(pod *corev1.Pod, test func(*corev1.Pod) bool) (sighting, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.seen {
		if s.pod.UID == pod.UID && test(s.pod) {
			return s, true
		}
	}
	return sighting{}, false
}

func (h *history) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var text strings.Builder
	for _, s := range h.seen {
		fmt.Fprintf(&text, "%s %s %s", s.at.UTC().Format("15:04:05.000"), s.pod.Name, s.pod.Status.Phase)
		for _, fact := range []struct {
			holds bool
			name  string
		}{
			{lab.Ready(s.pod), "ready"}, {s.pod.DeletionTimestamp != nil, "terminating"}, {s.gone, "gone"},
			{s.pod.Status.Reason != "", s.pod.Status.Reason}, {disruption(s.pod) != "", disruption(s.pod)},
		} {
			if fact.holds {
				text.WriteString(" " + fact.name)
			}
		}
		if end := terminated(s.pod); end != nil {
			fmt.Fprintf(&text, " exit %d at %s", end.ExitCode, end.FinishedAt.UTC().Format(time.TimeOnly))
		}
		text.WriteString("\n")
	}
	return text.String()
}

// disruption is the reason of a pod's DisruptionTarget condition.
func disruption(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue {
			return c.Reason
		}
	}
	return ""
}

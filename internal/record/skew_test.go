package record

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/providers"
)

func TestNoticeForANodeThatJustCameUpSurvivesASlowCloudClock(t *testing.T) {
	for name, node := range map[string]*corev1.Node{"joined": up("b1", -600), "became Ready": up("b1", 0)} {
		since := upSince(node)
		for behind, heard := range map[time.Duration]bool{4 * time.Second: true, 6 * time.Second: false} {
			var r Record
			n := providers.Notice{ID: "a", Kind: providers.Preemption, Instance: "1", Issued: since.Add(-behind), Period: 30 * time.Second}
			if r.Hear(node, providers.Event{Notice: n}, since); (len(r.Notices) == 1) != heard {
				t.Errorf("stamped %s before the node %s: got %+v", behind, name, r.Notices)
			}
		}
	}
}

package account

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestARebootIsFoundThoughTheStoredTerminationIsReadAfterTheDrainHasEnded(t *testing.T) {
	node := &corev1.Node{}
	node.Status.NodeInfo.BootID = "second"
	b := &Book{Config: Config{Node: func(string) *corev1.Node { return node }}}
	for stored, want := range map[string]bool{"first": true, "second": false, "": false} {
		a := &account{started: after(0), ended: after(12), machine: machine{lastLook: taken}}
		a.spec.BootID = "second"

		b.resumeMachine(a, stored, after(13))

		if went := !a.machine.gone.IsZero(); went != want || a.machine.rebooted != want {
			t.Errorf("begun under the boot ID %q: %+v, want a reboot to be %v", stored, a.machine, want)
		}
	}
}

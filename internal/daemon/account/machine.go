package account

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/internal/kube"
	"github.com/lastcall/lastcall/internal/record"
)

// A machine that loses power tells nobody, and its pods stay Ready in the API for most of a minute.
// Its end is dated afterwards: by the cloud if that says, and otherwise by its deadline and its Lease.

// leaseRenewal is how often a kubelet renews its node's Lease, by default.
const leaseRenewal = 10 * time.Second

// machine is what is known of a machine's end.
type machine struct {
	// gone is when it went. It is zero while it is thought to run.
	gone      time.Time
	estimated bool
	// deleted says that its Node is gone too, and unreachable that only the Node's silence speaks for its end.
	deleted, unreachable bool
	rebooted             bool
	// learned is when this process came to know of its end.
	learned time.Time
	// asking says that its Lease is being read.
	asking bool
	// readySince is the Node's timestamp from before any reboot.
	readySince time.Time
	lastLook   lastLook
}

// lastLook is how far the last look at a Node has come, once its drain has ended. What befalls it later is not this drain's.
type lastLook int

const (
	notAsked lastLook = iota
	asked
	taken
)

// noteMachine looks at the Node for signs of the machine's end.
func (b *Book) noteMachine(a *account, at time.Time) {
	m, node := &a.machine, b.Node(a.spec.Node)
	before := *m
	m.deleted = node == nil || node.UID != a.spec.NodeUID
	if m.lastLook == notAsked {
		b.dateEnd(a, node, at)
	}
	if m.lastLook == notAsked && !a.ended.IsZero() {
		m.lastLook = taken
		if !m.rebooted && !m.deleted {
			m.lastLook = asked
			go b.askNode(a, a.spec.Node)
		}
	}
	a.boundEnd()
	if m.gone.IsZero() {
		m.learned = time.Time{}
	} else if m.learned.IsZero() {
		m.learned = at
	}
	if *m != before {
		a.touchWorkloads()
	}
}

// resumeMachine takes the boot ID under which an earlier drainer began. If this process began under
// another, the machine has rebooted in between, whatever its last look at the Node made of that.
func (b *Book) resumeMachine(a *account, bootID string, at time.Time) {
	if bootID != "" && bootID != a.spec.BootID {
		a.spec.BootID, a.machine.lastLook = bootID, notAsked
	}
	a.machine.readySince = time.Time{} // it may have been read under the new boot ID
	b.noteMachine(a, at)
}

// askNode reads the Node afresh, as the cloud may say that a reboot is over before a stalled watch shows it.
func (b *Book) askNode(a *account, name string) {
	ctx, cancel := context.WithTimeout(b.ctx, recallFor)
	defer cancel()
	node, err := persist(ctx, func(ctx context.Context) (*corev1.Node, error) {
		ctx, cancel := context.WithTimeout(ctx, requestLimit)
		defer cancel()
		return kube.Nodes.Get(ctx, b.Client, "", name)
	})
	b.post(func() {
		if a.machine.lastLook != asked {
			return
		}
		if err == nil && node.UID == a.spec.NodeUID && a.hasRebooted(node) {
			b.dateEnd(a, node, now())
			a.touchWorkloads()
		}
		a.machine.lastLook, a.changed = taken, true
	})
}

func (a *account) hasRebooted(node *corev1.Node) bool {
	return a.spec.BootID != "" && node.Status.NodeInfo.BootID != a.spec.BootID
}

// boundEnd moves an estimate back to before the first sign that the machine had gone, which may have been heard of late.
func (a *account) boundEnd() {
	m := &a.machine
	for _, p := range a.pods {
		var sign time.Time
		switch {
		case m.rebooted:
			sign = p.interrupted
		case m.deleted && p.unconfirmed && p.GraceSeconds == 0:
			sign = p.Withdrawn // it was deleted by force, as the pods of a Node that is gone are
		}
		if m.estimated && !sign.IsZero() {
			m.gone = earlier(m.gone, later(sign, a.started))
		}
	}
}

// backSince is when a rebooted node became Ready again, or the time given if it does not say.
func (a *account) backSince(node *corev1.Node, at time.Time) time.Time {
	ready := cluster.ReadyCondition(node).LastTransitionTime.UTC()
	if !ready.After(a.machine.readySince) || ready.Before(a.started.Add(-time.Second)) {
		return at
	}
	return later(earlier(ready.Add(halfSecond), at), a.started)
}

func (b *Book) dateEnd(a *account, node *corev1.Node, at time.Time) {
	m := &a.machine
	m.rebooted = m.rebooted || (!m.deleted && a.hasRebooted(node))
	if deleted, seen := b.deletedAt[a.spec.NodeUID]; seen {
		at = deleted
	} else if !m.deleted && m.rebooted {
		at = earlier(at, a.backSince(node, at))
	} else if !m.deleted {
		m.readySince = cluster.ReadyCondition(node).LastTransitionTime.UTC()
	}
	switch off := a.poweredOff(); {
	case !off.IsZero():
		m.gone, m.estimated, m.unreachable = off, false, false
	case m.deleted || m.rebooted:
		m.unreachable = false
		if m.gone.IsZero() && !m.asking {
			m.gone, m.estimated = a.estimateEnd(time.Time{}, at), true
		}
	case !cluster.IsUnreachable(node):
		if m.unreachable { // it was only cut off
			*m = machine{}
		}
	case m.gone.IsZero() && !m.asking:
		m.asking, m.unreachable = true, true
		noticed := earlier(at, stamp(cluster.ReadyCondition(node).LastTransitionTime.Add(time.Second)))
		go b.askLease(a, a.spec.Node, noticed)
	}
}

// poweredOff is when the cloud says that the machine was off, if it does.
func (a *account) poweredOff() time.Time {
	for _, e := range a.drain.Record.Notices {
		if e.Off {
			return local(e.Since())
		}
	}
	return time.Time{}
}

func (b *Book) askLease(a *account, node string, noticed time.Time) {
	ctx, cancel := context.WithTimeout(b.ctx, requestLimit)
	defer cancel()
	var renewed time.Time
	lease, err := kube.Leases.Get(ctx, b.Client, corev1.NamespaceNodeLease, node)
	if err == nil && lease.Spec.RenewTime != nil {
		renewed = stamp(lease.Spec.RenewTime.Time)
	}
	b.post(func() {
		if m := &a.machine; m.asking && m.gone.IsZero() {
			m.gone, m.estimated = a.estimateEnd(renewed, noticed), true
			a.touchWorkloads()
		}
		a.machine.asking, a.changed = false, true
	})
}

// estimateEnd dates the end of a machine that was known to be gone when it was noticed. renewed is
// when its kubelet last renewed its Lease, if that is known.
func (a *account) estimateEnd(renewed, noticed time.Time) time.Time {
	first, last := later(a.started, renewed), noticed
	if a.machine.deleted && a.stored != nil && !isControllers(a.stored) {
		first = later(first, a.stored.Status.Observed) // its agent was running on it then
	}
	for _, p := range a.pods {
		if p.Fate != "" && p.Gone.Before(noticed.Add(-time.Second)) {
			first = later(first, p.Gone)
		}
	}
	hasLease := !renewed.IsZero() && renewed.Before(noticed)
	if hasLease {
		last = earlier(last, renewed.Add(leaseRenewal))
	}
	deadline := local(a.spec.Notice.Deadline)
	fits := !deadline.Before(first.Add(-time.Second)) && !deadline.After(last.Add(time.Second))
	switch {
	case last.Before(first):
		return earlier(first, later(noticed, a.started))
	case fits && (hasLease || a.hasFirmDeadline()):
		return earlier(deadline, noticed)
	case hasLease:
		return stamp(first.Add(last.Sub(first) / 2))
	}
	return noticed
}

// hasFirmDeadline reports that the cloud takes the machine at its deadline, and not at some time after it.
func (a *account) hasFirmDeadline() bool {
	terms := a.drain.Terms
	returns := terms.MachineReturns || a.machine.rebooted // an adopted account has no terms
	return !terms.NotBefore && !terms.Guessed && !returns && a.spec.Notice.Kind != string(record.Drill)
}

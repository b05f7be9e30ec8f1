package account

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/lastcall/lastcall/api/v1alpha1"
	"github.com/lastcall/lastcall/internal/record"
)

// A Termination is named after the start that is written on its Node. A process that cannot write to the Node drains
// from a start of its own, and so may another. Its account is stored only if no rival has stored that drain.

const (
	// agreeWithin is how long a Termination waits for its drain's record, if writes to the Node fail.
	agreeWithin = 15 * time.Second
	// reconnectWithin is how long a process that was cut off is given to read its Node again.
	reconnectWithin = 3 * time.Second
)

// The reasons for which a claim is not followed by a write.
var (
	errRival     = errors.New("another process has stored this drain")
	errReconnect = errors.New("the node may have news")
)

// claim is what an account whose start is not on the Node must find out before its first write.
type claim struct {
	spec           v1alpha1.TerminationSpec
	name           string
	started, ended time.Time
	// early says that the API server has not yet been found to answer, while the Node stayed as it was.
	early bool
}

// claim is nil if the account may be written without one.
func (a *account) claim() *claim {
	if !a.mayHaveRival() || a.stored != nil {
		return nil
	}
	return &claim{spec: a.spec, name: a.name, started: a.started, ended: a.ended, early: a.awaitsName() && !a.reconnected}
}

// awaitsName reports a drain whose start may yet be written on the Node, by this process or another.
func (a *account) awaitsName() bool { return !a.agreed && a.ended.IsZero() && !a.machine.deleted }

func (s *store) check(ctx context.Context, c *claim) error {
	if c == nil {
		return nil
	}
	list, err := s.listFresh(ctx, labels.Set{v1alpha1.NodeLabel: v1alpha1.LabelValue(c.spec.Node)}.String())
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(list.Items, c.isRival):
		return errRival
	case c.early:
		return errReconnect
	}
	return nil
}

// isRival reports the Termination of a drain that had the same Node at the same time.
func (c *claim) isRival(t v1alpha1.Termination) bool {
	if t.Name == c.name || t.Spec.NodeUID != c.spec.NodeUID || t.Spec.Notice.Kind == string(record.Eviction) {
		return false
	}
	var started time.Time
	ended := t.Status.Observed.Add(followFor) // its drainer may not have lived to write its end
	for _, phase := range t.Status.Phases {
		switch phase.Name {
		case string(record.Draining):
			started = local(phase.Time)
		case string(record.Restored), v1alpha1.PhaseAbandoned:
			ended = phase.Time
		}
	}
	return ended.After(c.started) && (c.ended.IsZero() || started.Before(c.ended))
}

// HasRival reports that another process drains a node too, and has stored its Termination.
func (b *Book) HasRival(node string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.current[node]
	return a != nil && a.hasRival()
}

func (a *account) hasRival() bool { return a.rivalled && a.mayHaveRival() }

// mayHaveRival allows for a slow write that put this start on the Node only when another's drain of it was over.
func (a *account) mayHaveRival() bool { return !a.agreed || (a.drafted && !a.ended.IsZero()) }

// canRename is false for what an agent has stored, as it may not delete a Termination.
func (b *Book) canRename(a *account) bool { return a.stored == nil || b.OwnNode == "" }

// rename has an account stored under another name, and what it has stored so far deleted.
func (b *Book) rename(a *account, name string) {
	delete(b.accounts, a.name)
	a.name, b.accounts[name], a.agreed, a.pace.stored = name, a, false, fingerprints{}
	a.phases = nil
}

// passOn gives what was stored under a start of this process's own the name by which the next drainer will look for it.
func (b *Book) passOn(a *account) {
	node := b.Node(a.spec.Node)
	if a.agreed || a.stored == nil || !b.canRename(a) || node == nil || node.UID != a.spec.NodeUID {
		return
	}
	written, err := record.Read(node)
	name := nameOf(node, written.Started)
	if err != nil || !written.Phase.InDrain() || b.accounts[name] != nil {
		return
	}
	b.rename(a, name)
	a.agreed = true
	a.reach(v1alpha1.Phase{Name: string(record.Draining), Time: stamp(written.Started)})
}

package reconciler

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/drainer/plan"
	"github.com/lastcall/lastcall/internal/daemon/account"
)

// startAccounts is called before the Nodes are watched.
func (r *Reconciler) startAccounts() {
	r.accounts = account.Start(r.ctx, account.Config{
		Client: r.Client, Log: r.Log, Drainer: r.drainer, Self: r.Self.Name, Release: r.Release, OwnNode: r.Node, Leads: r.Leads,
		Node:    func(name string) *corev1.Node { return r.nodes.Get("", name) },
		Written: r.Notifier.Account,
	})
}

// sweepAccounts takes up the Terminations that were left open, once the Nodes are known.
func (r *Reconciler) sweepAccounts() {
	if r.DryRun {
		return
	}
	select {
	case <-r.listed:
		r.accounts.Sweep()
	case <-r.ctx.Done():
	}
}

// keepAccount tells the node's account how far its drain has come. A dry run has none.
func (n *node) keepAccount(s state, made plan.Plan) {
	if !n.r.DryRun {
		n.r.accounts.Track(account.Drain{Node: n.object(), Record: s.record.Clone(), Notice: s.decision.Notice, Terms: s.decision.Drain, Plan: made})
	}
}

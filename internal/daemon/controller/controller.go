// Package controller is the role that drains every node: one elected leader, with standbys.
// lastcall-queue plays it where there is a queue, and lastcall-controller elsewhere.
package controller

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/internal/daemon"
	"github.com/lastcall/lastcall/internal/daemon/guard"
	"github.com/lastcall/lastcall/internal/daemon/leader"
	"github.com/lastcall/lastcall/internal/daemon/metrics"
	"github.com/lastcall/lastcall/internal/daemon/reconciler"
	"github.com/lastcall/lastcall/internal/settings"
)

// Term is one replica's time as the leader.
type Term struct {
	// Config is for the reconciler that the leader starts.
	Config reconciler.Config
	// CutOff reports whether the Lease is overdue for renewal, or was within the given time.
	CutOff func(time.Duration) bool

	board *board
}

// Start returns a running reconciler, from which the guard answers until ctx ends.
func (t Term) Start(ctx context.Context) *reconciler.Reconciler {
	r := reconciler.Start(ctx, t.Config)
	t.board.running.Store(r)
	if t.board.guard != nil {
		t.board.guard.Lead(ctx, r)
	}
	return r
}

func guardConfig(g *guard.Guard, o settings.Guard) reconciler.GuardConfig {
	if g == nil {
		return reconciler.GuardConfig{}
	}
	config := reconciler.GuardConfig{IsReached: g.IsReached, MaxDelay: o.MaxDelay}
	if namespace, name, given := strings.Cut(o.Agents, "/"); given {
		config.Agents = cluster.Workload{Namespace: namespace, Kind: "DaemonSet", Name: name}
	}
	return config
}

// Role is what a program does as the controller.
type Role struct {
	HasQueue bool
	// Lead runs while this replica leads, and must last until its context ends.
	Lead func(context.Context, Term)
}

// Run takes part in the election until stop ends. A standby watches nothing.
func Run(stop context.Context, d *daemon.Daemon, role Role) error {
	b := &board{hasQueue: role.HasQueue}
	lead := func(ctx context.Context, term Term) {
		term.board = b
		metrics.Leader.Inc()
		defer metrics.Leader.Dec()
		defer metrics.Nodes.Reset()
		defer metrics.Pauses.Set(0)
		defer metrics.OpenDrains.Reset()
		role.Lead(ctx, term)
	}
	if d.DryRun { // it writes no Lease
		lead(stop, Term{Config: d.Reconciler(), CutOff: func(time.Duration) bool { return false }})
		return nil
	}

	identity := d.PodName
	if identity == "" {
		host, err := os.Hostname()
		if err != nil {
			return err
		}
		identity = host + "_" + d.Listen
	}
	election := &leader.Election{Config: d.Config, Namespace: d.PodNamespace, Release: d.Release, Identity: identity, Log: d.Log, Board: b}
	if d.Guard.Webhook != "" {
		var err error
		b.guard, err = guard.Start(stop, d.Config, d.Client, d.Guard, d.Log)
		if err != nil {
			return err
		}
	}
	election.Work = func(ctx context.Context, resign func()) {
		config := d.Reconciler()
		config.Identity, config.Leads, config.Doomed = identity, election.Leads, resign
		config.Guard = guardConfig(b.guard, d.Guard)
		lead(ctx, Term{Config: config, CutOff: election.LapsedWithin})
	}
	candidacy, withdraw := context.WithCancel(context.WithoutCancel(stop))
	defer withdraw()
	context.AfterFunc(stop, func() {
		if r := b.running.Load(); r != nil {
			r.AwaitAccounts()
		}
		withdraw()
	})
	err := election.Run(candidacy)
	withdraw()
	if r := b.running.Load(); r != nil {
		r.AwaitStop()
	}
	return err
}

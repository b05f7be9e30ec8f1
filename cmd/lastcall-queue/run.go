package main

import (
	"context"

	"github.com/lastcall/lastcall/internal/daemon"
	"github.com/lastcall/lastcall/internal/daemon/controller"
	"github.com/lastcall/lastcall/internal/daemon/intake"
	"github.com/lastcall/lastcall/internal/daemon/machines"
	"github.com/lastcall/lastcall/internal/record"
	"github.com/lastcall/lastcall/providers"
)

func (c *consumer) Run(stop context.Context, d *daemon.Daemon, ready func()) error {
	queue, err := c.open[c.Provider](stop, c.queue, d.Log)
	if err != nil {
		return err
	}
	if err := d.CheckPermissions(stop); err != nil {
		return err
	}
	ready()
	lead := func(ctx context.Context, term controller.Term) { c.lead(ctx, d, queue, term) }
	return controller.Run(stop, d, controller.Role{HasQueue: true, Lead: lead})
}

// lead reads the queue and drains nodes, until ctx ends.
func (c *consumer) lead(ctx context.Context, d *daemon.Daemon, queue providers.Queue, term controller.Term) {
	index := machines.NewIndex(machines.Config{Parse: queue.Machine, Selector: c.selector, Health: d.Health, Log: d.Log})
	defer index.Close()
	messages := intake.NewConsumer(ctx, intake.QueueConfig{
		Queue: queue, Machines: index, Health: d.Health, Log: d.Log, JoinWait: c.joinWait,
		DryRun: c.DryRun, CutOff: term.CutOff,
	})
	index.Joined = messages.Joined
	config := &term.Config
	config.Selector, config.OutOfService = c.selector, c.outOfService
	config.Holder, config.Machines = messages, index
	config.QueueID = record.QueueID(c.queue)
	r := term.Start(ctx)
	select {
	case <-r.Listed():
		messages.Run(r)
	case <-ctx.Done():
	}
}

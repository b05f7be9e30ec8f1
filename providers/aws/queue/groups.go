package queue

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lastcall/lastcall/providers"
	"github.com/lastcall/lastcall/providers/aws/hooks"
)

// Events parses a message, and gives each of our hooks the timeout that messages leave out.
func (q *queue) Events(ctx context.Context, m providers.Message) ([]providers.Event, error) {
	events, err := parse(m)
	if err != nil {
		return nil, err
	}
	events = slices.DeleteFunc(events, func(e providers.Event) bool { return e.Notice.Hold != nil && !q.Ours(hooks.Of(e.Notice).Name) })
	for i := range events {
		n := &events[i].Notice
		if n.Hold == nil {
			continue
		}
		hook := hooks.Of(*n)
		hook.Timeout = q.timeout(ctx, hook)
		n.Hold = hook.Notice().Hold
		n.Expires = n.Issued.Add(n.Hold.Limit) // a queue may keep a message for days longer than any hook waits
	}
	return events, nil
}

// leastTimeout is the shortest that AWS allows, so heartbeats at its pace keep any hook alive.
const leastTimeout = 30 * time.Second

// timeout never fails, since the hook's clock is running and the drain must start.
func (q *queue) timeout(ctx context.Context, hook hooks.Hook) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	named := func(h hooks.Hook) bool { return h.Name == hook.Name }
	all, err := q.hooksOf.get(ctx, hook.Group, q.Hooks)
	if err == nil && !slices.ContainsFunc(all, named) { // it may be newer than the list
		all, err = q.Hooks(ctx, hook.Group)
	}
	switch i := slices.IndexFunc(all, named); {
	case i >= 0:
		return all[i].Timeout
	case errors.Is(err, providers.ErrDenied):
		// Such a role may not send heartbeats either, and then this is all the time there is.
		q.warnTimeout.Do(func() {
			q.log.Warn("cannot read the lifecycle hooks' timeouts; using --assumed-hook-timeout", "timeout", q.Assumed, "error", err)
		})
		return q.Assumed
	}
	q.log.Warn("cannot read a lifecycle hook's timeout; taking it for the shortest", "group", hook.Group, "hook", hook.Name, "error", err)
	return leastTimeout
}

// Owns reports whether the hook's group has one of our Nodes, or this cluster's tag.
func (q *queue) Owns(ctx context.Context, e providers.Event, isNode func(string) bool) (bool, error) {
	name := hooks.Of(e.Notice).Group
	if name == "" {
		return false, nil
	}
	group, err := q.groups.get(ctx, name, q.Group)
	if errors.Is(err, providers.ErrDenied) {
		q.warnGroups.Do(func() {
			q.log.Warn("cannot tell whose groups are whose; hooks of instances that are no Node will time out", "error", err)
		})
		return false, nil
	}
	value, tagged := group.Tags[q.tagKey]
	return tagged && (q.tagValue == "" || value == q.tagValue) || slices.ContainsFunc(group.Instances, isNode), err
}

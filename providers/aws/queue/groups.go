package queue

import (
	"context"
	"errors"
	"slices"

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
		hook, err := q.describe(ctx, hooks.Of(*n))
		if err != nil {
			return nil, err
		}
		n.Hold = hook.Notice().Hold
		n.Expires = n.Issued.Add(n.Hold.Limit) // a queue may keep a message for days longer than any hook waits
	}
	return events, nil
}

// describe fills in a hook's timeout. It assumes one only where asking again would not
// help, since the answer goes into the record and sets the pace of the heartbeats.
func (q *queue) describe(ctx context.Context, hook hooks.Hook) (hooks.Hook, error) {
	named := func(h hooks.Hook) bool { return h.Name == hook.Name }
	all, err := q.hooksOf.get(ctx, hook.Group, q.Hooks)
	if err == nil && !slices.ContainsFunc(all, named) { // it may be newer than the list
		all, err = q.Hooks(ctx, hook.Group)
	}
	switch {
	case errors.Is(err, providers.ErrDenied):
		q.warnTimeout.Do(func() {
			q.log.Warn("Cannot read the lifecycle hooks' timeouts, so using --assumed-hook-timeout", "timeout", q.Assumed, "error", err)
		})
	case err != nil && !errors.Is(err, providers.ErrGone):
		return hook, err
	}
	hook.Timeout = q.Assumed
	if i := slices.IndexFunc(all, named); i >= 0 {
		hook.Timeout = all[i].Timeout
	}
	return hook, nil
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
			q.log.Warn("Cannot tell whose groups are whose, so hooks of instances that are no Node will time out", "error", err)
		})
		return false, nil
	}
	value, tagged := group.Tags[q.tagKey]
	return tagged && (q.tagValue == "" || value == q.tagValue) || slices.ContainsFunc(group.Instances, isNode), err
}

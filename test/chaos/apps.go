package main

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/test/lab"
)

// The kinds of workload, and their budgets.
const (
	deployment  = "Deployment"
	statefulSet = "StatefulSet"
	barePod     = "Pod"
	daemonSet   = "DaemonSet"

	none     = "no budget"
	oneByOne = "one at a time"
	shut     = "no disruption"
)

// mostDoomed is the most pods that an app has on the doomed node.
const mostDoomed = 3

type app struct {
	name, kind, budget string
	doomed, spare      int  // pods on each node
	pinned             bool // only the doomed node suits it, so a replacement finds no room
	start, stop, grace time.Duration
}

func drawApp(d dice, name string) app {
	a := app{
		name: name, kind: pick(d, deployment, deployment, deployment, deployment, statefulSet, statefulSet, barePod, daemonSet),
		budget: pick(d, none, oneByOne, shut), doomed: 1 + d.IntN(mostDoomed), spare: d.IntN(2),
		start: d.between(0, 2*time.Second), stop: d.between(0, 2*time.Second),
		grace: time.Duration(pick(d, 1, 3, 5, 30, 600)) * time.Second,
	}
	if a.grace <= 3*time.Second && d.oneIn(3) {
		a.stop = lab.Never
	}
	switch {
	case a.kind == barePod || a.kind == daemonSet:
		a.budget, a.doomed, a.spare = none, 1, 0
	case a.kind == deployment && d.oneIn(4):
		a.pinned, a.spare = true, 0
	}
	return a
}

func (a app) String() string {
	return fmt.Sprintf("%s: %s, %d+%d pods, %s, pinned %t, start %s, stop %s, grace %s",
		a.name, a.kind, a.doomed, a.spare, a.budget, a.pinned, a.start, a.stop, a.grace)
}

func (a app) replicas() int { return a.doomed + a.spare }

func (a app) create(w *lab.World, doomed, spare *lab.Node) {
	spec := lab.App{
		Name: a.name, Start: a.start, Stop: a.stop, Grace: a.grace,
		On: append(slices.Repeat(lab.On(doomed), a.doomed), slices.Repeat(lab.On(spare), a.spare)...),
	}
	if a.pinned {
		spec.Edit = func(t *corev1.PodTemplateSpec) { t.Spec.NodeSelector[corev1.LabelHostname] = doomed.Name }
	}
	switch a.kind {
	case deployment:
		w.Deployment(spec)
	case statefulSet:
		w.StatefulSet(spec)
	case barePod:
		w.Pod(spec)
	case daemonSet:
		w.DaemonSet(spec)
	}
	switch a.budget {
	case oneByOne:
		w.Budget(a.name, lab.MaxUnavailable("1"))
	case shut:
		w.Budget(a.name, lab.MinAvailable(strconv.Itoa(a.replicas())))
	}
}

package main

import (
	"slices"
	"time"
)

// What docs/drain.md promises for an app in a plan's cluster. Each answer errs towards
// promising less, as a promise that the rules do not make would be a false alarm.

// replacesFirst reports whether an app's pod can have its replacement started beside it.
func (p plan) replacesFirst(a app) bool {
	return a.kind == deployment && !p.has(podsDenied) && !p.has(secondDrainer) && !p.blocksOwnReplacement(a)
}

// blocksOwnReplacement reports whether anti-affinity can leave a replacement no node while
// the old pod runs. In the other zone only the neighbour could take it.
func (p plan) blocksOwnReplacement(a app) bool {
	return a.placement == onePerZone && (a.replicas() > 1 || a.change == scaledUp || p.neighbour != healthy || p.room == full)
}

// irreplaceable reports whether an app can come to have one Ready pod, and no way to get a second.
func (p plan) irreplaceable(a app) bool {
	ready := min(a.replicas(), a.finalReplicas())
	if p.neighbour == dead {
		ready -= a.siblings
	}
	if p.neighbour != healthy && a.placement == onePerZone {
		ready = 1
	}
	// No replacement can start beside a pinned pod, so it is not kept if the cloud or another tool waits for the drain.
	awaited := p.kind == guarded || p.kind == scaleIn || p.kind == hurriedScaleIn || (p.cloud == "azure" && p.kind != distant && p.kind != preemption)
	return ready <= 1 && (!p.replacesFirst(a) || (a.placement == pinned && awaited))
}

// movable reports whether an app's pods can all leave before their last call, once there is room.
func (p plan) movable(a app) bool {
	lostSibling := a.siblings > 0 && p.neighbour != healthy
	switch {
	case a.kind == daemonSet:
		return true
	case p.dead:
		// Nobody can confirm that a pod has stopped, so its whole grace has to pass.
		return a.budget == none && a.grace <= 5*time.Second
	case a.kind == barePod:
		return !p.returns()
	case a.finalReplicas() == 0:
		return true
	case a.placement == pinned:
		return false
	case a.placement != anywhere && (p.neighbour != healthy || p.room != roomy || a.change == scaledUp):
		return false
	case lostSibling && p.neighbour == dead && a.change == scaledDown:
		return false // the scale-down may keep the dead pod, and remove a Pending replacement
	case lostSibling && p.neighbour != doomedToo && !p.replacesFirst(a):
		return false
	case a.budget == shut && !a.operated:
		return p.replacesFirst(a) && a.change != scaledDown && (a.siblings == 0 || p.neighbour != dead)
	}
	return true
}

// needsDoomedNode reports whether some workload can run on no other node.
func (p plan) needsDoomedNode() bool {
	return slices.ContainsFunc(p.apps, func(a app) bool { return a.placement == pinned && a.kind != daemonSet && a.kind != barePod })
}

func (p plan) allMovable() bool {
	for _, a := range p.apps {
		if !p.movable(a) {
			return false
		}
	}
	return true
}

// keepsEmptyLastNode reports that the last node which takes pods has a notice, and no pod to ask an autoscaler for another.
func (p plan) keepsEmptyLastNode() bool {
	asks := func(a app) bool { return a.kind != daemonSet && a.finalReplicas() > 0 }
	return p.neighbour == doomedToo && p.room == closed && p.autoscaled && !slices.ContainsFunc(p.apps, asks)
}

// nowhereToGo reports whether no other node takes pods until a new one joins.
func (p plan) nowhereToGo() bool {
	return p.room == closed && (p.neighbour == cordoned || p.neighbour == dead)
}

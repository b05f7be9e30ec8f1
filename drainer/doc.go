// Package drainer empties a Kubernetes node by a deadline. It knows no cloud.
//
// It has two halves. [Rules.Plan] is pure: given a [Cluster], a node, a [Drain] and
// the time, it says what to do with each pod now, why, and when to look again. A
// [Drainer] keeps a Cluster current with watches and carries plans out. Nothing
// sleeps or remembers its place, so a drain can be picked up by another process at
// any moment, and two processes can drain one node.
//
// Call [Drainer.Run] to drain one node and wait, or [Drainer.Step] from a
// controller's own loop.
//
// The rules, which docs/drain.md explains:
//
//   - Pods are evicted all at once, each with the longest grace that fits.
//   - A workload with no Ready pod elsewhere keeps one here until it has.
//   - A Deployment's pod that would wait on itself gets its replacement first.
//   - Waiting ends at each pod's last call. Only then is a disruption budget
//     bypassed, and only if the machine is not coming back.
package drainer

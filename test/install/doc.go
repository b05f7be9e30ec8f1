// Package install tests what an operator installs: the chart, through the real Helm
// against the lab's control plane, and the programs as `make dist` and a clone give them.
//
// The lab's kubelets run the chart's pods as processes, with the arguments, environment
// and pod-bound token that a real kubelet would give them. Only the addresses differ:
// each is on loopback.
package install

package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastcall/lastcall/test/cloud"
	"github.com/lastcall/lastcall/test/cloud/gcp"
	"github.com/lastcall/lastcall/test/lab"
)

const (
	// warmUp rounds fill pools and tables before the first measurement.
	warmUp = 3
	// remembered is how many ended notices a Node's record keeps. After that many rounds, the oldest would be new to it.
	remembered = 32
	// keptOfRound is the KiB of a round's message IDs. A queue consumer keeps the last 10,000, to know a repeat.
	keptOfRound = 8
	// longPoll is how long the extra receivers of a burst can outlive it.
	longPoll = 22 * time.Second
	// gcPercent keeps the collector's next goal, which is all that /metrics says of the live heap, close to that.
	gcPercent = 25
)

// footprint is what a process holds on to. Memory is in KiB.
type footprint struct{ goroutines, files, heap, resident int }

// slack is how much a process may grow, beside keptOfRound. At 25 rounds that catches a
// leader which keeps one goroutine in six terminations, or 30 KiB from each.
var slack = footprint{goroutines: 10, files: 8, heap: 2048, resident: 16 * 1024}

// soak has one agent, one leader and one standby live through many terminations.
func (s *site) soak(cloudName string, seed uint64, rounds int, results *tally) func(lab.T) {
	return func(t lab.T) {
		st, d := s.newStage(t, newAccount(cloudName)), newDice(seed)
		st.launch(both, []string{fmt.Sprint("GOGC=", gcPercent)}, "--gcp-preemption-notice="+plenty.String())
		for round := range warmUp {
			st.round(d, round)
		}
		st.pass(longPoll)
		var before []footprint
		for _, p := range st.daemons {
			before = append(before, st.measure(p))
		}
		for round := 0; round < rounds && results.wantsMore(t.Context()); round++ {
			st.round(d, warmUp+round)
			results.count("seen: rounds in search of leaks, on any cloud", 1)
		}
		if len(st.Processes()) > len(st.daemons) {
			st.violated(noCrash, "a process ended, which no fault here does")
		}
		for i, p := range st.daemons {
			st.checkLeaks(p, before[i], rounds)
		}
	}
}

// round is three terminations under one fault: maintenance that is called off on the
// agent's node, and a preemption and a scale-in of new nodes.
func (s *stage) round(d dice, round int) {
	name := fmt.Sprint("round", round)
	fresh := s.Pool(name, 2)
	leaving := append(fresh, s.doomed)
	s.Deployment(lab.App{Name: name, On: leaving})
	s.Budget(name, lab.MinAvailable("3"))
	s.Settle()

	// One denial is for good: a pod that cannot be marked is not replaced first.
	passing := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool {
		return f.lasting || f.name == podsDenied || (f.name == repeated && round >= remembered)
	})
	s.schedule(episode{fault: pick(d, passing...), at: d.between(0, lead), lasts: time.Second, seed: d.Uint64()}, time.Now())
	fresh[0].Machine.Preempt(plenty)
	fresh[1].Machine.ScaleIn(plenty)
	s.doomed.Machine.Maintain(time.Now().Add(plenty))
	s.eventually(noNoticeLost, func() string {
		if slices.ContainsFunc(leaving, func(n *lab.Node) bool { return !n.Empty() }) {
			return "a node of " + name + " is not empty"
		}
		return s.noneMarked()
	})
	s.eventually(noHoldForgotten, func() string {
		if fresh[1].Machine.Hold().Result != cloud.Continued {
			return "the hold of " + name + " is not released"
		}
		return ""
	})
	s.doomed.Machine.Cancel()
	s.calm()
	s.eventually(noNoticeLost, s.unread)
	s.eventually(noNoticeLost, s.unrestored)

	s.Must(s.Client.AppsV1().Deployments(s.Namespace).Delete(s.Context(), name, metav1.DeleteOptions{}))
	s.Must(s.Client.PolicyV1().PodDisruptionBudgets(s.Namespace).Delete(s.Context(), name, metav1.DeleteOptions{}))
	s.Await("the pods of "+name+" to go", func() bool { return len(s.Pods(name)) == 0 })
	for _, n := range fresh {
		// Lastcall keeps asking Google about a VM that is still on, for minutes.
		if vm, ok := n.Machine.(*gcp.Machine); ok {
			vm.PowerOff()
		}
		n.Delete()
	}
}

// measure takes the least of several readings, over enough collections to empty every sync.Pool.
// The scrapes themselves make the garbage that brings those about.
func (s *stage) measure(p *daemon) footprint {
	least := footprint{math.MaxInt, math.MaxInt, math.MaxInt, math.MaxInt}
	collections := func() float64 { return p.Metric("go_gc_duration_seconds_count") }
	for until := collections() + 4; collections() < until; {
		files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.PID()))
		s.Must(err)
		statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.PID()))
		s.Must(err)
		var size, resident, fileBacked int
		_, err = fmt.Sscan(string(statm), &size, &resident, &fileBacked)
		s.Must(err)
		least = footprint{
			goroutines: min(least.goroutines, int(p.Metric("go_goroutines"))),
			files:      min(least.files, len(files)),
			heap:       min(least.heap, int(p.Metric("go_memstats_next_gc_bytes"))*100/(100+gcPercent)/1024),
			resident:   min(least.resident, (resident-fileBacked)*os.Getpagesize()/1024),
		}
	}
	return least
}

func (s *stage) checkLeaks(p *daemon, before footprint, rounds int) {
	var after footprint
	look := func(grown func() bool) func() string {
		return func() string {
			if after = s.measure(p); !grown() {
				return ""
			}
			s.Sleep(2 * time.Second) // a measurement is costly
			return fmt.Sprintf("%s has gone from %+v to %+v", p.Name, before, after)
		}
	}
	s.eventually(noGoroutineLeak, look(func() bool {
		return after.goroutines > before.goroutines+slack.goroutines || after.files > before.files+slack.files
	}))
	s.eventually(noMemoryLeak, look(func() bool {
		return after.heap > before.heap+slack.heap+rounds*keptOfRound || after.resident > before.resident+slack.resident
	}))
	fmt.Printf("%s, %s: from %+v to %+v\n", s.Cloud.Name(), p.Name, before, after)
}

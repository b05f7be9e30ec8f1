package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/lastcall/lastcall/test/lab"
)

const (
	margin = 2 * time.Second
	// redeliverEvery stands in for a queue's visibility timeout, which is 30 s or more.
	redeliverEvery = 4 * time.Second
)

// stage is a world with Lastcall running in it, and an agenda of things to do to it.
// All happens on the story's goroutine, between two looks at whatever it waits for.
type stage struct {
	*lab.World
	site          *site
	t             lab.T
	account       account
	doomed, spare *lab.Node

	daemons     []*daemon
	agenda      []appointment
	redelivered time.Time
	// cordonedByOthers is when somebody else made the doomed node's cordon their own.
	cordonedByOthers time.Time
}

// daemon is a program that is restarted when it ends, as kubelet would.
type daemon struct {
	*lab.Process
	pod  string // its name in the election, which outlasts a restart
	away int    // how many faults keep it down
}

type appointment struct {
	at time.Time
	do func()
}

func (s *site) newStage(t lab.T, a account) *stage {
	st := &stage{World: s.lab.World(t, a), site: s, t: t, account: a}
	st.doomed, st.spare = st.Node("doomed"), st.Node("spare")
	return st
}

// launch starts the programs of a mode, and waits until they are ready.
func (s *stage) launch(mode string, env []string, args ...string) {
	args = append(args, "--margin="+margin.String())
	var commands []lab.Command
	if mode != queueOnly {
		commands = append(commands, s.AgentCommand(s.doomed, args...))
	}
	if mode != agentOnly {
		queue := s.QueueCommand(append(args, "--join-wait=2s")...)
		commands = append(commands, queue, queue)
	}
	for _, c := range commands {
		c.Env = slices.Concat(c.Env, env)
		p := s.Start(c)
		s.daemons = append(s.daemons, &daemon{Process: p, pod: p.Name})
	}
	for _, d := range s.daemons {
		d.AwaitReady()
	}
	if mode != agentOnly {
		s.Await("a leader", func() bool { return s.leader() != nil })
	}
}

func (s *stage) at(when time.Time, do func()) {
	s.agenda = append(s.agenda, appointment{when, do})
	slices.SortStableFunc(s.agenda, func(a, b appointment) int { return a.at.Compare(b.at) })
}

// tick lets a moment pass, and does what has come due.
func (s *stage) tick() {
	pause := 100 * time.Millisecond
	if len(s.agenda) > 0 {
		pause = min(pause, time.Until(s.agenda[0].at))
	}
	s.Sleep(pause)
	for len(s.agenda) > 0 && !time.Now().Before(s.agenda[0].at) {
		next := s.agenda[0]
		s.agenda = s.agenda[1:]
		next.do()
	}
	for _, d := range s.daemons {
		if !d.Exited() || d.away > 0 {
			continue
		}
		if d.ExitCode() > 0 {
			s.violated(noCrash, "%s exited with status %d", d.Name, d.ExitCode())
		}
		d.Process = d.Restart()
	}
	if time.Since(s.redelivered) > redeliverEvery {
		s.redelivered = time.Now()
		s.account.mailbox.Redeliver()
	}
}

func (s *stage) pass(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		s.tick()
	}
}

// calm waits until every fault has ended.
func (s *stage) calm() {
	for len(s.agenda) > 0 {
		s.tick()
	}
}

// eventually waits until wrong gives "". Lastcall's time runs only once all faults have ended.
func (s *stage) eventually(invariant string, wrong func() string) {
	var waited time.Duration
	began := time.Now()
	for what := wrong(); what != ""; what = wrong() {
		if waited > s.site.patience {
			s.violated(invariant, "%s after the last fault, %s", s.site.patience, what)
		}
		if s.tick(); len(s.agenda) == 0 && s.site.pulse.brisk() {
			waited += time.Since(began)
		}
		began = time.Now()
	}
}

func (s *stage) violated(invariant, format string, args ...any) {
	node := s.site.node(s.doomed)
	s.t.Logf("--- node\n%v\n%+v", node.Annotations, node.Spec)
	s.t.Fatalf("violated %q: %s", invariant, fmt.Sprintf(format, args...))
}

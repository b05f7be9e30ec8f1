package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"

	"github.com/lastcall/lastcall/test/cloud"
)

// T is the part of *testing.T that a world needs. A world's methods end the story
// with Fatalf when they fail, so call them on the story's own goroutine.
type T interface {
	Name() string
	Context() context.Context
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

var shared func() (*Lab, error)

// Main is the TestMain of a package of lab tests. They share one lab, which starts
// when the first of them asks for it.
func Main(m interface{ Run() int }, options Options) {
	var l *Lab
	shared = sync.OnceValues(func() (_ *Lab, err error) {
		l, err = Start(context.Background(), options)
		return l, err
	})
	code := m.Run()
	if l != nil {
		if err := l.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// Shared is the lab of [Main].
func Shared(t T) *Lab {
	t.Helper()
	if shared == nil {
		t.Fatalf("this package's TestMain must call lab.Main")
	}
	l, err := shared()
	if err != nil {
		t.Fatalf("%v", err)
	}
	return l
}

// New is [Lab.World] in the lab of [Main].
func New(t T, c cloud.Cloud) *World {
	t.Helper()
	return Shared(t).World(t, c)
}

// Run plays a story outside `go test`, cleans up after it, and returns what it gave
// to Fatalf. Ending ctx ends the story at its next wait. Logf writes to log.
func Run(ctx context.Context, name string, log io.Writer, story func(T)) error {
	s := &script{ctx: ctx, name: name, log: log}
	s.play(func() { story(s) })
	for i := len(s.cleanups) - 1; i >= 0; i-- {
		s.play(s.cleanups[i])
	}
	if s.err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return s.err
}

type script struct {
	ctx  context.Context
	name string
	log  io.Writer

	mu       sync.Mutex
	err      error
	cleanups []func()
}

// play gives f a goroutine for Fatalf to end.
func (s *script) play(f func()) {
	var wg sync.WaitGroup
	wg.Go(f)
	wg.Wait()
}

func (s *script) Name() string                    { return s.name }
func (s *script) Context() context.Context        { return s.ctx }
func (s *script) Helper()                         {}
func (s *script) Logf(format string, args ...any) { fmt.Fprintf(s.log, format+"\n", args...) }

func (s *script) Fatalf(format string, args ...any) {
	s.mu.Lock()
	s.err = errors.Join(s.err, fmt.Errorf(format, args...))
	s.mu.Unlock()
	runtime.Goexit()
}

// Failed is false for a story that was interrupted: nobody wants its logs.
func (s *script) Failed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err != nil && s.ctx.Err() == nil
}

func (s *script) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

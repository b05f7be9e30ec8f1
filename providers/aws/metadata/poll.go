package metadata

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lastcall/lastcall/providers"
	"github.com/lastcall/lastcall/providers/aws/ec2"
)

// document is a source that polls one JSON document. Its absence means that all is well.
type document struct {
	service  *service
	path     string
	interval time.Duration
	parse    func([]byte) ([]providers.Notice, error)
}

func (d document) Read(ctx context.Context) ([]providers.Notice, error) {
	body, err := d.service.get(ctx, d.path)
	if errors.Is(err, errAbsent) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	notices, err := d.parse(body)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w in %q", d.path, err, ec2.Words(string(body)))
	}
	return notices, nil
}

func (d document) Wait(ctx context.Context) { tick(ctx, d.interval, nil) }

// tick waits for the next multiple of interval, or for early. The sources thus wake
// together, and waking is much of what an idle agent costs.
func tick(ctx context.Context, interval time.Duration, early <-chan struct{}) {
	select {
	case <-time.After(time.Until(time.Now().Truncate(interval).Add(interval))):
	case <-early:
	case <-ctx.Done():
	}
}

// spotOnly is a document that an on-demand instance never has, and need not poll for.
type spotOnly struct {
	document
	purchase string // how the instance was bought, once known
	asked    time.Time
}

const (
	onDemand    = "on-demand"
	askInterval = time.Minute
)

func (s *spotOnly) Read(ctx context.Context) ([]providers.Notice, error) {
	if s.purchase == onDemand {
		return nil, nil
	}
	notices, err := s.document.Read(ctx)
	// Asking comes second, so that it delays no notice. Until there is an answer, assume spot.
	if err == nil && len(notices) == 0 && s.purchase == "" && time.Since(s.asked) > askInterval {
		s.asked = time.Now()
		s.purchase, _ = s.service.word(ctx, "instance-life-cycle")
	}
	return notices, err
}

func (s *spotOnly) Wait(ctx context.Context) {
	if s.purchase == onDemand {
		tick(ctx, slowInterval, nil)
	} else {
		s.document.Wait(ctx)
	}
}

package metadata

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/lastcall/lastcall/providers"
	"github.com/lastcall/lastcall/providers/azure"
)

func (s *service) Extend(context.Context, string, providers.Notice) error {
	return errors.New("a scheduled event cannot be put off")
}

// Release approves an event. It reads the document afresh rather than believe the
// notice, since the service would let this VM start a neighbour's event too.
func (s *service) Release(ctx context.Context, _ string, n providers.Notice, outcome providers.Outcome) error {
	if outcome != providers.Continue {
		return nil
	}
	self, err := s.self(ctx)
	if err != nil {
		return err
	}
	events, err := s.events(ctx)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(events, func(e azure.Event) bool { return e.ID() == n.ID && e.Status() == azure.Scheduled })
	if at < 0 {
		return providers.ErrGone
	}
	if !slices.Equal(events[at].Names(), []string{self.Name}) {
		return fmt.Errorf("%w: approving event %s would start it on other VMs", providers.ErrDenied, n.ID)
	}
	return s.approve(ctx, events[at].EventID)
}

func (s *service) approve(ctx context.Context, eventID string) error {
	body, err := json.Marshal(map[string][]map[string]string{"StartRequests": {{"EventId": eventID}}})
	if err != nil {
		return err
	}
	reply, err := s.client.Post(ctx, eventsPath+*s.version.Load(), body, readTimeout)
	if err != nil {
		return err
	}
	if reply.Status != http.StatusOK {
		return reply.Unexpected()
	}
	// The answer has no set body, so only a read can tell the service from something in its place.
	_, err = s.events(ctx)
	return err
}

// Package metadata hears Compute Engine through a VM's metadata server. Each of
// four keys is a source, and each source waits with a long poll.
//
// It does not use cloud.google.com/go/compute/metadata. That library's endpoint is
// set for the whole process, it exposes no ETag, and its long poll has no timeout,
// hides errors and ends for good at a 404, which is how two of the keys say "nothing".
package metadata

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/lastcall/lastcall/providers"
	"github.com/lastcall/lastcall/providers/gcp"
	"github.com/lastcall/lastcall/providers/internal/linklocal"
)

// Cloud is Google Cloud's row in the agent's table.
var Cloud = providers.MetadataCloud{
	Name:   gcp.Name,
	Scheme: gcp.Scheme,
	Flags: func(flags *pflag.FlagSet) providers.OpenMetadata {
		preemption := gcp.PreemptionFlag(flags)
		return func(_ context.Context, c providers.MetadataConfig) (providers.Metadata, error) {
			return open(c, *preemption)
		}
	},
}

const (
	prefix      = "/computeMetadata/v1/instance/"
	readTimeout = 3 * time.Second
)

type server struct {
	client     *linklocal.Client
	machine    string
	preemption gcp.PreemptionNotice
}

func open(c providers.MetadataConfig, preemption gcp.PreemptionNotice) (providers.Metadata, error) {
	if err := preemption.Check(); err != nil {
		return nil, err
	}
	client, err := linklocal.New(cmp.Or(c.URL, defaultURL()), http.Header{"Metadata-Flavor": {"Google"}})
	if err != nil {
		return nil, err
	}
	s := &server{client: client, preemption: preemption}
	// The server speaks only of this machine, so a Node with some other providerID is served too.
	if machine, err := gcp.ParseProviderID(c.ProviderID); err == nil {
		s.machine = machine.String()
	}
	return s, nil
}

// defaultURL honours the variable that all of Google's libraries do.
func defaultURL() string {
	if host := os.Getenv("GCE_METADATA_HOST"); host != "" {
		return "http://" + host
	}
	return linklocal.Address
}

func (s *server) Machine() string { return s.machine }

func (s *server) Instance(ctx context.Context) (string, error) {
	reply, err := s.get(ctx, "id")
	if err != nil {
		return "", err
	}
	if reply.Status != http.StatusOK || !gcp.IsInstanceID(string(reply.Body)) {
		return "", reply.Unexpected()
	}
	return string(reply.Body), nil
}

func (s *server) Sources() map[string]providers.Source {
	return map[string]providers.Source{
		"preempted":            &key{server: s, name: "preempted", parse: s.preempted},
		"maintenance-event":    &key{server: s, name: "maintenance-event", parse: s.maintenanceEvent},
		"upcoming-maintenance": &key{server: s, name: "upcoming-maintenance?alt=json", parse: s.upcoming},
		"shutdown-details":     &key{server: s, name: "shutdown-details/stop-state", parse: s.stopState},
	}
}

func (s *server) Extend(context.Context, string, providers.Notice) error {
	return errors.New("a graceful shutdown cannot be extended")
}

// Release is left to lastcall-queue: it takes the right to stop and delete VMs, which no node should have.
func (s *server) Release(context.Context, string, providers.Notice, providers.Outcome) error {
	return fmt.Errorf("%w: only lastcall-queue ends a graceful shutdown early", providers.ErrDenied)
}

func (s *server) get(ctx context.Context, name string) (linklocal.Reply, error) {
	return s.client.Get(ctx, prefix+name, readTimeout)
}

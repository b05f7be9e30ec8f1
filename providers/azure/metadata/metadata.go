// Package metadata hears Azure through the Scheduled Events of a VM's instance
// metadata service, which has no long poll and no client in Azure's SDK.
//
// The document lists the events of the VM's neighbours too, and one approval
// starts an event on every VM that it lists. So events are matched by whole name,
// and only one that lists this VM alone is ever approved.
package metadata

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"

	"github.com/lastcall/lastcall/providers"
	"github.com/lastcall/lastcall/providers/azure"
	"github.com/lastcall/lastcall/providers/internal/linklocal"
)

// Cloud is Azure's row in the agent's table.
var Cloud = providers.MetadataCloud{
	Name:   azure.Name,
	Scheme: azure.Name,
	Flags:  func(*pflag.FlagSet) providers.OpenMetadata { return open },
}

const readTimeout = 5 * time.Second

var valueForm = regexp.MustCompile(`^[\w.-]{1,128}$`)

type service struct {
	client *linklocal.Client
	// machine is nil until the service has been asked, if the Node has no providerID.
	machine atomic.Pointer[azure.Machine]
	// version is the api-version that has worked, and nil until one has.
	version atomic.Pointer[string]
}

func open(_ context.Context, c providers.MetadataConfig) (providers.Metadata, error) {
	client, err := linklocal.New(cmp.Or(c.URL, linklocal.Address), http.Header{"Metadata": {"true"}})
	if err != nil {
		return nil, err
	}
	s := &service{client: client}
	// Some distributions set a providerID of their own, which says nothing of the VM.
	if strings.HasPrefix(c.ProviderID, azure.Name+"://") {
		machine, err := azure.ParseProviderID(c.ProviderID)
		if err != nil {
			return nil, err
		}
		s.machine.Store(&machine)
	}
	return s, nil
}

func (s *service) Machine() string {
	if m := s.machine.Load(); m != nil {
		return m.String()
	}
	return ""
}

func (s *service) Instance(ctx context.Context) (string, error) { return s.compute(ctx, "vmId") }

func (s *service) Sources() map[string]providers.Source {
	return map[string]providers.Source{"scheduled-events": &source{service: s}}
}

// self is this VM.
func (s *service) self(ctx context.Context) (azure.Machine, error) {
	if m := s.machine.Load(); m != nil {
		return *m, nil
	}
	name, err := s.compute(ctx, "name")
	if err != nil {
		return azure.Machine{}, err
	}
	// Events list bare names, so the rest is not needed here.
	m := azure.Machine{Name: name}
	s.machine.Store(&m)
	return m, nil
}

// compute reads one fact about the VM.
func (s *service) compute(ctx context.Context, field string) (string, error) {
	reply, err := s.client.Get(ctx, "/metadata/instance/compute/"+field+"?api-version=2021-02-01&format=text", readTimeout)
	if err != nil {
		return "", withHint(err)
	}
	if reply.Status != http.StatusOK || !valueForm.Match(reply.Body) {
		return "", refused(reply)
	}
	return strings.ToLower(string(reply.Body)), nil
}

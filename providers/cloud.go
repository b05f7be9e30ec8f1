package providers

import (
	"context"
	"log/slog"

	"github.com/spf13/pflag"
)

// MetadataCloud is one row of the agent's table of clouds.
type MetadataCloud struct {
	Name   string // the value of --provider
	Scheme string // what precedes "://" in spec.providerID
	// Flags adds this cloud's own settings, and returns the function that uses them.
	Flags func(*pflag.FlagSet) OpenMetadata
}

// OpenMetadata makes no request, so it fails only over a wrong setting.
type OpenMetadata func(ctx context.Context, c MetadataConfig) (Metadata, error)

// MetadataConfig is what every cloud's metadata provider is told.
type MetadataConfig struct {
	URL        string // scheme and host; empty for the cloud's own address
	ProviderID string // empty if --provider was given and the Node has none
	Log        *slog.Logger
}

// QueueCloud is one row of the queue consumer's table of clouds.
type QueueCloud struct {
	Name string // the value of --provider
	// Claims reports whether the value of --queue has this cloud's form.
	Claims func(queue string) bool
	// Flags adds this cloud's own settings, and returns the function that uses them.
	Flags func(*pflag.FlagSet) OpenQueue
}

// OpenQueue makes no request, so it fails only over a wrong setting.
// What it starts ends with ctx.
type OpenQueue func(ctx context.Context, queue string, log *slog.Logger) (Queue, error)

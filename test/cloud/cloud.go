// Package cloud is what the mock clouds have in common, so that one story can be
// played on each. The mocks, in the folders below, speak their cloud's wire
// protocol on loopback and know nothing of Kubernetes.
package cloud

import "time"

// Cloud is one mock account, with one queue.
type Cloud interface {
	// Name is "aws", "gcp" or "azure".
	Name() string
	// Launch starts a spot machine in this cluster's group.
	Launch(name string) Machine
	// Queue is the value for --queue.
	Queue() string
	// Env aims every endpoint of the cloud's SDK at the mock, gives it dummy
	// credentials and turns off its fallback to the real metadata address.
	Env() []string
	// Send puts a raw message on the queue.
	Send(body string)
	// Backlog counts the messages that are not yet acknowledged.
	Backlog() int
	// SetFault breaks the queue and the cloud's API, until it is set to Healthy.
	SetFault(Fault)
	// SetDelivery changes how later announcements reach the queue.
	SetDelivery(Delivery)
	Close()
}

// Machine is one mock machine. Each announcement appears in its metadata and on the queue.
type Machine interface {
	ProviderID() string
	// MetadataURL is the value for --metadata-url.
	MetadataURL() string

	// Preempt announces a reclaim, and returns when the machine will go.
	// The caller powers the node off then.
	Preempt(notice time.Duration) time.Time
	// ScaleIn announces a removal that waits for an answer, for timeout at most
	// (on AWS, after each heartbeat).
	ScaleIn(timeout time.Duration)
	// Maintain announces a reboot that starts no sooner than at.
	Maintain(at time.Time)
	// Cancel calls the maintenance off.
	Cancel()
	// Pause announces a stall that loses nothing.
	Pause()
	// Repeat puts this machine's messages so far on the queue again.
	Repeat()

	// Released is closed when the cloud stops waiting for the machine.
	Released() <-chan struct{}
	// Hold is the history of the machine's hold so far.
	Hold() HoldLog
	// SetFault breaks the metadata service, until it is set to Healthy.
	SetFault(Fault)
}

// HoldLog is what the cloud saw of a hold.
type HoldLog struct {
	Heartbeats []time.Time
	// Result is "" while the cloud waits, then Continued, Abandoned or TimedOut.
	Result string
	Ended  time.Time
}

// How a hold can end.
const (
	Continued = "continued"
	Abandoned = "abandoned"
	TimedOut  = "timed out"
)

// Fault is a way for a mock to misbehave.
type Fault int

// The faults.
const (
	Healthy   Fault = iota
	Down            // connections are dropped
	Failing         // 503, with an error page
	Throttled       // the cloud's own way to say "slow down"
	Garbled         // 200, with a body that is not what was asked for
	Empty           // 200, with no body
	Huge            // 200, with a body of several MiB
)

// Delivery is how a queue mistreats messages. The zero value delivers each once, at once.
type Delivery struct {
	Copies int           // extra deliveries of each message
	Delay  time.Duration // the most by which each copy is held back, which reorders them
	Seed   uint64
}

package record

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// DrainerAnnotation holds a [Drainer] as JSON, while a node has a notice. It is not part of the
// record, because an agent of the first release would drop it each time that it wrote that.
const DrainerAnnotation = "lastcall.io/drainer"

// Drainer says who drains a node. A process takes a drain up by writing itself here, and as that
// write is guarded by the Node's resourceVersion, only one can.
type Drainer struct {
	// Release is the namespace and name of the release that looks after the node. An agent writes
	// it with the notice, which offers the drain to that release's controller.
	Release string `json:"release"`
	// Role is empty until someone has taken the drain up. Name is a controller's name in its Lease.
	Role Role   `json:"role,omitempty"`
	Name string `json:"name,omitempty"`
	// Skew is how far the cloud's clock is ahead of the API server's, if they disagree. Only a process that hears the cloud
	// can then read the deadline. An agent that restarts while the cloud does not answer goes by this value.
	Skew time.Duration `json:"skew,omitempty"`
	// Result tells a process that keeps a hold, and does not drain, that it may answer.
	Result DrainResult `json:"result,omitempty"`
}

// Role is the part that a process plays.
type Role string

// The roles. The controller is the elected leader of lastcall-controller or of lastcall-queue.
const (
	Agent      Role = "agent"
	Controller Role = "controller"
)

// DrainResult is how a drain ended. It is empty while it goes on.
type DrainResult string

// The results of a drain.
const (
	Complete   DrainResult = "complete"
	Incomplete DrainResult = "incomplete" // the time ran out with pods left
)

// DrainerOf is zero for a node whose annotation is missing or unreadable.
func DrainerOf(node *corev1.Node) Drainer {
	var d Drainer
	err := json.Unmarshal([]byte(node.Annotations[DrainerAnnotation]), &d)
	if err != nil {
		return Drainer{}
	}
	return d
}

// Is reports whether two values name the same process.
func (d Drainer) Is(other Drainer) bool {
	return d.Release == other.Release && d.Role == other.Role && d.Name == other.Name
}

func (d Drainer) put(node *corev1.Node) error {
	if d == (Drainer{}) {
		delete(node.Annotations, DrainerAnnotation)
		return nil
	}
	if d == DrainerOf(node) { // a later release may have written more than this one reads
		return nil
	}
	text, err := json.Marshal(d)
	node.Annotations[DrainerAnnotation] = string(text)
	return err
}

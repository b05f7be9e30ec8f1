package queue

import (
	"cmp"
	"encoding/json"
	"regexp"
	"time"

	"github.com/lastcall/lastcall/providers"
	"github.com/lastcall/lastcall/providers/gcp"
	"github.com/lastcall/lastcall/providers/internal/unusable"
)

// entry is an audit log entry about one VM.
type entry struct {
	method   string
	machine  gcp.Machine
	instance string
	at       time.Time
	last     bool // its operation is complete
	message  string
	window   gcp.Window
}

var resourceForm = regexp.MustCompile(`projects/([^/]+)/zones/([^/]+)/instances/([^/]+)$`)

// parseEntry fails only with an UnusableError.
func parseEntry(m providers.Message) (entry, error) {
	if err := unusable.CheckSize(m.Body); err != nil {
		return entry{}, err
	}
	var raw struct {
		Timestamp    string
		Operation    struct{ Last bool }
		ProtoPayload struct {
			MethodName, ResourceName string
			Status                   struct{ Message string }
			Metadata                 gcp.Window
		}
		Resource struct {
			Labels struct {
				Project  string `json:"project_id"`
				Instance string `json:"instance_id"`
			}
		}
	}
	if err := json.Unmarshal(m.Body, &raw); err != nil {
		return entry{}, unusable.Errorf(providers.Unreadable, "%w", err)
	}
	payload, labels := raw.ProtoPayload, raw.Resource.Labels
	if methods[payload.MethodName] == nil {
		return entry{}, unusable.Errorf(providers.Unknown, "protoPayload.methodName is %.80q", payload.MethodName)
	}
	parts := resourceForm.FindStringSubmatch(payload.ResourceName)
	if parts == nil {
		return entry{}, unusable.Errorf(providers.Unreadable, "protoPayload.resourceName %.200q is no VM", payload.ResourceName)
	}
	// The resource's name may hold the project's number, where a providerID holds its ID.
	machine, err := gcp.ParseMachine(cmp.Or(labels.Project, parts[1]) + "/" + parts[2] + "/" + parts[3])
	if err != nil {
		return entry{}, unusable.Errorf(providers.Unreadable, "%w", err)
	}
	if !gcp.IsInstanceID(labels.Instance) {
		return entry{}, unusable.Errorf(providers.Unreadable, "resource.labels.instance_id is not a number")
	}
	return entry{
		method: payload.MethodName, machine: machine, instance: labels.Instance,
		at:   cmp.Or(gcp.Time(raw.Timestamp), m.Sent),
		last: raw.Operation.Last, message: payload.Status.Message, window: payload.Metadata,
	}, nil
}

// Package azure is what Scheduled Events have in common in instance metadata and in
// Event Grid: how a machine is named, and which notice an event becomes. The
// packages below it, metadata and queue, do the listening.
//
// Azure spells one name in different letter case in different places, so every
// name and ID here is in lower case.
package azure

import (
	"fmt"
	"regexp"
	"strings"
)

// Name is this cloud's value of --provider, and precedes "://" in the providerID of its nodes.
const Name = "azure"

// segment is one part of a resource ID. It cannot be "." or "..".
const segment = `([^/\s]*[^/\s.])`

// maxID is well beyond any ID that Azure makes. Bounding each segment in the patterns instead
// would cost every agent most of a MiB.
const maxID = 1024

var (
	machineForm  = regexp.MustCompile(`^` + segment + `/` + segment + `/` + segment + `$`)
	resourceForm = regexp.MustCompile(`^/subscriptions/` + segment + `/resourcegroups/` + segment +
		`/providers/microsoft\.compute/` + segment + `/` + segment + `(/.*)?$`)
	memberForm = regexp.MustCompile(`^/virtualmachines/(?:([0-9]+)|` + segment + `)$`)
)

// The types of resource that a machine can be named by.
const (
	VirtualMachines = "virtualmachines"
	ScaleSets       = "virtualmachinescalesets"
)

// Machine is a VM. Its Name is the one in an event's Resources: in a Uniform scale
// set that is "SET_10", although the node's is "SET00000a".
type Machine struct{ Subscription, Group, Name string }

func (m Machine) String() string { return m.Subscription + "/" + m.Group + "/" + m.Name }

// ParseMachine reads what String writes.
func ParseMachine(s string) (Machine, error) {
	parts := machineForm.FindStringSubmatch(strings.ToLower(s))
	if parts == nil || len(s) > maxID {
		return Machine{}, fmt.Errorf("machine %.200q: want SUBSCRIPTION/GROUP/NAME", s)
	}
	return Machine{Subscription: parts[1], Group: parts[2], Name: parts[3]}, nil
}

// Resource is the ID of something under Microsoft.Compute.
type Resource struct {
	Subscription, Group, Type, Name string
	Below                           string // the rest of the ID, from its slash
}

// ParseResource reports false for any other ID.
func ParseResource(id string) (Resource, bool) {
	parts := resourceForm.FindStringSubmatch(strings.ToLower(id))
	if parts == nil || len(id) > maxID {
		return Resource{}, false
	}
	return Resource{Subscription: parts[1], Group: parts[2], Type: parts[3], Name: parts[4], Below: parts[5]}, true
}

// ParseProviderID reads the providerID of a standalone VM, or of one in either sort of scale set.
func ParseProviderID(id string) (Machine, error) {
	rest, ours := strings.CutPrefix(id, Name+"://")
	if r, ok := ParseResource(rest); ours && ok {
		member := memberForm.FindStringSubmatch(r.Below)
		switch {
		case r.Type == VirtualMachines && r.Below == "":
			return Machine{r.Subscription, r.Group, r.Name}, nil
		case r.Type == ScaleSets && member != nil && member[1] != "":
			return ParseMachine(Machine{r.Subscription, r.Group, r.Name + "_" + member[1]}.String())
		case r.Type == ScaleSets && member != nil:
			return Machine{r.Subscription, r.Group, member[2]}, nil
		}
	}
	return Machine{}, fmt.Errorf("providerID %.300q: want azure:///subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Compute/ "+
		"and then virtualMachines/NAME or virtualMachineScaleSets/SET/virtualMachines/NUMBER", id)
}

// Package gcp is what Compute Engine's metadata server and its audit log have in
// common: how a machine is named, and which notice each announcement becomes.
// The packages below it, metadata and queue, do the listening.
//
// Google gives its events no name that both feeds share, and a machine has at most
// one of each sort at a time, so a notice's ID is simply its sort.
package gcp

import (
	"fmt"
	"regexp"
	"strings"
)

// Name is this cloud's value of --provider.
const Name = "gcp"

// Scheme precedes "://" in the providerID of its nodes.
const Scheme = "gce"

// A project's ID may have a domain in front, as in "example.com:shop".
var machineForm = regexp.MustCompile(`^([a-z0-9][a-z0-9.:-]{0,127})/([a-z0-9-]{1,63})/([a-z0-9-]{1,63})$`)

var instanceForm = regexp.MustCompile(`^[0-9]{1,20}$`)

// Machine is a VM's name, which a replacement may inherit. Each part is safe in a URL's path.
type Machine struct{ Project, Zone, Name string }

// ParseMachine reads "PROJECT/ZONE/NAME".
func ParseMachine(s string) (Machine, error) {
	parts := machineForm.FindStringSubmatch(s)
	if parts == nil {
		return Machine{}, fmt.Errorf("machine %.200q: want PROJECT/ZONE/NAME", s)
	}
	return Machine{Project: parts[1], Zone: parts[2], Name: parts[3]}, nil
}

// ParseProviderID reads "gce://PROJECT/ZONE/NAME".
func ParseProviderID(id string) (Machine, error) {
	rest, ours := strings.CutPrefix(id, Scheme+"://")
	machine, err := ParseMachine(rest)
	if !ours || err != nil {
		return Machine{}, fmt.Errorf("providerID %.200q: want %s://PROJECT/ZONE/NAME", id, Scheme)
	}
	return machine, nil
}

func (m Machine) String() string { return m.Project + "/" + m.Zone + "/" + m.Name }

// IsInstanceID reports whether s has the form of the number that a replacement does not inherit.
func IsInstanceID(s string) bool { return instanceForm.MatchString(s) }

package gcp

import (
	"net/url"
	"path"
	"testing"
)

func FuzzProviderID(f *testing.F) {
	f.Add("gce://shop/us-central1-a/vm-1")
	f.Add("gce://example.com:shop/z/vm")
	f.Fuzz(func(t *testing.T, id string) {
		m, err := ParseProviderID(id)
		if err != nil {
			return
		}
		if Scheme+"://"+m.String() != id {
			t.Errorf("%q reads as %+v", id, m)
		}
		want := "/projects/" + m.Project + "/zones/" + m.Zone + "/instances/" + m.Name
		if u, err := url.Parse(want); err != nil || path.Clean(u.Path) != want {
			t.Errorf("%+v is not safe in a path: %v, %v", m, u, err)
		}
	})
}

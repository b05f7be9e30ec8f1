package ec2

import (
	"net/url"
	"strings"
	"testing"
)

func FuzzProviderID(f *testing.F) {
	f.Add("aws:///us-east-1a/i-0123456789abcdef0")
	f.Add("aws:///us-east-1a/0123-4567/fargate-ip-10-0-0-1.ec2.internal")
	f.Fuzz(func(t *testing.T, providerID string) {
		id, ok := Instance(providerID)
		part := strings.HasPrefix(providerID, "aws://") && strings.HasSuffix(providerID, "/"+id)
		if ok != (id != "") || (ok && !part) {
			t.Fatalf("got %q, %t", id, ok)
		}
		if again, _ := Instance("aws:///zone/" + id); again != id || url.QueryEscape(id) != id {
			t.Errorf("%q reads back as %q, or is not safe in a request", id, again)
		}
	})
}

package queue

import (
	"net/url"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
)

// The URLs are only parsed.
func FuzzResourceManager(f *testing.F) {
	f.Add("account.queue.core.usgovcloudapi.net", "")
	f.Add("127.0.0.1", "https://127.0.0.1:8443/")
	f.Add("", "https://:443")
	f.Add("", "https://a?")
	f.Add("", "https://a#")
	f.Fuzz(func(t *testing.T, host, manager string) {
		where, err := cloudOf(host, manager)
		if err != nil {
			return
		}
		service := where.Services[cloud.ResourceManager]
		u, err := url.Parse(service.Endpoint + "/path?a=b")
		if err != nil || u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "a=b" || service.Audience == "" {
			t.Errorf("no request can be made of %+v: %v", service, err)
		}
	})
}

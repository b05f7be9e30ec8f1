package queue

import (
	"net/url"
	"slices"
	"strings"
	"testing"
)

// The URL is only parsed.
func FuzzQueueURL(f *testing.F) {
	f.Add("https://sqs.us-east-1.amazonaws.com/123456789012/lastcall")
	f.Add("https://vpce-1.sqs-fips.us-gov-west-1.vpce.amazonaws.com/123456789012/a.fifo")
	f.Add("http://127.0.0.1:9324/123456789012/a")
	f.Add("https://us-east-1.a@b/123456789012/a")
	f.Add("HTTPS://sqs.us-east-1.amazonaws.com/123456789012/a")
	f.Fuzz(func(t *testing.T, text string) {
		if !isQueueURL(text) {
			return
		}
		u, _ := url.Parse(text)
		region := regionOf(text)
		if region != "" && !slices.Contains(strings.Split(u.Hostname(), "."), region) {
			t.Errorf("the region %q is no part of the host %q", region, u.Hostname())
		}
		if plain := u.Scheme + "://" + u.Host + u.Path; regionOf(plain) != region {
			t.Errorf("the region is %q, but %q for %s", region, regionOf(plain), plain)
		}
	})
}

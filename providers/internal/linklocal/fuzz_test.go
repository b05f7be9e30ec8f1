package linklocal

import (
	"net/url"
	"testing"
)

// The URL is only parsed.
func FuzzBase(f *testing.F) {
	f.Add("http://127.0.0.1:8080/")
	f.Add("https://[::1]")
	f.Add("http://:80")
	f.Fuzz(func(t *testing.T, base string) {
		c, err := New(base, nil)
		if err != nil {
			return
		}
		u, err := url.Parse(c.Base() + "/key?a=b")
		if err != nil || u.Hostname() == "" || u.User != nil || u.RequestURI() != "/key?a=b" {
			t.Errorf("%q and a path make %#v, %v", base, u, err)
		}
	})
}

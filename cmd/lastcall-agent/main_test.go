package main

import "testing"

// The URLs are only parsed.
func TestTheMetadataURLIsASchemeAndAHost(t *testing.T) {
	for url, fits := range map[string]bool{
		"http://127.0.0.1:1338/": true, "https://[::1]": true,
		"127.0.0.1": false, "http://:1338": false, "http://127.0.0.1/latest": false, "http://127.0.0.1?": false, "http://127.0.0.1#a": false,
	} {
		if err := (&agent{node: "n", metadataURL: url}).Check(); fits != (err == nil) {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

package provider

import "testing"

func TestACredentialGoesInClearOnlyToLoopback(t *testing.T) {
	for address, isAllowed := range map[string]bool{
		"https://api.example.test/v2": true, "http://127.0.0.1:8/": true, "http://[::1]:8": true, "http://localhost:8": true,
		"http://api.example.test": false, "http://127.0.0.1.example.test": false, "http://127.0.0.1@example.test": false,
		"https://me:pw@example.test": false, "example.test": false, "https://example.test?a": false,
	} {
		if _, err := URLFrom(func(string) string { return address }, "URL"); (err == nil) != isAllowed {
			t.Errorf("%s: %v", address, err)
		}
	}
}

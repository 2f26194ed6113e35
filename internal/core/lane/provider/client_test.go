package provider

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestACredentialFollowsNoRedirect(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		t.Errorf("a redirect was followed, with the key %q", request.Header.Get("X-API-Key"))
	}))
	defer elsewhere.Close()
	client := NewClient("Provider", "box", "canary")
	defer client.Close()
	for _, status := range []int{301, 302, 303, 307, 308} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			provider := httptest.NewServer(http.RedirectHandler(elsewhere.URL, status))
			defer provider.Close()
			request, _ := http.NewRequest(http.MethodPost, provider.URL, strings.NewReader("{}"))
			request.Header.Set("X-API-Key", "canary")
			reply, err := client.Send(request, "list sandboxes")
			if err != nil || reply.Status != status {
				t.Fatalf("got HTTP %d, %v", reply.Status, err)
			}
			if err := client.Unexpected(reply, "list sandboxes", ""); !strings.Contains(err.Message, "redirect") {
				t.Errorf("the error hides the cause: %v", err)
			}
		})
	}
}

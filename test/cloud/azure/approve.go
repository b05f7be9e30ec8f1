package azure

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/test/cloud"
)

// acknowledge is Resource Manager's way to approve. It knows an event only under its own ID.
func (c *Cloud) acknowledge(w http.ResponseWriter, r *http.Request) {
	fail := func(status int, code string) { cloud.Fields{"error": cloud.Fields{"code": code}}.Write(w, status) }
	switch {
	case !bears(r, "https://management."):
		fail(http.StatusUnauthorized, "InvalidAuthenticationToken")
	case r.Method != http.MethodPost || r.FormValue("api-version") != "2023-10-01-preview":
		fail(http.StatusBadRequest, "InvalidApiVersionParameter")
	case c.denies("acknowledge"):
		fail(http.StatusForbidden, "AuthorizationFailed")
	case !c.approve(func(e *Event) bool { return strings.EqualFold(r.URL.Path, e.resourceID()+"/acknowledge") }):
		fail(http.StatusNotFound, "InvalidScheduledEventId")
	default:
		cloud.Fields{"value": "Successfully approved"}.Write(w, http.StatusOK)
	}
}

// startRequests is instance metadata's way to approve. Any VM can approve any event that it sees.
func (c *Cloud) startRequests(w http.ResponseWriter, r *http.Request) {
	var body struct {
		StartRequests []struct {
			EventID string `json:"EventId"`
		}
	}
	ok := json.NewDecoder(r.Body).Decode(&body) == nil && len(body.StartRequests) > 0
	for _, request := range body.StartRequests {
		ok = c.approve(func(e *Event) bool { return e.id == request.EventID }) && ok
	}
	if !ok {
		w.WriteHeader(http.StatusBadRequest)
	}
}

func (c *Cloud) approve(match func(*Event) bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := slices.IndexFunc(c.events, match)
	if at >= 0 {
		c.events[at].approvals++
		c.events[at].start(cloud.Continued)
	}
	return at >= 0
}

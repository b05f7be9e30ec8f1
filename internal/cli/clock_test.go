package cli

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

type dated time.Duration

func (ahead dated) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{Header: http.Header{"Date": {time.Now().Add(time.Duration(ahead)).UTC().Format(http.TimeFormat)}}}, nil
}

func TestClockFollowsTheServerOnlyWhereItIsWrong(t *testing.T) {
	for _, ahead := range []time.Duration{0, 2 * time.Minute, -time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(400 * time.Millisecond)
			var c clock
			if _, err := (listening{dated(ahead), &c}).RoundTrip(httptest.NewRequest(http.MethodGet, "/", nil)); err != nil {
				t.Fatal(err)
			}
			if offset := time.Until(c.now()); (offset-ahead).Abs() > time.Second || (ahead == 0 && offset != 0) {
				t.Errorf("the server is %s ahead, and the clock %s", ahead, offset)
			}
		})
	}
}

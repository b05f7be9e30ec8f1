package cli

import (
	"net/http"
	"sync/atomic"
	"time"
)

// clock tells the cluster's time. A drill's deadline is read by other machines, and one
// set by a laptop that is two minutes slow would leave every pod one second of grace.
type clock struct{ offset atomic.Int64 }

func (c *clock) now() time.Time { return time.Now().Add(time.Duration(c.offset.Load())) }

// listening sets a clock by the Date of the API server's answers.
type listening struct {
	next  http.RoundTripper
	clock *clock
}

func (l listening) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := time.Now()
	response, err := l.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	// The answer was dated, in whole seconds, at some moment since. Correct only what that proves wrong.
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		least, most := time.Until(date), date.Add(time.Second).Sub(sent)
		l.clock.offset.Store(min(max(l.clock.offset.Load(), int64(least)), int64(most)))
	}
	return response, nil
}

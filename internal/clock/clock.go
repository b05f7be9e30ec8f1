// Package clock tells the time by the cloud's clock.
//
// A deadline is the cloud's word, and a node's clock can be minutes off. Each of the cloud's
// answers says in its Date header what time it is there. Every time that is compared with
// a deadline, or stored for another process to read, must come from [Now].
package clock

import (
	"net/http"
	"sync/atomic"
	"time"
)

var (
	// offset is how far the cloud's clock is ahead of this machine's, and clusterOffset how far the API server's is, in nanoseconds.
	offset, clusterOffset atomic.Int64
	heardCloud            atomic.Bool
	// assumedSkew stands in for the cloud's word, until that is heard.
	assumedSkew atomic.Int64
	assumesSkew atomic.Bool
)

// Now is the cloud's time. Until the cloud has answered it is the API server's, and before that this machine's.
func Now() time.Time {
	ahead := Offset()
	if ahead == 0 {
		return time.Now()
	}
	// Without the monotonic reading, which would count a correction as time that has passed.
	return time.Now().Round(0).Add(ahead)
}

// Since is time.Since by the cloud's clock.
func Since(t time.Time) time.Duration { return Now().Sub(t) }

// Until is time.Until by the cloud's clock.
func Until(t time.Time) time.Duration { return t.Sub(Now()) }

// Offset is how far the cloud's clock is ahead of this machine's.
func Offset() time.Duration {
	if !HeardCloud() {
		return time.Duration(clusterOffset.Load() + assumedSkew.Load())
	}
	return time.Duration(offset.Load())
}

// HeardCloud reports whether the cloud has told this process the time. It never tells a controller with no queue.
func HeardCloud() bool { return heardCloud.Load() }

// Skew is how far the cloud's clock is ahead of the API server's.
func Skew() time.Duration { return Offset() - time.Duration(clusterOffset.Load()) }

// AssumeSkew takes the [Skew] that an earlier process measured. It counts until the cloud answers.
func AssumeSkew(skew time.Duration) {
	assumedSkew.Store(int64(skew))
	assumesSkew.Store(true)
}

// KnowsSkew reports whether [Skew] has been measured, by this process or by an earlier one.
func KnowsSkew() bool { return HeardCloud() || assumesSkew.Load() }

// ObserveCluster is Observe for an answer from the API server.
func ObserveCluster(date string, sent time.Time) {
	if stamped, err := http.ParseTime(date); err == nil {
		clusterOffset.Store(int64(corrected(time.Duration(clusterOffset.Load()), stamped, sent, time.Now())))
	}
}

// Observe takes the Date header of an answer that has just come, to a request that was sent
// at a time by this machine's clock. A header that is missing or unreadable changes nothing.
func Observe(date string, sent time.Time) {
	if stamped, err := http.ParseTime(date); err == nil {
		offset.Store(int64(corrected(Offset(), stamped, sent, time.Now())))
		heardCloud.Store(true)
	}
}

// corrected moves an offset only as far as an answer proves it wrong. The header has whole
// seconds, and was written at some moment between the request and the answer. So a true
// clock is never corrected, and a wrong one comes closer with each answer.
func corrected(offset time.Duration, stamped, sent, received time.Time) time.Duration {
	least, most := stamped.Sub(received), stamped.Add(time.Second).Sub(sent)
	return min(max(offset, least), most)
}

// Transport has each of a cloud's answers set the clock.
type Transport struct{ Next http.RoundTripper }

// RoundTrip implements http.RoundTripper.
func (t Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := time.Now()
	response, err := t.Next.RoundTrip(request)
	if err == nil {
		Observe(response.Header.Get("Date"), sent)
	}
	return response, err
}

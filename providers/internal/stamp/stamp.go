// Package stamp reads a cloud's timestamps.
package stamp

import "time"

// Parse gives the time in UTC. It is zero if s is unreadable, or so far out that it,
// or a deadline counted from it, could not be stored as JSON.
func Parse(layout, s string) time.Time {
	t, err := time.Parse(layout, s)
	if err != nil || t.Year() < 2000 || t.Year() > 9000 {
		return time.Time{}
	}
	return t.UTC()
}

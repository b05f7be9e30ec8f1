package ec2

import (
	"encoding/json"
	"time"

	"github.com/lastcall/lastcall/providers/internal/stamp"
)

// Stamp is a time in one of AWS's documents. A notice is worth more than its date, so
// a value that cannot be read is the zero time, and never an error.
type Stamp struct{ time.Time }

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Stamp) UnmarshalJSON(data []byte) error {
	var text string
	_ = json.Unmarshal(data, &text) // what is no string is no time
	s.Time = readTime(text)
	return nil
}

// readTime reads any of the forms that AWS uses. It is zero if text is in none.
func readTime(text string) time.Time {
	for _, layout := range []string{time.RFC3339, "2 Jan 2006 15:04:05 GMT", "Mon, 2 Jan 2006 15:04:05 GMT"} {
		if t := stamp.Parse(layout, text); !t.IsZero() {
			return t
		}
	}
	return time.Time{}
}

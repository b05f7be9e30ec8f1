package metadata

import (
	"encoding/json"
	"testing"

	"github.com/lastcall/lastcall/providers"
)

// FuzzDocuments checks that whatever a parser accepts can be stored on a Node and acted on.
func FuzzDocuments(f *testing.F) {
	for _, seed := range []string{
		`{"action":"stop","time":"2027-03-04T05:06:07Z"}`,
		`{"action":"terminate","time":{}}`,
		`{"noticeTime":"2027-03-04T05:06:07Z"}`,
		`[{"Code":"instance-stop","State":"active","EventId":"instance-event-1","NotBefore":"4 Mar 2027 05:06:07 GMT"}]`,
		`[{"Code":"system-reboot","NotBefore":null},{}]`,
		`null`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, parse := range []func([]byte) ([]providers.Notice, error){parseSpot, parseRebalance, parseScheduled} {
			notices, err := parse(body)
			if err != nil && notices != nil {
				t.Errorf("both %+v and %v", notices, err)
			}
			for _, n := range notices {
				stored, err := json.Marshal(n)
				timed := !n.Deadline.IsZero() || n.Period > 0 || n.Kind == providers.Rebalance
				if err != nil || len(stored) > 4096 || n.ID == "" || n.Kind == "" || !timed {
					t.Errorf("unfit notice %s (%v)", stored, err)
				}
			}
		}
	})
}

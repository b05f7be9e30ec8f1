package record

import (
	"testing"
	"time"

	"github.com/lastcall/lastcall/providers"
)

func TestRepeatWithAFinerTimeDoesNotOutliveItsEnd(t *testing.T) {
	var r Record
	e := event(providers.Opened, "a", providers.Maintenance, 0, 60)
	e.Notice.Issued, e.Notice.Expires = at(0).Add(time.Microsecond), at(5)
	r.Hear(up("b1", -60), e, at(0))
	r.Age(up("b1", -60), at(6))
	r.Hear(up("b1", -60), e, at(7))
	expectOpen(t, r)
}

func TestEventFromBeforeTheNodeCountsUnlessNamesAreReused(t *testing.T) {
	var r Record
	reused := event(providers.Opened, "reused", providers.ScaleIn, -601, 60)
	reused.Reused = true
	r.Hear(up("b1", -60), reused, at(0))
	r.Hear(up("b1", -60), event(providers.Opened, "unique", providers.ScaleIn, -601, 60), at(0))
	expectOpen(t, r, "unique")
}

func TestLateStartOfARebootIsBehindTheRebootedNode(t *testing.T) {
	var r Record
	e := event(providers.Opened, "a", providers.Maintenance, 0, 1)
	e.Notice.Returns = true
	r.Hear(up("b1", -60), e, at(0))
	r.Age(up("b2", 3), at(3))
	e.Notice.Issued, e.Notice.Deadline = at(2), at(5)
	r.Hear(up("b2", 3), e, at(4))
	expectOpen(t, r)
}

func TestHoldOutlastsTheNewsThatTheMachineIsGoingDown(t *testing.T) {
	var r Record
	held, going := event(providers.Opened, "a", providers.ScaleIn, 0, 10), event(providers.Opened, "a", providers.ScaleIn, 1, 2)
	held.Notice.Hold, going.Notice.Stopping = &providers.Hold{}, true
	r.Hear(up("b1", -60), held, at(0))
	r.Hear(up("b1", -60), going, at(1))
	if e := r.Find(FromQueue, "a"); e.Hold == nil || !e.Stopping {
		t.Errorf("got %+v", e)
	}
}

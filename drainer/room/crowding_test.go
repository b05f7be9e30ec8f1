package room

import (
	"maps"
	"testing"
)

func TestAPodIsContestedIfOthersCouldTakeEveryGapThatHoldsIt(t *testing.T) {
	contested := problems{"db": Contested}
	// The two nodes that stay have 2 CPUs each, less what they run. db needs one.
	for name, c := range map[string]struct {
		used   [2]string
		rivals []string
		want   problems
	}{
		"one rival cannot spoil two gaps": {[2]string{"800m", "800m"}, []string{"500m"}, nil},
		"one gap holds them all":          {[2]string{"0", "800m"}, []string{"400m", "500m"}, nil},
		"each could spoil a gap":          {[2]string{"500m", "900m"}, []string{"200m", "600m"}, contested},
		"whichever node comes first":      {[2]string{"900m", "500m"}, []string{"200m", "600m"}, contested},
	} {
		running := pods{pod("db", "here", "1"), pod("on-a", "a", c.used[0]), pod("on-b", "b", c.used[1])}
		for _, cpu := range c.rivals {
			running = append(running, pod("web-"+cpu, "here", cpu, ofDeployment("web")))
		}
		if got := ask("here", Drain{}, nodes{node("here", draining), node("a"), node("b")}, running); !maps.Equal(got, c.want) {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

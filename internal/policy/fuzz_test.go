package policy

import (
	"reflect"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func FuzzFlags(f *testing.F) {
	f.Add("rebalance=drain, pause = ignore,", "maintenance=48h,pause=0")
	f.Add("", "maintenance=2562047h47m")
	bound := func() (*Policy, *pflag.FlagSet) {
		p, flags := Default(), pflag.NewFlagSet("", pflag.ContinueOnError)
		p.Flags(flags)
		return &p, flags
	}
	f.Fuzz(func(t *testing.T, actions, leads string) {
		for name, text := range map[string]string{"action": actions, "lead-time": leads} {
			p, flags := bound()
			if flags.Set(name, text) != nil {
				continue
			}
			printed := flags.Lookup(name).Value.String()
			if again, flags := bound(); flags.Set(name, printed) != nil || !reflect.DeepEqual(p, again) {
				t.Errorf("--%s=%s reads back as %+v", name, printed, again)
			}
			if len(p.Actions) != len(Default().Actions) {
				t.Errorf("%q changes which kinds there are: %v", text, p.Actions)
			}
			for kind, lead := range p.Leads {
				if _, known := p.Actions[kind]; !known || lead < 0 {
					t.Errorf("%q gives %s a lead of %v", text, kind, lead)
				}
			}
			if lead := p.Leads[reboot.Kind]; lead >= fortnight && p.Decide(holding(reboot), time.Hour, t0).Action != p.Actions[reboot.Kind] {
				t.Errorf("a lead of %v waits for a reboot that is %v away", lead, fortnight)
			}
		}
	})
}

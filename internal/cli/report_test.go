package cli_test

import (
	"testing"
	"time"

	"github.com/lastcall/lastcall/test/cloud/aws"
	"github.com/lastcall/lastcall/test/lab"
)

func TestReportOutlivesTheNode(t *testing.T) {
	t.Parallel()
	w := lab.New(t, aws.New())
	doomed, spare := w.Node("a"), w.Node("b")
	w.Deployment(lab.App{Name: "web", On: lab.On(doomed, spare), Start: 5 * time.Second, Stop: time.Second})
	w.Deployment(lab.App{Name: "api", On: lab.On(doomed), Start: time.Second})
	w.DaemonSet(lab.App{Name: "logs"})
	w.Settle()
	w.Agent(doomed)
	doomed.Machine.Preempt(2 * time.Minute)
	w.Await("the drain to end", func() bool { return doomed.Events("Drained") > 0 })
	doomed.Delete()
	w.Await("web's replacement", func() bool { pods := w.Pods("web"); return len(pods) == 2 && lab.Ready(pods[0]) && lab.Ready(pods[1]) })

	script(t, w, `
lastcall report
stdout '^NODE +KIND +AGE +PHASE +TOOK +TO SPARE +PODS$'
stdout ^$NODE' +preemption +\S+ +drained +\S+ +\S+ +2 evicted, 1 left to kubelet$'

# web's replacement was Ready only after the drain.
lastcall report $NODE
stdout '^Drained in \S+, with \S+ to spare: 2 evicted, 1 left to kubelet.$'
stdout '^0s notice → \S+ cordoned → \S+ drain ended → \S+ deadline$'
stdout '/web-.*█.* evicted +(\S+s +){3}\S+s of 30s +\S+s$'
stdout '/api-\S+: its replacement was started first$'
! stdout 'No Ready replacement|missing|/web-\S+: '

lastcall report $NODE -o html
stdout -count=2 '<circle class="ready" cx="[\d.]+%"'
! stdout '<script|src=|href=|url\(|ZgotmplZ'

lastcall report $NODE --token $TOKEN
stderr '^warning: replacements that became Ready after the drain are not shown'

lastcall report $NS-b
stderr 'No termination is on record'
! stdout .
lastcall report $NS-b -o json
stdout '^\[\]$'
`, "NODE="+doomed.Name, "TOKEN="+account(w, rule("", "events", "list")))
}

func TestReportOfAMachineThatWentFirst(t *testing.T) {
	t.Parallel()
	w := lab.New(t, aws.New())
	doomed := w.Node("a")
	w.Pod(lab.App{Name: "slow", On: lab.On(doomed), Stop: lab.Never, Grace: time.Hour})
	w.Settle()
	w.Agent(doomed)
	doomed.Machine.Preempt(10 * time.Minute)
	w.Await("the drain to start", func() bool { return doomed.Events("Draining") > 0 })
	doomed.PowerOff()
	script(t, w, `
lastcall report $NS-a
stdout '^The end of the drain is not on record.$'
stdout 'still under way, or the machine went first'
`)
}

package main

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/test/cloud"
	"github.com/lastcall/lastcall/test/cloud/aws"
	"github.com/lastcall/lastcall/test/cloud/azure"
	"github.com/lastcall/lastcall/test/cloud/gcp"
)

var cloudNames = []string{"aws", "azure", "gcp"}

// account is a mock cloud, with what the mocks' common interface leaves out.
type account struct {
	cloud.Cloud
	mailbox *cloud.Mailbox
	// reboot announces one, and returns how to say that it has happened.
	reboot func(m cloud.Machine, at time.Time) (complete func())
	// queueEnv aims a program at this account's queue, and at nothing else of it.
	queueEnv []string
	// stampedAPI, if the account has an API that gives times, is its URL, and apiEnv its variable.
	stampedAPI, apiEnv string
	// agentPoll is the longest that an agent takes to look for maintenance.
	agentPoll time.Duration
}

func newAccount(name string) account {
	switch name {
	case "aws":
		c := aws.New()
		queue, _ := url.Parse(c.Queue()) // the mock's own
		return account{
			Cloud: c, mailbox: c.Mailbox, queueEnv: []string{"AWS_ENDPOINT_URL_SQS=http://" + queue.Host}, agentPoll: 5 * time.Second,
			reboot: func(m cloud.Machine, at time.Time) func() {
				m.Maintain(at)
				return m.(*aws.Machine).Complete
			},
		}
	case "azure":
		c := azure.New()
		c.SetFormat(azure.Format{Raw: true}) // so that its times can be found, and skewed
		return account{
			Cloud: c, mailbox: c.Mailbox, agentPoll: time.Second,
			reboot: func(m cloud.Machine, at time.Time) func() {
				return c.Schedule(azure.Plan{Type: "Reboot", NotBefore: at}, m.(*azure.Machine)).Complete
			},
		}
	}
	c := gcp.New()
	return account{
		Cloud: c, mailbox: c.Mailbox, stampedAPI: c.ComputeURL(), apiEnv: "LASTCALL_GCP_COMPUTE_ENDPOINT",
		queueEnv: slices.DeleteFunc(c.Env(), func(v string) bool { return !strings.HasPrefix(v, "PUBSUB_EMULATOR_HOST=") }),
		reboot: func(m cloud.Machine, at time.Time) func() {
			m.Maintain(at)
			return func() {
				m.(*gcp.Machine).Restart()
				m.Cancel()
			}
		},
	}
}

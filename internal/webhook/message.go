package webhook

import (
	"encoding/json"
	"net/url"
	"strings"
	"time"
)

// Message tells of one phase of one node's termination. Its JSON form is the body of
// the json format, and its fields are what a template sees.
type Message struct {
	Node       string            `json:"node"`
	ProviderID string            `json:"providerID"`
	Phase      string            `json:"phase"`
	Kind       string            `json:"kind"`
	Detail     string            `json:"detail"`
	Summary    string            `json:"summary"`
	Time       time.Time         `json:"time"`
	Deadline   time.Time         `json:"deadline,omitzero"`
	Labels     map[string]string `json:"labels"`
	Pods       []string          `json:"pods"`
	DryRun     bool              `json:"dryRun"`
}

// An encoder makes a request's body.
type encoder func(Message) ([]byte, error)

func (o Options) encoder(target *url.URL, contentType string) (encoder, error) {
	slack, err := o.slack(target)
	if err != nil {
		return nil, err
	}
	text, err := o.template()
	if err != nil {
		return nil, err
	}
	encode, clean := encoder(encodeJSON), func(s string) string { return s }
	if slack {
		encode, clean = encodeSlack, chatMarkup.Replace
	}
	if text != "" {
		if encode, err = compile(text, contentType); err != nil {
			return nil, err
		}
	}
	return func(m Message) ([]byte, error) { return encode(m.prepared(clean)) }, nil
}

// chatMarkup disarms Slack's three control characters, and with them <!channel> and
// <url|label>. A zero-width space disarms the bare @channel and [label](url) that Slack's
// blocks, Mattermost and Discord also read.
var chatMarkup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "](", "]\u200b(")

// prepared returns a copy with all text passed through clean, times in UTC, and no nil
// list or map, so that a receiver never meets a null.
func (m Message) prepared(clean func(string) string) Message {
	for _, s := range []*string{&m.Node, &m.ProviderID, &m.Phase, &m.Kind, &m.Detail, &m.Summary} {
		*s = clean(*s)
	}
	labels := make(map[string]string, len(m.Labels))
	for key, value := range m.Labels {
		labels[clean(key)] = clean(value)
	}
	pods := make([]string, len(m.Pods))
	for i, pod := range m.Pods {
		pods[i] = clean(pod)
	}
	m.Labels, m.Pods = labels, pods
	m.Time, m.Deadline = m.Time.UTC(), m.Deadline.UTC()
	return m
}

func encodeJSON(m Message) ([]byte, error) { return json.Marshal(m) }

func encodeSlack(m Message) ([]byte, error) {
	text := "Node " + m.Node + ": " + m.Summary
	if m.DryRun {
		text = "[dry run] " + text
	}
	// With mrkdwn off, the * and _ in a cloud's words are not styles.
	return json.Marshal(struct {
		Text   string `json:"text"`
		Mrkdwn bool   `json:"mrkdwn"`
	}{Text: text})
}

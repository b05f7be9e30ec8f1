package metadata

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/lastcall/lastcall/providers"
	"github.com/lastcall/lastcall/providers/aws/ec2"
)

func parseSpot(body []byte) ([]providers.Notice, error) {
	var doc struct {
		Action string    `json:"action"`
		Time   ec2.Stamp `json:"time"`
	}
	if err := json.Unmarshal(body, &doc); err != nil {
		return nil, err
	}
	if doc.Action == "" {
		return nil, errors.New("no action")
	}
	return []providers.Notice{ec2.Spot(doc.Action, doc.Time.Time)}, nil
}

func parseRebalance(body []byte) ([]providers.Notice, error) {
	var doc struct {
		NoticeTime *ec2.Stamp `json:"noticeTime"`
	}
	if err := json.Unmarshal(body, &doc); err != nil {
		return nil, err
	}
	if doc.NoticeTime == nil {
		return nil, errors.New("no noticeTime")
	}
	return []providers.Notice{ec2.Rebalance(doc.NoticeTime.Time)}, nil
}

type scheduledEvent struct {
	ID                       string `json:"EventId"`
	Code, State, Description string
	NotBefore                ec2.Stamp
}

// over looks at the description too, where AWS also marks the end of an event.
func (e scheduledEvent) over() bool {
	state := strings.ToLower(e.State)
	return state == "completed" || strings.HasPrefix(state, "cancel") ||
		strings.HasPrefix(e.Description, "[Completed]") || strings.HasPrefix(e.Description, "[Canceled]")
}

func parseScheduled(body []byte) ([]providers.Notice, error) {
	var events []scheduledEvent
	if err := json.Unmarshal(body, &events); err != nil {
		return nil, err
	}
	var notices []providers.Notice
	for _, e := range events {
		switch {
		case e.Code == "":
			return nil, errors.New("an event with no code")
		case !e.over():
			notices = append(notices, ec2.Scheduled(cmp.Or(e.ID, e.Code), e.Code, e.NotBefore.Time))
		}
	}
	return notices, nil
}

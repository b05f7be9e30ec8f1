package queue

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/providers"
	"github.com/lastcall/lastcall/test/cloud/rig"
)

const (
	emitted = "Microsoft.ResourceNotifications.MaintenanceResources.ScheduledEventEmitted"
	sample  = `{"eventType": "` + emitted + `", "eventTime": "2026-06-26T18:41:00.9584103Z", "data": {"resourceInfo": {
		"id": "/subscriptions/S/resourceGroups/G/providers/Microsoft.Compute/virtualMachineScaleSets/Pool/providers/microsoft.maintenance/scheduledevents/e-1",
		"properties": {"EventId": "E-1", "EventType": "Reboot", "EventStatus": "Scheduled", "Resources": ["Pool_1"]}}}}`
)

var sent = time.Date(2026, 7, 7, 11, 0, 0, 0, time.UTC)

func edit(old, new string) string { return strings.Replace(sample, old, new, 1) }

func TestMessageNamesItsMachineAndTime(t *testing.T) {
	at := time.Date(2026, 6, 26, 18, 41, 0, 958410300, time.UTC)
	for body, issued := range map[string]time.Time{
		sample: at,
		edit(emitted, "microsoft.maintenance/scheduledevents/write"): at,
		edit("2026-06-26", "friday"):                                 sent,
	} {
		events, err := parse(providers.Message{Body: []byte(body), Sent: sent})
		rig.Must(t, err)
		if e := rig.Only(t, events); e.Machine != "s/g/pool_1" || e.Notice.ID != "e-1" || !e.Notice.Issued.Equal(issued) {
			t.Errorf("got %+v", e)
		}
	}
}

func TestUnusableMessages(t *testing.T) {
	for body, want := range map[string]providers.Flaw{
		"":         providers.Unreadable,
		"<html>":   providers.Unreadable,
		"aGVsbG8=": providers.Unreadable,
		"{}":       providers.Unknown,
		edit(emitted, "Microsoft.ResourceNotifications.ContainerServiceEventResources.ScheduledEventEmitted"): providers.Unknown,
		edit(emitted, "Microsoft.EventGrid.SubscriptionValidationEvent"):                                      providers.Test,
		edit("Microsoft.Compute", "Microsoft.Web"):                                                            providers.Unreadable,
		edit("E-1", ""):       providers.Unreadable,
		edit(`"Pool_1"`, ""):  providers.Unreadable,
		edit("Pool_1", "a/b"): providers.Unreadable,
		edit(`"Pool_1"`, strings.Repeat(`"a",`, maxResources)+`"b"`): providers.Oversized,
		sample + strings.Repeat(" ", providers.MaxBody):              providers.Oversized,
	} {
		if _, err := parse(providers.Message{Body: []byte(body)}); rig.Flaw(err) != want {
			t.Errorf("%.500s: got %v, want %s", body, err, want)
		}
	}
}

func FuzzMessage(f *testing.F) {
	f.Add(sample)
	f.Add(edit(`"Scheduled"`, `"Completed"`))
	f.Add(edit("2026-06-26T18:41:00.9584103Z", "0000-01-01T00:00:00+23:00"))
	f.Add(base64.StdEncoding.EncodeToString([]byte(sample)))
	f.Fuzz(func(t *testing.T, body string) {
		events, err := parse(providers.Message{Body: []byte(body), Sent: sent})
		rig.CheckEvents(t, events, err)
	})
}

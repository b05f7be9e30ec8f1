package cloud

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// Mailbox is the store behind a mock queue. A letter that is taken is hidden for a
// while, and only the receipt of its newest delivery deletes it. No operation's cost
// grows with the backlog.
type Mailbox struct {
	mu      sync.Mutex
	all     map[string]*letter // those not yet deleted, by ID
	visible []*letter          // may also hold letters that have been deleted since
	serial  int
	arrival chan struct{} // closed and replaced when a letter becomes visible
}

// Letter is one delivery from a [Mailbox].
type Letter struct {
	ID         string
	Receipt    string
	Body       string
	Sent       time.Time
	Deliveries int // counting this one
}

type letter struct {
	Letter
	hidden *time.Timer // nil while it is visible
}

// NewMailbox returns an empty mailbox.
func NewMailbox() *Mailbox {
	return &Mailbox{all: map[string]*letter{}, arrival: make(chan struct{})}
}

// Put adds a letter.
func (m *Mailbox) Put(body string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.serial++
	l := &letter{Letter: Letter{ID: fmt.Sprintf("00000000-0000-4000-8000-%012d", m.serial), Body: body, Sent: time.Now()}}
	m.all[l.ID] = l
	m.show(l)
}

// Take delivers up to most letters, and hides them for a while. If there are none it
// waits for one, until ctx ends: pass a context that has ended in order not to wait.
func (m *Mailbox) Take(ctx context.Context, most int, hide time.Duration) []Letter {
	for {
		taken, arrival := m.take(most, hide)
		if len(taken) > 0 {
			return taken
		}
		select {
		case <-arrival:
		case <-ctx.Done():
			return nil
		}
	}
}

func (m *Mailbox) take(most int, hide time.Duration) ([]Letter, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var taken []Letter
	for len(taken) < most && len(m.visible) > 0 {
		l := m.visible[0]
		m.visible = m.visible[1:]
		if m.all[l.ID] == nil {
			continue
		}
		l.Deliveries++
		l.Receipt = fmt.Sprintf("%s_%d", l.ID, l.Deliveries)
		m.hide(l, hide)
		taken = append(taken, l.Letter)
	}
	return taken, m.arrival
}

// Delete removes a letter. It reports false, and does nothing, if the receipt is not the newest.
func (m *Mailbox) Delete(receipt string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	l := m.find(receipt)
	if l != nil {
		delete(m.all, l.ID)
	}
	return l != nil
}

// Hide sets for how much longer a letter stays hidden. It reports false if the
// receipt is not the newest, or the letter is visible.
func (m *Mailbox) Hide(receipt string, d time.Duration) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	l := m.find(receipt)
	if l == nil || l.hidden == nil {
		return false
	}
	m.hide(l, d)
	return true
}

// Redeliver makes every hidden letter visible, as the passing of time would.
func (m *Mailbox) Redeliver() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, l := range m.all {
		if l.hidden != nil {
			m.show(l)
		}
	}
}

// Purge drops every letter, as the end of their retention would.
func (m *Mailbox) Purge() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.all)
}

// Len counts the letters that are not yet deleted.
func (m *Mailbox) Len() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.all)
}

// Letters lists the letters that are not yet deleted, oldest first, without delivering them.
func (m *Mailbox) Letters() []Letter {
	m.mu.Lock()
	defer m.mu.Unlock()
	letters := make([]Letter, 0, len(m.all))
	for _, l := range m.all {
		letters = append(letters, l.Letter)
	}
	slices.SortFunc(letters, func(a, b Letter) int { return strings.Compare(a.ID, b.ID) })
	return letters
}

func (m *Mailbox) find(receipt string) *letter {
	id, _, _ := strings.Cut(receipt, "_")
	if l := m.all[id]; l != nil && l.Receipt == receipt {
		return l
	}
	return nil
}

func (m *Mailbox) hide(l *letter, d time.Duration) {
	if d <= 0 {
		m.show(l)
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(d, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if l.hidden == timer { // else a later call has taken over
			m.show(l)
		}
	})
	l.hidden = timer
}

func (m *Mailbox) show(l *letter) {
	l.hidden = nil
	m.visible = append(m.visible, l)
	close(m.arrival)
	m.arrival = make(chan struct{})
}

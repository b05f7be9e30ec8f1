package queue

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/v2/queueerror"
	"golang.org/x/sync/errgroup"

	"github.com/lastcall/lastcall/providers"
	"github.com/lastcall/lastcall/providers/internal/pace"
)

const (
	batch      int32 = 32 // the most that the service gives at once
	visibility int32 = 30 // seconds
	// idlePause stands in for a long poll, which Storage Queues lack.
	idlePause = time.Second
	// settlers is how many messages are settled at once: each takes a request.
	settlers = 16
)

func (q *queue) Receive(ctx context.Context) ([]providers.Message, error) {
	next := time.Now().Add(idlePause)
	response, err := q.storage.DequeueMessages(ctx, &azqueue.DequeueMessagesOptions{NumberOfMessages: new(batch), VisibilityTimeout: new(visibility)})
	if err != nil {
		return nil, storageError("receiving", "process/action", err)
	}
	// The SDK takes any page without messages for an empty queue.
	if response.RequestID == nil {
		return nil, errors.New("receiving: the answer is not from a Storage Queue")
	}
	var messages []providers.Message
	for _, m := range response.Messages {
		messages = append(messages, providers.Message{
			ID: value(m.MessageID), Handle: value(m.PopReceipt), Sent: value(m.InsertionTime), Body: []byte(value(m.MessageText)),
		})
	}
	if messages == nil {
		pace.Until(ctx, next)
	}
	return messages, nil
}

func (q *queue) Ack(ctx context.Context, messages []providers.Message) error {
	return storageError("deleting a message", "process/action", settle(messages, func(m providers.Message) error {
		_, err := q.storage.DeleteMessage(ctx, m.ID, m.Handle, nil)
		return err
	}))
}

// Return writes each body back as it came, because the SDK cannot update a message without one.
func (q *queue) Return(ctx context.Context, messages []providers.Message) error {
	return storageError("returning a message", "write", settle(messages, func(m providers.Message) error {
		_, err := q.storage.UpdateMessage(ctx, m.ID, m.Handle, string(m.Body), &azqueue.UpdateMessageOptions{VisibilityTimeout: new(int32(0))})
		return err
	}))
}

// settle tries every message. One that is gone, or has been delivered again since, is no longer ours to settle.
func settle(messages []providers.Message, call func(providers.Message) error) error {
	var group errgroup.Group
	group.SetLimit(settlers)
	for _, m := range messages {
		group.Go(func() error {
			if err := call(m); !queueerror.HasCode(err, queueerror.MessageNotFound, queueerror.PopReceiptMismatch) {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}

func storageError(doing, action string, err error) error {
	switch {
	case err == nil:
		return nil
	case statusOf(err) == http.StatusForbidden:
		return fmt.Errorf("%s needs a role with Microsoft.Storage/storageAccounts/queueServices/queues/messages/%s: %w", doing, action, explain(err))
	}
	return fmt.Errorf("%s: %w", doing, explain(err))
}

func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

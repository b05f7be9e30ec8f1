package queue

import (
	"context"
	"fmt"
	"slices"
	"time"

	pubsub "cloud.google.com/go/pubsub/v2/apiv1"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/lastcall/lastcall/providers"
)

const (
	batch       = 100
	pullWait    = 30 * time.Second
	callTimeout = 10 * time.Second
	// ackDeadline is in seconds. It replaces the subscription's, which may be ten minutes.
	ackDeadline = 30
	// idsPerCall keeps a request well under Pub/Sub's limit of 512 KB.
	idsPerCall = 1000
)

// subscription pulls batches. The SDK's streaming Subscriber would keep extending
// the lease of a message that Lastcall leaves alone in order to see it again.
type subscription struct {
	name   string
	client *pubsub.SubscriptionAdminClient
}

func subscribe(ctx context.Context, name string) (*subscription, error) {
	// By default gRPC waits up to two minutes to reconnect, which is longer than a notice.
	reconnect := backoff.DefaultConfig
	reconnect.MaxDelay = 5 * time.Second
	client, err := pubsub.NewSubscriptionAdminClient(ctx,
		option.WithGRPCDialOption(grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: callTimeout})),
		option.WithGRPCDialOption(grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 5 * time.Minute})))
	if err != nil {
		return nil, fmt.Errorf("making the Pub/Sub client: %w", err)
	}
	// The SDK would retry a failing pull until the deadline, and so make an outage look like an idle queue.
	client.CallOptions.Pull = nil
	context.AfterFunc(ctx, func() { _ = client.Close() })
	return &subscription{name: name, client: client}, nil
}

func (s *subscription) Receive(ctx context.Context) ([]providers.Message, error) {
	pull, cancel := context.WithTimeout(ctx, pullWait)
	defer cancel()
	response, err := s.client.Pull(pull, &pubsubpb.PullRequest{Subscription: s.name, MaxMessages: batch})
	switch code := status.Code(err); {
	case code == codes.DeadlineExceeded && ctx.Err() == nil: // one way for an idle pull to end
		return nil, nil
	case code == codes.PermissionDenied:
		return nil, fmt.Errorf("pulling from %s needs pubsub.subscriptions.consume (roles/pubsub.subscriber): %w", s.name, err)
	case err != nil:
		return nil, fmt.Errorf("pulling from %s: %w", s.name, err)
	}
	var messages []providers.Message
	for _, received := range response.GetReceivedMessages() {
		m := received.GetMessage()
		messages = append(messages, providers.Message{
			ID: m.GetMessageId(), Handle: received.GetAckId(), Sent: m.GetPublishTime().AsTime(), Body: m.GetData(),
		})
	}
	// If this fails, the subscription's own deadline applies, which is no reason to hold notices back.
	lease, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = s.redeliverIn(lease, messages, ackDeadline)
	return messages, nil
}

func (s *subscription) Ack(ctx context.Context, messages []providers.Message) error {
	return inBatches(ctx, messages, func(ctx context.Context, ids []string) error {
		return s.client.Acknowledge(ctx, &pubsubpb.AcknowledgeRequest{Subscription: s.name, AckIds: ids})
	})
}

func (s *subscription) Return(ctx context.Context, messages []providers.Message) error {
	return s.redeliverIn(ctx, messages, 0)
}

func (s *subscription) redeliverIn(ctx context.Context, messages []providers.Message, seconds int32) error {
	return inBatches(ctx, messages, func(ctx context.Context, ids []string) error {
		return s.client.ModifyAckDeadline(ctx, &pubsubpb.ModifyAckDeadlineRequest{Subscription: s.name, AckIds: ids, AckDeadlineSeconds: seconds})
	})
}

func inBatches(ctx context.Context, messages []providers.Message, call func(ctx context.Context, ids []string) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var ids []string
	for _, m := range messages {
		if m.Handle != "" { // the watchlist's have none
			ids = append(ids, m.Handle)
		}
	}
	for some := range slices.Chunk(ids, idsPerCall) {
		if err := call(ctx, some); err != nil {
			return fmt.Errorf("settling %d Pub/Sub messages: %w", len(some), err)
		}
	}
	return nil
}

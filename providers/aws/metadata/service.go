package metadata

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/lastcall/lastcall/providers"
	"github.com/lastcall/lastcall/providers/aws/ec2"
)

// readTimeout is short, so that a read that hangs delays little once the service is back.
const readTimeout = 1500 * time.Millisecond

var errAbsent = errors.New("not in the metadata")

// service is the instance metadata service.
type service struct {
	url    string // empty for the SDK's choice
	client *imds.Client
}

func newService(url string) (*service, error) {
	options, err := clientOptions(url)
	if err != nil {
		return nil, err
	}
	return &service{url: url, client: imds.New(options)}, nil
}

func clientOptions(url string) (imds.Options, error) {
	env, err := config.NewEnvConfig()
	if err != nil {
		return imds.Options{}, fmt.Errorf("read the AWS environment variables: %w", err)
	}
	options := imds.Options{
		Endpoint:       url,
		EndpointMode:   env.EC2IMDSEndpointMode,
		EnableFallback: aws.FalseTernary, // never IMDSv1
		Retryer:        aws.NopRetryer{}, // the caller retries, and counts each failure
		// A bare transport uses no proxy and follows no redirect. It keeps a connection for each source.
		HTTPClient: bounded{&http.Transport{MaxIdleConnsPerHost: 4, DisableCompression: true}},
	}
	if url != "" {
		options.ClientEnableState = imds.ClientEnabled // the flag outranks AWS_EC2_METADATA_DISABLED
	}
	return options, nil
}

// bounded limits each response, which the SDK would read whole.
type bounded struct{ transport http.RoundTripper }

func (b bounded) Do(r *http.Request) (*http.Response, error) {
	response, err := b.transport.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, providers.MaxBody)
	}
	return response, err
}

// get reads a path below /latest/meta-data/.
func (s *service) get(ctx context.Context, path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	out, err := s.client.GetMetadata(ctx, &imds.GetMetadataInput{Path: path})
	if status(err) == http.StatusUnauthorized { // the SDK has dropped its token, and will fetch another
		out, err = s.client.GetMetadata(ctx, &imds.GetMetadataInput{Path: path})
	}
	if err != nil {
		return nil, explain(path, err)
	}
	return io.ReadAll(out.Content)
}

func explain(path string, err error) error {
	code := status(err)
	if code == http.StatusNotFound && !forToken(err) {
		return errAbsent
	}
	switch {
	case code == http.StatusForbidden:
		return fmt.Errorf("%w: turn on the instance's metadata endpoint, and run the agent with hostNetwork: %w", providers.ErrHidden, err)
	case errors.Is(err, context.DeadlineExceeded) && forToken(err):
		return fmt.Errorf("read %s: no IMDSv2 token came; a pod needs hostNetwork, or a hop limit of 2: %w", path, err)
	}
	return fmt.Errorf("read %s: %w", path, err)
}

// forToken reports whether the request for a token failed, and not the one for the path.
// The SDK tells them apart in no other way than by the name of a nested operation.
func forToken(err error) bool {
	inner, ok := errors.AsType[*smithy.OperationError](errors.Unwrap(err))
	return ok && inner.Operation() == "getToken"
}

func status(err error) int {
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		return response.HTTPStatusCode()
	}
	return 0
}

var oneWord = regexp.MustCompile(`^[\w:-]{1,64}$`)

// word reads a path that holds a single name.
func (s *service) word(ctx context.Context, path string) (string, error) {
	body, err := s.get(ctx, path)
	if err != nil {
		return "", err
	}
	text := strings.TrimSpace(string(body))
	if !oneWord.MatchString(text) {
		return "", fmt.Errorf("read %s: unexpected answer %q", path, ec2.Words(text))
	}
	return text, nil
}

package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v4"
)

const (
	attemptTimeout = 10 * time.Second
	maxAttempts    = 8
)

// endpoint posts bodies to one URL. It uses a bare transport: an http.Client would follow
// redirects with our headers, and would put the URL into its errors.
type endpoint struct {
	url       *url.URL
	header    http.Header
	transport *http.Transport
}

func newEndpoint(o Options) (*endpoint, error) {
	target, err := parseURL("--webhook-url", o.URL, "https", "http")
	if err != nil {
		return nil, err
	}
	header, err := o.header(target)
	if err != nil {
		return nil, err
	}
	proxy, err := o.proxy()
	if err != nil {
		return nil, err
	}
	return &endpoint{url: target, header: header, transport: &http.Transport{
		Proxy: proxy,
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
			if resp.StatusCode != http.StatusOK {
				return proxyError(resp.StatusCode)
			}
			return nil
		},
		TLSHandshakeTimeout: attemptTimeout,
		MaxIdleConnsPerHost: lanes,
		IdleConnTimeout:     30 * time.Second,
	}}, nil
}

// deliver posts body until it is accepted, refused for good, or out of attempts.
func (e *endpoint) deliver(ctx context.Context, body []byte) error {
	pace := &politeBackOff{BackOff: backoff.NewExponentialBackOff(backoff.WithMaxInterval(30*time.Second), backoff.WithMaxElapsedTime(0))}
	return backoff.Retry(func() (err error) {
		pace.floor, err = e.post(ctx, body)
		return err
	}, backoff.WithContext(backoff.WithMaxRetries(pace, maxAttempts-1), ctx))
}

// politeBackOff never waits less than the receiver asked for.
type politeBackOff struct {
	backoff.BackOff
	floor time.Duration
}

func (b *politeBackOff) NextBackOff() time.Duration { return max(b.floor, b.BackOff.NextBackOff()) }

// post makes one attempt, and returns how long the receiver asked us to wait.
func (e *endpoint) post(ctx context.Context, body []byte) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url.String(), bytes.NewReader(body))
	if err != nil {
		return 0, backoff.Permanent(discreet(err))
	}
	req.Header = e.header.Clone()
	resp, err := e.transport.RoundTrip(req)
	if err != nil {
		return 0, discreet(err)
	}
	// The body is read only to keep the connection. It is never shown: error pages repeat the URL.
	_, _ = io.CopyN(io.Discard, resp.Body, 4<<10)
	_ = resp.Body.Close()

	code := resp.StatusCode
	err = fmt.Errorf("the receiver answered %d %s", code, http.StatusText(code))
	switch {
	case code/100 == 2:
		return 0, nil
	case code/100 == 3:
		return 0, backoff.Permanent(fmt.Errorf("%w; redirects are not followed, so give the final URL", err))
	case code/100 == 5, code == http.StatusTooManyRequests, code == http.StatusRequestTimeout:
		return retryAfter(resp.Header.Get("Retry-After")), err
	}
	return 0, backoff.Permanent(err)
}

// retryAfter reads both forms of the header: seconds, or a date.
func retryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return time.Until(at)
	}
	return 0
}

// proxyError is the status with which a proxy refused a tunnel.
type proxyError int

func (e proxyError) Error() string {
	return fmt.Sprintf("the proxy answered %d %s", int(e), http.StatusText(int(e)))
}

// discreet names the cause of a failed request in words of our own. The library's words
// hold the host name, which for some receivers is the secret, or what the peer sent.
func discreet(err error) error {
	var (
		proxy   proxyError
		dns     *net.DNSError
		cert    *tls.CertificateVerificationError
		record  tls.RecordHeaderError
		errno   syscall.Errno
		network net.Error
	)
	switch {
	case errors.As(err, &proxy):
		return proxy
	case errors.As(err, &dns):
		return errors.New("the name of the receiver or proxy did not resolve")
	case errors.As(err, &cert):
		return backoff.Permanent(errors.New("the TLS certificate is expired, for another name, or from an unknown authority (SSL_CERT_FILE can name a private one)"))
	case errors.As(err, &record):
		return backoff.Permanent(errors.New("the URL says https, but the other end does not speak TLS"))
	case errors.As(err, &errno):
		return errno
	case errors.As(err, &network) && network.Timeout():
		return fmt.Errorf("no answer within %s", attemptTimeout)
	}
	return errors.New("the connection ended without an HTTP answer")
}

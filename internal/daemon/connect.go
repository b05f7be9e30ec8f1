package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lastcall/lastcall/internal/metrics"
	"github.com/lastcall/lastcall/internal/version"
)

func configure(kubeconfig string, log *slog.Logger) (*rest.Config, error) {
	config, err := rest.InClusterConfig()
	if kubeconfig != "" || err != nil {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.ExplicitPath = kubeconfig
		config, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	}
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: run in a pod, or set --kubeconfig or KUBECONFIG")
	}
	if err != nil {
		return nil, fmt.Errorf("read --kubeconfig: %w", err)
	}
	// The drainer bounds its own requests, and the server has its flow control.
	config.QPS = -1
	config.UserAgent = "lastcall/" + version.Version
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return counting{next, log, &rate.Sometimes{Interval: 30 * time.Second}}
	})
	return config, nil
}

// counting counts every failed request in one place, and logs one now and then.
type counting struct {
	next      http.RoundTripper
	log       *slog.Logger
	sometimes *rate.Sometimes
}

func (c counting) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(request)
	problem := err
	if err == nil && (response.StatusCode >= 500 || response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden) {
		problem = errors.New(response.Status)
	}
	if problem != nil && !errors.Is(request.Context().Err(), context.Canceled) {
		metrics.APIErrors.Inc()
		c.sometimes.Do(func() {
			c.log.Warn("a request to Kubernetes failed", "method", request.Method, "path", request.URL.Path, "error", problem)
		})
	}
	return response, err
}

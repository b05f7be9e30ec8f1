package main

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/api/v1alpha1"
	"github.com/lastcall/lastcall/test/lab"
)

// A controller watches the whole cluster. Left so, each story's changes would go to the controllers of all the
// others, and cost more than the stories themselves. So a story's programs see only its own world, as they do in a replay.

const (
	// laneLabel is on the apps' pods. A selector cannot ask for a pod that is in either of two
	// namespaces, but it can leave out the other lanes, and so keep the placeholders.
	laneLabel = "lab.lastcall.io/lane"
	lanes     = 128
)

func otherLanes(lane string) string {
	var others []string
	for i := range lanes {
		if other := strconv.Itoa(i); other != lane {
			others = append(others, other)
		}
	}
	return fmt.Sprintf("%s notin (%s)", laneLabel, strings.Join(others, ","))
}

// confine is called before the first program starts.
func (x *termination) confine() {
	inNamespace := "metadata.namespace=" + x.Namespace
	byField := map[string]string{"deployments": inNamespace, "statefulsets": inNamespace, "poddisruptionbudgets": inNamespace}
	byLabel := map[string]string{
		"pods": otherLanes(x.lane()), "nodes": x.NodeSelector(),
		"namespaces":   fmt.Sprintf("%s in (%s,%s)", corev1.LabelMetadataName, x.Namespace, x.System),
		"terminations": x.ofRelease(),
	}
	x.API.Between = func(call lab.Call, server http.Handler) http.Handler {
		switch {
		case call.Resource == "selfsubjectaccessreviews":
			return x.site.reviewOnce(call, server)
		case call.Namespace != "" || (call.Verb != "list" && call.Verb != "watch"):
			return server
		case call.Resource == "terminations" && !call.Query.Has("resourceVersion"):
			// Each new leader looks for old ones, and without its cache the API server would decode every story's.
			server = withTerm("resourceVersion", "0", server)
		}
		return withTerm("labelSelector", byLabel[call.Resource], withTerm("fieldSelector", byField[call.Resource], server))
	}
}

// ofRelease selects the Terminations of a world's programs.
func (s *stage) ofRelease() string { return v1alpha1.ReleaseLabel + "=" + s.System + ".lastcall" }

// Terminations does not read those of all the other stories.
func (s *stage) Terminations() []v1alpha1.Termination { return s.CachedTerminations(s.ofRelease()) }

func (x *termination) lane() string { return strconv.FormatUint(x.plan.seed%lanes, 10) }

// withTerm adds a term, unless it is empty, to one of a request's parameters.
func withTerm(parameter, term string, server http.Handler) http.Handler {
	if term == "" {
		return server
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		query.Set(parameter, strings.TrimPrefix(query.Get(parameter)+","+term, ","))
		r = r.Clone(r.Context())
		r.URL.RawQuery = query.Encode()
		server.ServeHTTP(w, r)
	})
}

// reviewOnce repeats the API server's first answer to an access review. Every world has the
// same roles, and the reviews with which each program starts would be half of all requests.
func (s *site) reviewOnce(call lab.Call, server http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		if earlier, known := s.reviews.Load(string(call.Body)); known {
			answer = earlier.(*httptest.ResponseRecorder)
		} else {
			server.ServeHTTP(answer, r)
		}
		maps.Copy(w.Header(), answer.Header().Clone())
		w.Header().Del("Date") // the programs would set their clocks by the old one
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes()) // the program may have been killed
		if answer.Code == http.StatusCreated {
			s.reviews.LoadOrStore(string(call.Body), answer)
		}
	})
}

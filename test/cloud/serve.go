package cloud

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
)

// Fields is a JSON object of a cloud's wire format.
type Fields map[string]any

func (f Fields) String() string {
	data, err := json.Marshal(f)
	if err != nil {
		panic(err) // a mock put something in that is not data
	}
	return string(data)
}

// Write answers a request with the object.
func (f Fields) Write(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write([]byte(f.String()))
}

// Stop closes a server without waiting for its long polls.
func Stop(s *httptest.Server) {
	_ = s.Config.Close()
	s.Close()
}
